package view

import (
	"context"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/schema"
)

// Relation is the rows of some parts, as a query reads them.
type Relation struct {
	Projection *Projection
	Files      []*ServedFile
}

// RelationOfFiles returns a relation with a part for each file.
func (s *Projection) RelationOfFiles(files []manifest.File) Relation {
	r := Relation{Projection: s}
	for _, f := range files {
		r.Files = append(r.Files, s.Serve(f))
	}
	return r
}

// RelationOfSelections returns a relation with a part for each selection.
func (s *Projection) RelationOfSelections(selections []manifest.Selection) Relation {
	r := Relation{Projection: s}
	for i := range selections {
		r.Files = append(r.Files, &ServedFile{shape: s, rows: selections[i : i+1]})
	}
	return r
}

// Count returns the number of rows.
func (r Relation) Count() (rows int64) {
	for _, part := range r.Files {
		rows += part.count()
	}
	return rows
}

func (p *ServedFile) count() (rows int64) {
	for i := range p.rows {
		rows += p.rows[i].Rows
	}
	return rows
}

// RowID tells a row of a version from the others. Places sort as their rows are stored.
type RowID int64

// NewRowID returns the place of the row at a position in one of a relation's Parts.
func NewRowID(part int, position uint32) RowID { return RowID(part)<<32 | RowID(position) }

// File returns the number of the row's part.
func (p RowID) File() int { return int(p >> 32) }

// Position returns the row's position in its file.
func (p RowID) Position() uint32 { return uint32(p) }

// Scan hands out the row groups of a relation to cursors, in order. It may be used from several goroutines, and ends with Close.
type Scan struct {
	// Layout has the columns that were asked for, in the relation's order, and then all its stamps.
	Layout *batch.Layout
	// Filter, if set, lets the scan pass over files and row groups. The rest still hold rows that fail it.
	Filter Filter
	// Progress, if set, is told of rows that have been handed out or passed over, by one goroutine at a time.
	Progress func(rows int64)

	ctx        context.Context
	shape      *Projection // with only the columns of Layout
	unnarrowed *Projection // to which the filter refers
	files      []*ServedFile
	only       map[int]*roaring.Bitmap // if set, the positions to read, by part

	mutex    sync.Mutex
	nextFile int
	file     *scannedFile // nil between files
}

// scannedFile is open until the scan and its cursors have all left it.
type scannedFile struct {
	*storedFile
	number     int
	selection  *manifest.Selection
	indexes    *roaring.Bitmap
	commits    *commitWriter
	unnarrowed mapping // made only for a filter
	nextGroup  int
	users      int
}

// ScanAll prepares to read all columns.
func (r Relation) ScanAll(ctx context.Context) *Scan {
	return &Scan{Layout: r.Projection.Layout, ctx: ctx, shape: r.Projection, unnarrowed: r.Projection, files: r.Files}
}

// NewScan prepares to read some columns, which are positions in the shape's layout.
func (r Relation) NewScan(ctx context.Context, columns []int) *Scan {
	narrow := *r.Projection
	narrow.table.Schema = schema.Schema{}
	for i, f := range r.Projection.table.Schema.Fields {
		if slices.Contains(columns, i) {
			narrow.table.Schema.Fields = append(narrow.table.Schema.Fields, f)
		}
	}
	narrow.stored = batch.NewLayout(narrow.table.Schema)
	narrow.Layout = batch.NewLayout(schema.Schema{Fields: slices.Concat(narrow.table.Schema.Fields, narrow.kind.CommitFields())})
	return &Scan{Layout: narrow.Layout, ctx: ctx, shape: &narrow, unnarrowed: r.Projection, files: r.Files}
}

// Only makes the scan read just the rows at some positions, by part.
func (s *Scan) Only(positions map[int]*roaring.Bitmap) *Scan {
	s.only = positions
	return s
}

// Node returns where the scan's batches have one of the columns that were asked for.
func (s *Scan) Node(column int) *batch.Node {
	id := s.unnarrowed.Layout.Columns[column].Field.ID
	return &s.Layout.Columns[slices.IndexFunc(s.Layout.Columns, func(n batch.Node) bool { return n.Field.ID == id })]
}

