package merge

import (
	"fmt"
	"strings"
	"sync"

	"github.com/dustin/go-humanize/english"

	"lakefs-mount/internal/branch/merge/threeway"
	"lakefs-mount/internal/lake"
)

// ConflictError is documented as versions.ConflictError.
type ConflictError struct {
	Count int64
	First []threeway.Conflict
}

func (e *ConflictError) Error() string {
	text := fmt.Sprintf("the merge has %s, so nothing was changed", english.Plural(int(e.Count), "conflict", ""))
	if len(e.First) == 0 {
		return text
	}
	first := e.First[0]
	place := strings.Fields(fmt.Sprintf("%s %.200s %s", first.Table, first.Key, first.Column))
	return fmt.Sprintf("%s; at %s, %s", text, strings.Join(place, " "), first.Reason)
}

// Unwrap returns lake.ErrConflict.
func (e *ConflictError) Unwrap() error { return lake.ErrConflict }

// conflicts collects the conflicts of one attempt. It keeps only the first few of each table.
type conflicts struct {
	report func(threeway.Conflict) error // may be nil

	mutex   sync.Mutex
	err     ConflictError
	byTable map[string]int
}

func (c *conflicts) add(conflict threeway.Conflict) error {
	const mostOfTable, most = 10, 100
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.byTable == nil {
		c.byTable = map[string]int{}
	}
	c.err.Count++
	if c.byTable[conflict.Table]++; c.byTable[conflict.Table] == 1 || c.byTable[conflict.Table] <= mostOfTable && len(c.err.First) < most {
		c.err.First = append(c.err.First, conflict)
	}
	if c.report == nil {
		return nil
	}
	return c.report(conflict)
}
