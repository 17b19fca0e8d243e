// Package view turns the description of a snapshot, or of some changes, into the
// files that readers see. The mount, export and show all read through it.
//
// A part is a plain Parquet file of selected rows of stored files. Its name and
// mtime depend only on its content, and naming it reads no data file. All parts of a
// folder have one identical schema, and there is always at least one. No stored
// byte is decoded or given out before it has been verified.
//
// A stored file keeps the schema that it was written with. It is shown in another
// by field id, and only a leaf whose values or levels differ there is encoded again.
// A file of a Delta or Hudi table is shown in the same way, but has at most the CRCs of its pages.
package view

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/storage"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// File is a stored Parquet file, with the rows that no longer count.
//
// A row's position is its number in the file as that was first written. It stays
// the same when the file is written again without some rows.
type File struct {
	Blob
	Seq         int64     `json:"seq"`                 // orders the files of a table, from 1
	Written     int64     `json:"written,omitempty"`   // the version that wrote its newest rows
	Time        int64     `json:"time"`                // of that version, in microseconds
	Revised     int64     `json:"revised,omitempty"`   // the last version to change how it is stored, unless that was by writing all its rows
	Rows        int64     `json:"rows"`                // that count; for a foreign file, perhaps Uncounted
	Fingerprint uint64    `json:"fingerprint,string"`  // of the schema in its footer
	Partition   Partition `json:"partition,omitempty"` // as the file's own types spell it
	Bitmap      *Bitmap   `json:"bitmap,omitempty"`    // the positions of deleted rows, which the object holds unless they are dropped too
	Dropped     *Bitmap   `json:"dropped,omitempty"`   // the positions that it does not hold
	Origins     *Origins  `json:"origins,omitempty"`   // set if more than one version wrote its rows
	Naming      *Naming   `json:"-"`                   // set for a foreign file that has another than its table
}

// Partition is the text of each partition value, or nil for null.
type Partition []*string

// Key is equal for equal partitions.
func (p Partition) Key() string {
	var key []byte
	for _, value := range p {
		if value == nil {
			key = append(key, '-')
		} else {
			key = fmt.Appendf(key, "%d:%s", len(*value), *value)
		}
	}
	return string(key)
}

// Selection is some rows of a file, with what a commit did to them.
type Selection struct {
	File    File    `json:"file"`
	Only    *Bitmap `json:"only,omitempty"` // the positions of the rows; nil for all that count
	Rows    int64   `json:"rows"`
	Change  string  `json:"change"`
	Version int64   `json:"version"`
	Time    int64   `json:"time"`

	since int64 // if set, the rows that earlier versions wrote are left out
}

// The values of a Selection's Change.
const (
	Insert    = "insert"
	Preimage  = "update_preimage"
	Postimage = "update_postimage"
	Delete    = "delete"
)

// Leaves reports whether the rows are ones that the commit took away.
func (s *Selection) Leaves() bool { return s.Change == Delete || s.Change == Preimage }

// Whole selects all the rows of a file that count.
func Whole(f File, change string) Selection {
	return Selection{File: f, Rows: f.Rows, Change: change, Version: f.Written, Time: f.Time}
}

// The names of the columns that tell which commit a row comes from.
const (
	ChangeColumn  = "_change_type"
	VersionColumn = "_commit_version"
	TimeColumn    = "_commit_timestamp"
)

// Stamps is how many of those columns a folder adds to the table's, counting from the last.
type Stamps int

// The stamps of a version's folder, of incremental/ and of changes/.
const (
	NoStamps     Stamps = 0
	CommitStamps Stamps = 2
	ChangeStamps Stamps = 3
)

// Fields returns the added columns. Their ids are ones that no table reaches.
func (s Stamps) Fields() []schema.Field {
	return []schema.Field{
		{ID: math.MaxInt32 - 2, Name: ChangeColumn, Type: schema.Type{Kind: schema.String}, Required: true},
		{ID: math.MaxInt32 - 1, Name: VersionColumn, Type: schema.Type{Kind: schema.Int64}, Required: true},
		{ID: math.MaxInt32, Name: TimeColumn, Type: schema.Type{Kind: schema.Timestamp, Unit: schema.Micro, Zone: "UTC"}, Required: true},
	}[ChangeStamps-s:]
}

