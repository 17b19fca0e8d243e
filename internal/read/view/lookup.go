package view

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
)

// KeyIndex opens the key index of a version.
type KeyIndex func(context.Context) (OpenIndex, error)

// OpenIndex is an open key index, which is for one goroutine.
type OpenIndex interface {
	// RowOf returns the row that a key's newest entry names, which may have been deleted since. Keys must come in ascending order.
	RowOf(key []byte) (seq int64, position uint32, found bool, err error)
	Close() error
}

// RowSet is a set of a relation's rows: their positions, by the number of their file.
type RowSet map[int]*roaring.Bitmap

// Add adds a row, and reports whether it is new.
func (s RowSet) Add(id RowID) bool {
	positions := s[id.File()]
	if positions == nil {
		positions = roaring.New()
		s[id.File()] = positions
	}
	return positions.CheckedAdd(id.Position())
}

// Key returns the positions of the table's key columns, in the key's order.
func (p *Projection) Key() []int { return p.table.Key }

// Found is some rows of a relation that are known without a scan.
type Found struct {
	Rows RowSet
	// Keys, if set, has the rows in the relation's layout, with only the key columns filled. IDs has their ids in the same order.
	Keys *batch.Batch
	IDs  []RowID
}

// Finder finds the rows of a relation by their keys. It is for one goroutine, and must be closed.
type Finder struct {
	Found

	ctx      context.Context
	relation Relation
	index    OpenIndex
	numbers  map[int64]int     // of the files, by Seq
	deleted  []*roaring.Bitmap // by file; nil until it is needed
	keyBytes int
	value    []byte
}

// NewFinder opens the relation's Index, which must be set.
func (r Relation) NewFinder(ctx context.Context) (f *Finder, err error) {
	f = &Finder{ctx: ctx, relation: r, numbers: map[int64]int{}, deleted: make([]*roaring.Bitmap, len(r.Files))}
	f.Rows, f.Keys = RowSet{}, r.Projection.Layout.NewBatch()
	for number, file := range r.Files {
		if len(file.rows) > 0 {
			f.numbers[file.rows[0].File.Seq] = number
		}
	}
	f.index, err = r.Index(ctx)
	return f, err
}

// Close releases the index. Found stays valid.
func (f *Finder) Close() { _ = f.index.Close() }

// Find adds the row with an encoded key to Found, and reports whether there is one. Keys must come in ascending order, each once.
func (f *Finder) Find(key []byte) (found bool, err error) {
	seq, position, found, err := f.index.RowOf(key)
	number, isLive := f.numbers[seq]
	if !found || !isLive {
		return false, err
	}
	if f.deleted[number] == nil {
		if f.deleted[number], err = DeletedPositions(f.ctx, &f.relation.Files[number].rows[0].File, f.relation.Projection.table.Store); err != nil {
			return false, err
		}
	}
	if f.deleted[number].Contains(position) {
		return false, nil
	}
	f.add(key, NewRowID(number, position))
	return true, nil
}

func (f *Finder) add(key []byte, id RowID) {
	const mostKeyBytes = 64 << 20
	f.Rows.Add(id)
	if f.keyBytes += len(key); f.keyBytes > mostKeyBytes {
		f.Keys, f.IDs = nil, nil
		return
	}
	for _, column := range f.relation.Projection.Key() {
		var field []byte
		n := f.relation.Projection.Layout.Node(column)
		field, key = scalar.CutKey(key)
		f.value = scalar.DecodeKey(f.value[:0], &n.Field.Type, field)
		c := &f.Keys.Columns[n.First]
		c.AppendEntry(0, c.MaxDef)
		c.AppendValue(f.value)
	}
	f.IDs = append(f.IDs, id)
	f.Keys.Rows++
}

// Except returns the rows that are not in a set. The relation must be a whole version.
func (r Relation) Except(ctx context.Context, rows RowSet) (*Found, error) {
	others := RowSet{}
	for number, file := range r.Files {
		live, err := LivePositions(ctx, &file.rows[0].File, r.Projection.table.Store)
		if err != nil {
			return nil, err
		}
		if rows[number] != nil {
			live.AndNot(rows[number])
		}
		if !live.IsEmpty() {
			others[number] = live
		}
	}
	return &Found{Rows: others}, nil
}
