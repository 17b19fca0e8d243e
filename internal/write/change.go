package write

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/meta"
)

// change is every metadata entry that one commit writes.
type change struct {
	Effect
	entry      meta.Table
	commit     meta.Commit
	definition *meta.Definition // nil if the table keeps its definition
	firstNull  bool             // an integer column of the older files is now masked
}

// newChange numbers and dates an effect as the version after a state.
func newChange(s State, e Effect, record meta.Commit, now time.Time, creates bool) change {
	c := change{Effect: e, entry: s.Entry, commit: record}
	if c.commit.Stale = e.Stale; !e.Touches && !creates {
		c.commit.Version, c.commit.Time, c.commit.Rows, c.commit.Unchanged = s.Commit.Version, s.Commit.Time, s.Commit.Rows, true
		return c
	}
	c.entry.Head, c.entry.LastSeq = c.entry.Head+1, e.LastSeq
	// Each version gets an instant of its own, even if the clock is set back.
	c.commit.Version, c.commit.Time = c.entry.Head, max(cmp.Or(record.Time, now.UnixMicro()), s.Commit.Time+1)
	c.entry.Created = cmp.Or(c.entry.Created, c.commit.Time)
	c.SetTime(c.commit.Time)

	c.commit.Inserted, c.commit.Updated, c.commit.Deleted = e.Inserted, e.Updated, e.Deleted
	c.commit.Restored, c.commit.FilesIn, c.commit.FilesOut = e.Restored, e.FilesIn, e.FilesOut
	if c.commit.Rows = s.Commit.Rows + e.Inserted - e.Deleted; e.Erasure != nil {
		c.commit.Purged, c.commit.Rows, c.entry.Purges = e.Erasure.Rows, c.commit.Rows-e.Erasure.NewestRows, c.entry.Purges+1
	}
	if len(e.Runs) > 0 {
		c.commit.TopRun = e.Runs[0].Number
	}

	c.commit.Altered, c.commit.Definition = e.Altered, s.Definition.Version
	c.firstNull = gainsMask(s.Definition.Schema, e.Definition.Schema)
	if d := e.Definition; !reflect.DeepEqual(d, s.Definition) {
		d.Version, d.Time = c.commit.Version, c.commit.Time
		c.definition, c.commit.Definition = &d, d.Version
	}
	return c
}

func (c *change) save(tx *meta.Tx) error {
	id, putTable := c.entry.ID, tx.PutTable
	if c.commit.TxnID != "" {
		if err := putTransaction(tx, id, c.commit); err != nil {
			return err
		}
	}
	if c.commit.Unchanged {
		return nil
	}
	if c.Erasure != nil {
		for _, update := range c.Erasure.Updates {
			if err := update(tx); err != nil {
				return err
			}
		}
		putTable = tx.ReplaceTable // a purge reaches dropped tables, which must stay dropped
	}
	if c.definition != nil {
		if err := tx.PutDefinition(id, *c.definition); err != nil {
			return err
		}
	}
	for _, r := range c.Ended {
		if err := tx.Retire(id, r, c.commit.Version); err != nil {
			return err
		}
	}
	for _, f := range c.Added {
		if err := tx.PutManifestEntry(id, manifest.Entry{File: f, From: c.commit.Version}); err != nil {
			return err
		}
	}
	for _, run := range slices.Backward(c.Runs) {
		if run.Number > c.entry.LastRun {
			if err := tx.PutRun(id, run); err != nil {
				return err
			}
			c.entry.LastRun = run.Number
		}
	}
	return errors.Join(tx.PutChanges(id, c.commit.Version, c.Changes), tx.PutCommit(id, c.commit), putTable(c.entry))
}

// notice tells the user of changes to the schema that they did not ask for.
func (c *change) notice(options Options) {
	const most = 20
	if steps := c.commit.Altered; len(steps) > 0 && c.AlteredBy != "" {
		if len(steps) > most {
			steps = append(steps[:most:most], fmt.Sprintf("and %d more, which history --json lists", len(steps)-most))
		}
		options.Noticef("%s %s", c.AlteredBy, strings.Join(steps, "; "))
	}
	if c.firstNull && c.Restored == nil && c.commit.Rows > c.commit.Inserted+c.commit.Updated {
		options.Noticef("an integer column has its first null, so from v%d on pandas is told to use a nullable dtype; "+
			"for that, the older files get a new footer and name", c.commit.Version)
	}
}