// Each calls visit with all the rows in order, in batches that are valid during the call, and closes the scan.
func (s *Scan) Each(visit func(*batch.Batch) error) error {
	return s.each(func(b *batch.Batch, _ *Cursor) error { return visit(b) })
}

// EachWithIDs is Each with the place of every row. It is not for a shape with stamps.
func (s *Scan) EachWithIDs(visit func(*batch.Batch, []RowID) error) error {
	var places []RowID
	return s.each(func(b *batch.Batch, c *Cursor) error {
		places = c.AppendRowIDs(places[:0])
		return visit(b, places)
	})
}

func (s *Scan) each(visit func(*batch.Batch, *Cursor) error) error {
	defer s.Close()
	cursor := s.NewCursor()
	defer cursor.Close()
	for {
		b, err := cursor.Next()
		if b == nil {
			return err
		}
		if err := visit(b, cursor); err != nil {
			return err
		}
	}
}

// Close leaves the file at hand.
func (s *Scan) Close() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.leave(s.file)
	s.file, s.nextFile = nil, len(s.files)
}

func (s *Scan) leave(f *scannedFile) {
	if f == nil {
		return
	}
	if f.users--; f.users == 0 {
		f.close()
	}
}

func (s *Scan) advance(rows int64) {
	if s.Progress != nil {
		s.Progress(rows)
	}
}

// task is a row group of a file, or a pack. With neither, the scan is at its end.
type task struct {
	file *scannedFile
	kept *keptGroup
	pack *ServedFile
}

// exchange takes back a cursor's task, and gives it the next.
func (s *Scan) exchange(done task) (task, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for s.leave(done.file); s.ctx.Err() == nil; {
		if kept := s.nextGroup(); kept != nil {
			s.file.users++
			return task{file: s.file, kept: kept}, nil
		}
		if s.nextFile == len(s.files) {
			return task{}, nil
		}
		part := s.files[s.nextFile]
		switch s.nextFile++; {
		case len(part.rows) == 0 || s.only != nil && s.only[s.nextFile-1] == nil,
			s.Filter != nil && !s.Filter(s.unnarrowed.partitionBounds(&part.rows[0].File)):
			s.advance(part.count())
		case part.isPack():
			s.advance(part.count())
			return task{pack: &ServedFile{shape: s.shape, rows: part.rows}}, nil
		default:
			if err := s.open(s.nextFile - 1); err != nil {
				return task{}, err
			}
		}
	}
	return task{}, s.ctx.Err()
}

func (s *Scan) open(part int) (err error) {
	f := &scannedFile{number: part, selection: &s.files[part].rows[0], users: 1}
	if f.storedFile, err = s.shape.openStoredFile(s.ctx, &f.selection.File, s.unnarrowed); err != nil {
		return err
	}
	if s.only != nil {
		f.indexes = f.indexesOf(s.only[part])
	} else if f.indexes, err = f.selected(s.ctx, f.selection); err == nil && s.Filter != nil {
		f.unnarrowed, err = s.unnarrowed.mappingOf(&f.selection.File, f.File)
	}
	if err == nil {
		f.commits, err = s.files[part].newCommitWriter(s.ctx, f.storedFile)
	}
	if err != nil {
		f.close()
		return f.explain(err)
	}
	s.file = f
	return nil
}

// nextGroup returns the next row group to read of the file at hand, or else leaves the file.
func (s *Scan) nextGroup() *keptGroup {
	for f := s.file; f != nil && f.nextGroup < f.NumRowGroups(); {
		kept := f.keptGroup(f.indexes, f.nextGroup)
		f.nextGroup++
		if s.advance(kept.rows); kept.rows > 0 && (s.Filter == nil || s.Filter(s.unnarrowed.groupBounds(&f.selection.File, &f.unnarrowed, kept.RowGroup))) {
			return kept
		}
	}
	s.leave(s.file)
	s.file = nil
	return nil
}