func (s Stamps) values(of *Selection) [][]byte {
	return [][]byte{[]byte(of.Change), batch.AppendInt(nil, of.Version, 8), batch.AppendInt(nil, of.Time, 8)}[ChangeStamps-s:]
}

// Table is what the versions of a table have in common while their definition lasts.
type Table struct {
	ID          string
	Schema      schema.Schema
	PartitionBy []string
	History     convert.History
	Time        time.Time // when the definition was made
	Store       storage.Store
	Cache       *Cache  // needed only for a part's Size and Open
	Naming      *Naming // set if its files are foreign
}

// Shape is how the folders of one kind show a table's files.
type Shape struct {
	Layout *batch.Layout // with the stamps

	table       Table
	stored      *batch.Layout // without them
	partitionBy []schema.Field
	stamps      Stamps
	footer      schema.Schema // as in a part's footer
	fingerprint uint64
}

// NewShape prepares to show a table's files.
func NewShape(t Table, stamps Stamps) (*Shape, error) {
	for _, f := range stamps.Fields() {
		if t.Schema.Find(f.Name) >= 0 {
			return nil, fmt.Errorf("the table has a column %q of its own, so its changes cannot be shown; copy it into one that names it otherwise", f.Name)
		}
	}
	shown := schema.Schema{Fields: slices.Concat(t.Schema.Fields, stamps.Fields())}
	for i := 0; i < len(t.Schema.Fields) && stamps == ChangeStamps; i++ {
		// A conversion masks a column for the nulls of its own version, but an older row may have one.
		f := &shown.Fields[i]
		f.Masked = f.Masked || f.Type.Kind.IsInteger() && !f.Required &&
			slices.ContainsFunc(t.History.Types(f.ID), func(was *schema.Type) bool { return !was.Kind.IsInteger() })
	}
	s := &Shape{Layout: batch.NewLayout(shown), table: t, stored: batch.NewLayout(t.Schema), stamps: stamps}
	for _, name := range t.PartitionBy {
		s.partitionBy = append(s.partitionBy, t.Schema.Fields[t.Schema.Find(name)])
	}
	var err error
	if s.footer = shown; t.Naming != nil {
		s.footer.Fields = withoutIDs(shown.Fields)
	}
	if s.fingerprint, err = parquetio.Fingerprint(s.footer); t.Naming != nil {
		s.fingerprint = t.Naming.digest(s.fingerprint)
	}
	return s, err
}

// IsAsStored reports whether the shape shows a file byte for byte.
func (s *Shape) IsAsStored(f *File) bool {
	return s.stamps == NoStamps && f.Bitmap == nil && f.Fingerprint == s.fingerprint
}

// Part shows the rows of a file that count.
func (s *Shape) Part(f File) *Part {
	return &Part{shape: s, number: fmt.Sprintf("%010d", f.Seq), revised: f.Revised, rows: []Selection{Whole(f, "")}}
}

// PartAfter is Part for just the rows that were written after a version. It is nil if there are none.
// It reads the file's bitmaps if it has rows on both sides.
func (s *Shape) PartAfter(ctx context.Context, f File, version int64) (*Part, error) {
	p := s.Part(f)
	if f.Written <= version {
		return nil, nil
	} else if f.Origins == nil || f.Origins.Oldest > version {
		return p, nil
	}
	rows := &p.rows[0]
	rows.since, p.number = version+1, fmt.Sprint(p.number, sinceMark, version+1)
	positions, err := rows.Positions(ctx, s.table.Store)
	if err != nil || positions.IsEmpty() {
		return nil, err
	}
	rows.Rows = int64(positions.GetCardinality())
	return p, nil
}

// Empty returns the part with no rows, which stands in a folder that has no other.
func (s *Shape) Empty() *Part { return &Part{shape: s, number: fmt.Sprintf("%010d", 0)} }
