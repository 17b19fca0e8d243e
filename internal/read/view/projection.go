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

// The commit columns, which say what change a row is, and of which commit.
const (
	ChangeColumn  = "_change_type"
	versionColumn = "_commit_version"
	timeColumn    = "_commit_timestamp"
)

// FolderKind is a kind of row folder. Its value is how many of the commit columns the folder has, counting from the last.
type FolderKind int

// The kinds of row folder: a version, a range in incremental/, and a range in changes/ or diff/.
const (
	VersionFolder     FolderKind = 0
	IncrementalFolder FolderKind = 2
	ChangesFolder     FolderKind = 3
)

// CommitFields returns the commit columns that the folder adds. Their ids are higher than any table reaches.
func (k FolderKind) CommitFields() []schema.Field {
	return []schema.Field{
		{ID: math.MaxInt32 - 2, Name: ChangeColumn, Type: schema.Type{Kind: schema.String}, Required: true},
		{ID: math.MaxInt32 - 1, Name: versionColumn, Type: schema.Type{Kind: schema.Int64}, Required: true},
		{ID: math.MaxInt32, Name: timeColumn, Type: schema.Type{Kind: schema.Timestamp, Unit: schema.Micro, Zone: "UTC"}, Required: true},
	}[ChangesFolder-k:]
}

func (k FolderKind) values(of *manifest.Selection) [][]byte {
	return [][]byte{[]byte(of.Change), batch.AppendInt(nil, of.Version, 8), batch.AppendInt(nil, of.Time, 8)}[ChangesFolder-k:]
}

// Table is what a projection needs of a table: one definition, and where its files are.
type Table struct {
	ID          string
	Schema      schema.Schema
	Key         []int // the positions of the key columns
	PartitionBy []string
	History     convert.History
	Time        time.Time // when the definition was made
	Store       storage.Store
	Cache       *Cache           // needed only for a served file's Size and Open
	Naming      *manifest.Naming // set for an attached table
}

// Projection shows a table's stored files in one schema, for one kind of folder.
type Projection struct {
	Layout *batch.Layout // with the commit columns

	table       Table
	stored      *batch.Layout // without the commit columns
	partitionBy []schema.Field
	kind        FolderKind
	footer      schema.Schema // the schema in a served file's footer
	fingerprint uint64
	// isOlder marks the projection of the old rows in a folder of diff/. Its fields may have other ids than those of the folder's own projection.
	isOlder bool
}

// NewProjection returns the projection of a table's definition for a kind of folder.
func NewProjection(t Table, kind FolderKind) (*Projection, error) {
	for _, f := range kind.CommitFields() {
		if t.Schema.Find(f.Name) >= 0 {
			return nil, fmt.Errorf("the table has a column %q of its own, so its changes cannot be shown; copy it into one that names it otherwise", f.Name)
		}
	}
	shown := schema.Schema{Fields: slices.Concat(t.Schema.Fields, kind.CommitFields())}
	for i := 0; i < len(t.Schema.Fields) && kind == ChangesFolder; i++ {
		// A conversion to an integer masks the column only if its own version has nulls, but an older row may have one too.
		f := &shown.Fields[i]
		f.Masked = f.Masked || f.Type.Kind.IsInteger() && !f.Required &&
			slices.ContainsFunc(t.History.Types(f.ID), func(was *schema.Type) bool { return !was.Kind.IsInteger() })
	}
	p := &Projection{Layout: batch.NewLayout(shown), table: t, stored: batch.NewLayout(t.Schema), kind: kind}
	for _, name := range t.PartitionBy {
		p.partitionBy = append(p.partitionBy, t.Schema.Fields[t.Schema.Find(name)])
	}
	var err error
	if p.footer = shown; t.Naming != nil {
		p.footer.Fields = withoutIDs(shown.Fields)
	}
	if p.fingerprint, err = parquetio.SchemaFingerprint(p.footer); t.Naming != nil {
		p.fingerprint = t.Naming.Digest(p.fingerprint)
	}
	return p, err
}

// IsAsStored reports whether the projection serves a file byte for byte as it is stored.
func (p *Projection) IsAsStored(f *manifest.File) bool {
	return p.kind == VersionFolder && f.Bitmap == nil && f.Fingerprint == p.fingerprint
}

// Serve returns the served file with a stored file's live rows.
func (p *Projection) Serve(f manifest.File) *ServedFile {
	return &ServedFile{projection: p, number: fmt.Sprintf("%010d", f.Seq), revised: f.Revised, rows: []manifest.Selection{manifest.Whole(f, "")}}
}

// ServeAfter is Serve for the rows that were written after a version. It returns nil if there are none. It
// reads the file's lineage only if the file has rows on both sides of the version.
func (p *Projection) ServeAfter(ctx context.Context, f manifest.File, version int64) (*ServedFile, error) {
	served := p.Serve(f)
	if f.Written <= version {
		return nil, nil
	} else if f.Lineage == nil || f.Lineage.Oldest > version {
		return served, nil
	}
	rows := &served.rows[0]
	rows.Since, served.number = version+1, fmt.Sprint(served.number, sinceMark, version+1)
	positions, err := SelectedPositions(ctx, rows, p.table.Store)
	if err != nil || positions.IsEmpty() {
		return nil, err
	}
	rows.Rows = int64(positions.GetCardinality())
	return served, nil
}

// Empty returns the served file with no rows, for a folder that has no other file.
func (p *Projection) Empty() *ServedFile {
	return &ServedFile{projection: p, number: fmt.Sprintf("%010d", 0)}
}

// PartitionBy returns the table's partition columns. isExact is false if a file's rows may disagree with the file's Partition.
func (p *Projection) PartitionBy() (columns []string, isExact bool) {
	return p.table.PartitionBy, p.table.Naming == nil || !p.table.Naming.PartitionsInFiles
}

// Table returns the projected table. The caller must not change it.
func (p *Projection) Table() Table { return p.table }

// TableID returns the id of the projected table.
func (p *Projection) TableID() string { return p.table.ID }
