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
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// The names of the columns that tell which commit a row comes from.
const (
	ChangeColumn  = "_change_type"
	VersionColumn = "_commit_version"
	TimeColumn    = "_commit_timestamp"
)

// FolderKind is how many of those columns a folder adds to the table's, counting from the last.
type FolderKind int

// The stamps of a version's folder, of incremental/ and of changes/.
const (
	VersionFolder     FolderKind = 0
	IncrementalFolder FolderKind = 2
	ChangesFolder     FolderKind = 3
)

// CommitFields returns the added columns. Their ids are ones that no table reaches.
func (s FolderKind) CommitFields() []schema.Field {
	return []schema.Field{
		{ID: math.MaxInt32 - 2, Name: ChangeColumn, Type: schema.Type{Kind: schema.String}, Required: true},
		{ID: math.MaxInt32 - 1, Name: VersionColumn, Type: schema.Type{Kind: schema.Int64}, Required: true},
		{ID: math.MaxInt32, Name: TimeColumn, Type: schema.Type{Kind: schema.Timestamp, Unit: schema.Micro, Zone: "UTC"}, Required: true},
	}[ChangesFolder-s:]
}

func (s FolderKind) values(of *manifest.Selection) [][]byte {
	return [][]byte{[]byte(of.Change), batch.AppendInt(nil, of.Version, 8), batch.AppendInt(nil, of.Time, 8)}[ChangesFolder-s:]
}

// Table is what the versions of a table have in common while their definition lasts.
type Table struct {
	ID          string
	Schema      schema.Schema
	PartitionBy []string
	History     convert.History
	Time        time.Time // when the definition was made
	Store       storage.Store
	Cache       *Cache           // needed only for a part's Size and Open
	Naming      *manifest.Naming // set if its files are foreign
}

// Projection is how the folders of one kind show a table's files.
type Projection struct {
	Layout *batch.Layout // with the stamps

	table       Table
	stored      *batch.Layout // without them
	partitionBy []schema.Field
	kind        FolderKind
	footer      schema.Schema // as in a part's footer
	fingerprint uint64
}

// NewProjection prepares to show a table's files.
func NewProjection(t Table, stamps FolderKind) (*Projection, error) {
	for _, f := range stamps.CommitFields() {
		if t.Schema.Find(f.Name) >= 0 {
			return nil, fmt.Errorf("the table has a column %q of its own, so its changes cannot be shown; copy it into one that names it otherwise", f.Name)
		}
	}
	shown := schema.Schema{Fields: slices.Concat(t.Schema.Fields, stamps.CommitFields())}
	for i := 0; i < len(t.Schema.Fields) && stamps == ChangesFolder; i++ {
		// A conversion masks a column for the nulls of its own version, but an older row may have one.
		f := &shown.Fields[i]
		f.Masked = f.Masked || f.Type.Kind.IsInteger() && !f.Required &&
			slices.ContainsFunc(t.History.Types(f.ID), func(was *schema.Type) bool { return !was.Kind.IsInteger() })
	}
	s := &Projection{Layout: batch.NewLayout(shown), table: t, stored: batch.NewLayout(t.Schema), kind: stamps}
	for _, name := range t.PartitionBy {
		s.partitionBy = append(s.partitionBy, t.Schema.Fields[t.Schema.Find(name)])
	}
	var err error
	if s.footer = shown; t.Naming != nil {
		s.footer.Fields = withoutIDs(shown.Fields)
	}
	if s.fingerprint, err = parquetio.SchemaFingerprint(s.footer); t.Naming != nil {
		s.fingerprint = t.Naming.Digest(s.fingerprint)
	}
	return s, err
}

// IsAsStored reports whether the shape shows a file byte for byte.
func (s *Projection) IsAsStored(f *manifest.File) bool {
	return s.kind == VersionFolder && f.Bitmap == nil && f.Fingerprint == s.fingerprint
}

// Serve shows the rows of a file that count.
func (s *Projection) Serve(f manifest.File) *ServedFile {
	return &ServedFile{shape: s, number: fmt.Sprintf("%010d", f.Seq), revised: f.Revised, rows: []manifest.Selection{manifest.Whole(f, "")}}
}

// ServeAfter is Part for just the rows that were written after a version. It is nil if there are none.
// It reads the file's bitmaps if it has rows on both sides.
func (s *Projection) ServeAfter(ctx context.Context, f manifest.File, version int64) (*ServedFile, error) {
	p := s.Serve(f)
	if f.Written <= version {
		return nil, nil
	} else if f.Lineage == nil || f.Lineage.Oldest > version {
		return p, nil
	}
	rows := &p.rows[0]
	rows.Since, p.number = version+1, fmt.Sprint(p.number, sinceMark, version+1)
	positions, err := SelectedPositions(ctx, rows, s.table.Store)
	if err != nil || positions.IsEmpty() {
		return nil, err
	}
	rows.Rows = int64(positions.GetCardinality())
	return p, nil
}

// Empty returns the part with no rows, which stands in a folder that has no other.
func (s *Projection) Empty() *ServedFile {
	return &ServedFile{shape: s, number: fmt.Sprintf("%010d", 0)}
}
