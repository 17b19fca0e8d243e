package versions

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"math"
	"sort"
	"strconv"
	"strings"
	"time"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/meta"
)

// Commit is the record of what made a version. Its JSON is commits/N.json.
type Commit struct {
	ID        string    `json:"-"` // WriteOptions.CommitID, or else random
	Version   int64     `json:"version"`
	Time      Timestamp `json:"time"` // later than that of the version before
	Operation string    `json:"operation"`
	Inserted  int64     `json:"inserted"`
	Updated   int64     `json:"updated"`
	Deleted   int64     `json:"deleted"`
	Stale     int64     `json:"stale,omitempty"` // rows of the input that lost to newer ones
	Rows      int64     `json:"rows"`            // in the whole table
	Message   string    `json:"message,omitempty"`
	User      string    `json:"user,omitempty"`
	TxnID     string    `json:"txn_id,omitempty"`
	Sources   []string  `json:"sources,omitempty"`
	Predicate string    `json:"predicate,omitempty"` // that chose the rows, in SQL
	Altered   []string  `json:"altered,omitempty"`   // each change to the schema or the options, in words
	Restored  *int64    `json:"restored,omitempty"`  // the version that a restore brought back
	Purged    int64     `json:"purged,omitempty"`    // the rows that a purge erased, counting each stored copy
	FilesIn   int       `json:"files_in,omitempty"`  // the files that were compacted,
	FilesOut  int       `json:"files_out,omitempty"` // and those that took their place
	Instant   string    `json:"instant,omitempty"`   // Hudi's name for the commit
	// Uncounted means that Inserted, Updated and Deleted are not known, since an attached table's source has lost rows that they concern.
	Uncounted bool `json:"uncounted,omitempty"`
	// Vacuumed is set by History if the version's rows are no longer kept.
	Vacuumed bool `json:"vacuumed,omitempty"`
}

// Summary gives the version and the counts in a line, as "v1: 2 inserted, 3 updated, 0 deleted".
func (c Commit) Summary() string {
	line := fmt.Sprintf("v%d: %d inserted, %d updated, %d deleted", c.Version, c.Inserted, c.Updated, c.Deleted)
	if c.Stale > 0 {
		line += fmt.Sprintf(", %d stale", c.Stale)
	}
	return line
}

// Timestamp is an instant whose text always has six decimals and is in UTC, so that it sorts as time does.
type Timestamp struct{ time.Time }

func (t Timestamp) String() string { return t.UTC().Format("2006-01-02T15:04:05.000000Z") }

// MarshalJSON implements json.Marshaler.
func (t Timestamp) MarshalJSON() ([]byte, error) { return json.Marshal(t.String()) }

func commitOf(c meta.Commit) Commit {
	return Commit{
		ID: c.ID, Version: c.Version, Time: Timestamp{instant(c.Time)}, Operation: c.Operation,
		Inserted: c.Inserted, Updated: c.Updated, Deleted: c.Deleted, Stale: c.Stale, Rows: c.Rows,
		Message: c.Message, User: c.User, TxnID: c.TxnID, Sources: c.Sources, Predicate: c.Predicate, Altered: c.Altered,
		Instant: c.Instant, Restored: c.Restored, Purged: c.Purged, FilesIn: c.FilesIn, FilesOut: c.FilesOut,
	}
}

// History yields the table's commits, newest first. It ends after an error.
func (t *Table) History(ctx context.Context) iter.Seq2[Commit, error] {
	const pageSize = 128 // keeps writers' waits short
	return func(yield func(Commit, error) bool) {
		if t.source != nil {
			if a, err := t.attachedNow(ctx); err != nil {
				yield(Commit{}, err)
			} else {
				a.history(yield)
			}
			return
		}
		for next, first := int64(math.MaxInt64), int64(0); next >= first; {
			var page []Commit
			err := t.view(ctx, func(tx *meta.Tx, entry meta.Table) error {
				for next, first = min(next, entry.Head), entry.First; next >= first && len(page) < pageSize; next-- {
					c, err := tx.Commit(t.id, next)
					if err != nil {
						return err
					}
					commit := commitOf(c)
					if _, commit.Vacuumed, err = tx.GapIn(entry, manifest.SpanOf(next)); err != nil {
						return err
					}
					page = append(page, commit)
				}
				return nil
			})
			if err != nil {
				yield(Commit{}, err)
				return
			}
			for _, c := range page {
				if !yield(c, nil) {
					return
				}
			}
		}
	}
}

// parseNumber reads a version's number in its one spelling, so that each version has one name.
func parseNumber(text string) (int64, bool) {
	n, err := strconv.ParseInt(text, 10, 64)
	return n, err == nil && n >= 0 && strconv.FormatInt(n, 10) == text
}

// isNumbered reports whether a version is given as "3" or "v3", and so always means the same.
func isNumbered(version string) bool {
	_, isNumber := parseNumber(strings.TrimPrefix(version, "v"))
	return isNumber
}

// isTag reports whether a version can only be given by a tag.
func isTag(version string) bool {
	if version == latestFolder || isNumbered(version) {
		return false
	}
	_, isTime := scalar.ParseInstant(version)
	return !isTime
}

// findVersion returns the commit of "latest", "3", "v3", a tag or the newest at a time, if that version is kept.
func findVersion(tx *meta.Tx, entry meta.Table, version string) (c meta.Commit, err error) {
	if c, err = findCommit(tx, entry, version); err == nil {
		err = checkKept(tx, entry, manifest.SpanOf(c.Version))
	}
	return c, err
}

func findCommit(tx *meta.Tx, entry meta.Table, version string) (meta.Commit, error) {
	if version == latestFolder {
		return tx.Commit(entry.ID, entry.Head)
	}
	if n, isNumber := parseNumber(strings.TrimPrefix(version, "v")); isNumber {
		return commitNumbered(tx, entry, n)
	}
	if at, isTime := scalar.ParseInstant(version); isTime {
		return commitAt(tx, entry, at)
	}
	tag, found, err := tx.Tag(entry.ID, version)
	if err == nil && !found {
		err = notAVersion(entry.Name, version)
	}
	if err != nil {
		return meta.Commit{}, err
	}
	return tx.Commit(entry.ID, tag.Version)
}

func notAVersion(table, text string) error {
	return notFound("%q is not a version of %s; give latest, a number like 3 or v3, a tag, or a time like 2026-03-01T12:00:00Z", text, table)
}

func noVersion(table string, version, head int64) error {
	return notFound("%s has no version %d; its newest is v%d", table, version, head)
}

func commitNumbered(tx *meta.Tx, entry meta.Table, version int64) (meta.Commit, error) {
	if version > entry.Head {
		return meta.Commit{}, noVersion(entry.Name, version, entry.Head)
	} else if version < entry.First {
		return meta.Commit{}, notFound("%s has no version %d; it was imported from v%d on", entry.Name, version, entry.First)
	}
	return tx.Commit(entry.ID, version)
}

func commitAt(tx *meta.Tx, entry meta.Table, at time.Time) (meta.Commit, error) {
	var failure error
	later := sort.Search(int(entry.Head-entry.First)+1, func(i int) bool {
		c, err := tx.Commit(entry.ID, entry.First+int64(i))
		failure = cmp.Or(failure, err)
		return instant(c.Time).After(at)
	})
	if failure == nil && later == 0 {
		failure = notFound("%s has no version at %s; it was created at %s", entry.Name, at.Format(time.RFC3339Nano), Timestamp{instant(entry.Created)})
	}
	if failure != nil {
		return meta.Commit{}, failure
	}
	return tx.Commit(entry.ID, entry.First+int64(later-1))
}
