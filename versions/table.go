package versions

import (
	"context"
	"iter"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
)

// Table is one table of a lake. It follows the table's commits, also through a rename.
type Table read.TableHandle

func (t *Table) reader() *read.Table { return read.TableOf(t) }
func (t *Table) engine() *lake.Table { return t.reader().Table }

func (l *Lake) wrapTable(t *lake.Table, err error) (*Table, error) {
	if err != nil {
		return nil, err
	}
	return (*Table)(l.engine().Reader(t).Handle()), nil
}

// Table opens a table. If there is none, the error wraps ErrNotFound.
func (l *Lake) Table(ctx context.Context, name string) (*Table, error) {
	return l.wrapTable(l.engine().Lake.Table(ctx, name))
}

// Find is Table for a name in any letter case.
func (l *Lake) Find(ctx context.Context, name string) (*Table, error) {
	return l.wrapTable(l.engine().Lake.Find(ctx, name))
}

// ID returns the id that tells the table from any other table that has had its name.
func (t *Table) ID() string { return t.engine().ID }

// Name returns the name that the table had when it was opened.
func (t *Table) Name() string { return t.engine().Name }

// Lake returns the lake that holds the table.
func (t *Table) Lake() *Lake { return (*Lake)(t.reader().Tree.Handle()) }

// Source is the Delta Lake, Hudi or Iceberg table that an attached table shows.
//
//	Format      string // "delta", "hudi" or "iceberg"
//	Path        string // an absolute path or a URL
//	MetaColumns bool   // as in AttachOptions
//	Problem     string // set by Lake.Tables if the source cannot be read; the Info then has no rows
type Source = lake.Attachment

// Source returns the table that an attached table shows. It is nil unless the table is attached.
func (t *Table) Source() *Source { return lake.AttachmentOf(t.engine().Attachment) }

// Info describes the newest version of a table. Its JSON is table.json.
//
//	ID, Name                     string
//	Version, Rows                int64
//	Created, Updated             Timestamp
//	Schema                       schema.Schema
//	Key, Precombine, PartitionBy []string
//	Options                      map[string]string
//	Source                       *Source // nil unless the table is attached
type Info = lake.Info

// Info describes the table as it is now.
func (t *Table) Info(ctx context.Context) (Info, error) { return t.reader().Info(ctx) }

// Commit records what made a version. Its JSON is commits/N.json. The method
// Summary gives it in a line, such as "v1: 2 inserted, 3 updated, 0 deleted".
//
//	ID                         string    // WriteOptions.CommitID, or else random
//	Version                    int64
//	Time                       Timestamp // later than the time of the version before
//	Operation                  string    // such as "upsert"
//	Inserted, Updated, Deleted int64
//	Uncounted                  bool      // those counts are unknown, as an attached table's source has lost the rows
//	Stale                      int64     // input rows that lost to newer rows
//	Rows                       int64     // in the whole table
//	Message, User, TxnID       string    // as in WriteOptions
//	Sources                    []string  // the paths of the inputs
//	Predicate                  string    // the SQL that chose the rows
//	Altered                    []string  // each change to the schema or the options, in words
//	Restored                   *int64    // the version that a restore brought back
//	Purged                     int64     // the rows that a purge erased, counting each stored copy
//	FilesIn, FilesOut          int       // the files that a compaction read and wrote
//	Merged *Merged // set by a merge
//	Instant                    string    // Hudi's name for the commit, or Iceberg's snapshot id
//	Vacuumed                   bool      // set by Table.History if the version's rows are gone
type Commit = lake.Commit

// Timestamp embeds a time.Time as the field Time. Its methods String and MarshalJSON
// give UTC with six decimals, so that the text sorts as the times do.
type Timestamp = lake.Timestamp

// History yields the table's commits, newest first. It ends after an error.
func (t *Table) History(ctx context.Context) iter.Seq2[Commit, error] { return t.reader().History(ctx) }
