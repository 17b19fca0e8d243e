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

// ID tells the table from any other that has had its name.
func (t *Table) ID() string { return t.engine().ID }

// Name returns the name that the table had when it was opened.
func (t *Table) Name() string { return t.engine().Name }

// Lake returns the lake that holds the table.
func (t *Table) Lake() *Lake { return (*Lake)(t.reader().Tree.Handle()) }

// Source is the Delta Lake or Hudi table that an attached table shows.
type Source = lake.Attachment

// Source returns nil unless the table is attached.
func (t *Table) Source() *Source { return lake.AttachmentOf(t.engine().Attachment) }

// Info describes the newest version of a table. Its JSON is table.json.
type Info = lake.Info

// Info describes the table as it is now.
func (t *Table) Info(ctx context.Context) (Info, error) { return t.reader().Info(ctx) }

// Commit is the record of what made a version. Its JSON is commits/N.json.
type Commit = lake.Commit

// Timestamp is an instant whose text always has six decimals and is in UTC, so that it sorts as time does.
type Timestamp = lake.Timestamp

// History yields the table's commits, newest first. It ends after an error.
func (t *Table) History(ctx context.Context) iter.Seq2[Commit, error] { return t.reader().History(ctx) }
