package view

import (
	"context"
	"slices"
	"sync"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
	"lakefs-mount/schema"
)

// Scan hands out the row groups of a relation to cursors, in order. It may be used from several goroutines, and must be closed.
type Scan struct {
	// Layout has the requested columns in the relation's order, and then all the relation's commit columns.
	Layout *batch.Layout
	// Filter lets the scan skip files, row groups and rows. The scan may still return rows that do not pass it.
	Filter Filter
	// Progress, if set, counts the rows that have been handed out or skipped. One goroutine calls it at a time.
	Progress func(rows int64)

	ctx        context.Context
	projection *Projection // with only the columns of Layout
	unnarrowed *Projection // with all columns; the filter's positions refer to it
	columns    []int       // as given to NewScan
	files      []*ServedFile
	index      KeyIndex
	only       RowSet // if set, the rows to read

	mutex    sync.Mutex
	pruner   *pruner // nil until the scan starts, and if the filter passes all rows
	nextFile int
	file     *scannedFile // nil between files
	ahead    *storage.Prefetcher
}

// scannedFile is a stored file that stays open until the scan and all its cursors have left it.
type scannedFile struct {
	*storedFile
	number     int
	selection  *manifest.Selection
	indexes    indexSet
	commits    *commitWriter
	unnarrowed mapping // made only for a filter
	nextGroup  int
	users      int
}

// ScanAll prepares to read all columns.
func (r Relation) ScanAll(ctx context.Context) *Scan {
	return &Scan{Layout: r.Projection.Layout, ctx: ctx, projection: r.Projection, unnarrowed: r.Projection, files: r.Files, index: r.Index}
}

// NewScan prepares to read some columns, given by their positions in the projection's layout.
func (r Relation) NewScan(ctx context.Context, columns []int) *Scan {
	narrow := r.Projection.narrowed(columns)
	return &Scan{Layout: narrow.Layout, ctx: ctx, projection: narrow, unnarrowed: r.Projection, columns: columns, files: r.Files, index: r.Index}
}

func (p *Projection) narrowed(columns []int) *Projection {
	narrow := *p
	narrow.table.Schema = schema.Schema{}
	for i, f := range p.table.Schema.Fields {
		if slices.Contains(columns, i) {
			narrow.table.Schema.Fields = append(narrow.table.Schema.Fields, f)
		}
	}
	narrow.stored = batch.NewLayout(narrow.table.Schema)
	narrow.Layout = batch.NewLayout(schema.Schema{Fields: slices.Concat(narrow.table.Schema.Fields, narrow.kind.CommitFields())})
	return &narrow
}

// projectionsOf returns the projection that reads the scan's columns from a file, and the one with all columns.
func (s *Scan) projectionsOf(file *ServedFile) (narrow, whole *Projection) {
	switch {
	case !file.IsOlder():
		return s.projection, s.unnarrowed
	case s.projection == s.unnarrowed:
		return file.projection, file.projection
	}
	return file.projection.narrowed(s.columns), file.projection
}

// prunes reports whether the filter may skip rows of a file. The filter's columns say nothing about the fields of an older file.
func (s *Scan) prunes(number int) bool { return s.pruner != nil && !s.files[number].IsOlder() }

// Only restricts the scan to some rows.
func (s *Scan) Only(rows RowSet) *Scan {
	s.only = rows
	return s
}

// Node returns where the scan's batches have a requested column.
func (s *Scan) Node(column int) *batch.Node {
	id := s.unnarrowed.Layout.Columns[column].Field.ID
	return &s.Layout.Columns[slices.IndexFunc(s.Layout.Columns, func(n batch.Node) bool { return n.Field.ID == id })]
}

// Each calls visit with all the rows in order, in batches that are valid during the call, and closes the scan.
func (s *Scan) Each(visit func(*batch.Batch) error) error {
	return s.each(func(b *batch.Batch, _ *Cursor) error { return visit(b) })
}

