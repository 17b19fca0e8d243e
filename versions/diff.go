package versions

import (
	"context"
	"iter"

	"lakefs-mount/internal/diff"
	"lakefs-mount/internal/read"
)

// TableDiff says how two versions differ. Its JSON is what "diff --json" prints, less the rows.
//
//	Name                       string
//	Status                     string        // "added", "dropped", "changed" or "unchanged"
//	Before, After              *TableVersion // nil for the side that lacks the table
//	Inserted, Updated, Deleted int64         // net counts; without a common key, no row counts as updated
//	Altered                    []DiffAlteration
//
// Its method Rows(ctx, limit int) iter.Seq2[RowChange, error] yields the rows that differ, in the order of their
// keys, and ends after an error. A limit of 0 yields all. See Reading for how long the rows last.
type TableDiff = diff.Table

// TableVersion is one side of a TableDiff.
//
//	Table         string
//	Version, Rows int64
type TableVersion = diff.Version

// DiffAlteration is a difference between two definitions. Its method String gives it in words.
//
//	Change        string // "add", "drop", "rename" or "type" for a column; or "key", "partition_by", "precombine" or "option"
//	Name          string // of the column, with dots for a nested field, or of the option
//	Before, After string // types, names or values; empty for none
type DiffAlteration = diff.Alteration

// RowChange is a row that differs, in the columns of the later side. Its method String gives it in a line.
//
//	Change        string          // "insert", "update" or "delete"
//	Key           json.RawMessage // an object; nil without a key
//	Changed       []string        // the columns in which an update differs
//	Before, After json.RawMessage // objects; nil for the side that lacks the row
type RowChange = diff.RowChange

// Diff yields what turns each of the lake's tables into that of another lake or branch, ordered by name, and ends after an error.
// Tables pair by their common past, even through a rename, and otherwise by name. Each side is read as of one moment.
func (l *Lake) Diff(ctx context.Context, other *Lake) iter.Seq2[*TableDiff, error] {
	return diff.Lakes(ctx, l.engine(), other.engine())
}

// Diff returns what turns the version into another one, of any table in any lake. It reads only the rows that the two do not
// have in the same file. Columns pair by their common past, even through a rename, and otherwise by name.
func (s *Snapshot) Diff(ctx context.Context, other *Snapshot) (*TableDiff, error) {
	return diff.Versions(ctx, &read.Snapshot{Rows: s.Rows.rows, Commit: s.Commit}, &read.Snapshot{Rows: other.Rows.rows, Commit: other.Commit})
}

// RowEvent is what a version did to one row. It embeds a RowChange. Its method String gives the changed cells.
//
//	Version                  int64
//	Since                    *int64     // set if vacuum has left open which of the versions from Since to Version it was
//	Time                     *Timestamp // nil if Since is set
//	Operation, User, Message string     // as in Commit
//
// After a vacuum, Change may also be "write", for an insert or an update whose earlier
// values are gone, and "unknown", for versions that may have changed the row.
type RowEvent = diff.Event

// RowHistory yields the life of the row with a key, newest first, and ends after an error. The key has the text of
// each key column by its name, spelled as in a CSV file. The table must have a key, and not be attached.
func (t *Table) RowHistory(ctx context.Context, key map[string]string) iter.Seq2[RowEvent, error] {
	return diff.History(ctx, t.reader(), key)
}