// EachWithIDs is Each with the id of every row. The relation must have no packs.
func (s *Scan) EachWithIDs(visit func(*batch.Batch, []RowID) error) error {
	var ids []RowID
	return s.each(func(b *batch.Batch, c *Cursor) error {
		ids = c.AppendRowIDs(ids[:0])
		return visit(b, ids)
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

// Close ends the scan, and releases the current file.
func (s *Scan) Close() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.leave(s.file)
	s.ahead.Close()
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

// task is a row group of a file, or a pack. A task with neither marks the end of the scan.
type task struct {
	file *scannedFile
	kept *keptGroup
	pack *ServedFile
}

// exchange takes back a cursor's finished task, and returns the next task.
func (s *Scan) exchange(done task) (task, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.nextFile == 0 && !s.Filter.passesAll() {
		if s.only == nil {
			s.only = Relation{s.unnarrowed, s.files, s.index}.lookUp(s.ctx, &s.Filter)
		}
		s.pruner = &pruner{s.unnarrowed, &s.Filter, map[widening]func([]byte) []byte{}}
	}
	if s.nextFile == 0 {
		s.ahead = storage.NewPrefetcher(s.ctx, s.projection.table.Store, len(s.files), s.wants)
	}
	for s.leave(done.file); s.ctx.Err() == nil; {
		if kept := s.nextGroup(); kept != nil {
			s.file.users++
			return task{file: s.file, kept: kept}, nil
		}
		if s.nextFile == len(s.files) {
			return task{}, nil
		}
		file := s.files[s.nextFile]
		switch s.nextFile++; {
		case s.skips(s.nextFile - 1):
			s.advance(file.count())
		case file.isPack():
			s.ahead.Reach(s.nextFile - 1)
			s.advance(file.count())
			projection, _ := s.projectionsOf(file)
			return task{pack: &ServedFile{projection: projection, rows: file.rows}}, nil
		default:
			s.ahead.Reach(s.nextFile - 1)
			if err := s.open(s.nextFile - 1); err != nil {
				return task{}, err
			}
		}
	}
	return task{}, s.ctx.Err()
}

// skips reports whether the scan need not open a file.
func (s *Scan) skips(number int) bool {
	file := s.files[number]
	return len(file.rows) == 0 || s.only != nil && s.only[number] == nil || s.prunes(number) && !s.pruner.mayPassFile(file)
}

// wants returns what to prefetch of a file.
func (s *Scan) wants(number int) []storage.Want {
	switch {
	case s.skips(number):
		return nil
	case s.only == nil && s.pruner == nil && len(s.Layout.Columns) == len(s.unnarrowed.Layout.Columns):
		return AllColumns.Served(s.files[number])
	}
	return SomeColumns.Served(s.files[number])
}

func (s *Scan) open(number int) (err error) {
	f := &scannedFile{number: number, selection: &s.files[number].rows[0], users: 1}
	narrow, whole := s.projectionsOf(s.files[number])
	if f.storedFile, err = narrow.openStoredFile(s.ctx, &f.selection.File, whole); err != nil {
		return err
	}
	if s.only != nil {
		f.indexes = indexSet{listed: f.indexesOf(s.only[number])}
	} else {
		f.indexes, err = f.selected(s.ctx, f.selection)
	}
	if err == nil && s.prunes(number) {
		f.unnarrowed, err = s.unnarrowed.mappingOf(&f.selection.File, f.File)
	}
	if err == nil {
		f.commits, err = s.files[number].newCommitWriter(s.ctx, f.storedFile)
	}
	if err != nil {
		f.close()
		return f.explain(err)
	}
	s.file = f
	return nil
}

// nextGroup returns the next row group to read in the current file. If there is none, it releases the file.
func (s *Scan) nextGroup() *keptGroup {
	for f := s.file; f != nil && f.nextGroup < f.NumRowGroups(); {
		kept := f.keptGroup(f.indexes, f.nextGroup)
		f.nextGroup++
		if s.advance(kept.rows); kept.rows > 0 && (!s.prunes(f.number) || s.pruner.mayPassGroup(&f.selection.File, &f.unnarrowed, kept.RowGroup)) {
			return kept
		}
	}
	s.leave(s.file)
	s.file = nil
	return nil
}

// Relation is the rows of some served files, as a query reads them.
type Relation struct {
	Projection *Projection
	Files      []*ServedFile
	Index      KeyIndex // may be set if the files are a whole version of a table with a key
}

// RelationOfFiles returns a relation of the live rows of some stored files.
func (p *Projection) RelationOfFiles(files []manifest.File) Relation {
	r := Relation{Projection: p}
	for _, f := range files {
		r.Files = append(r.Files, p.Serve(f))
	}
	return r
}

// RelationOfSelections returns a relation with a served file for each selection.
func (p *Projection) RelationOfSelections(selections []manifest.Selection) Relation {
	r := Relation{Projection: p}
	for i := range selections {
		r.Files = append(r.Files, &ServedFile{projection: p, rows: selections[i : i+1]})
	}
	return r
}

// Count returns the number of rows.
func (r Relation) Count() (rows int64) {
	for _, file := range r.Files {
		rows += file.count()
	}
	return rows
}

func (s *ServedFile) count() (rows int64) {
	for i := range s.rows {
		rows += s.rows[i].Rows
	}
	return rows
}

// RowID identifies a row in a relation. Ids sort as their rows are stored.
type RowID int64

// NewRowID returns the id of the row at a position in one of a relation's Files.
func NewRowID(number int, position uint32) RowID { return RowID(number)<<32 | RowID(position) }

// File returns the number of the row's file in its relation.
func (id RowID) File() int { return int(id >> 32) }

// Position returns the row's position in its file.
func (id RowID) Position() uint32 { return uint32(id) }
