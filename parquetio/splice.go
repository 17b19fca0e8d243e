package parquetio

import (
	"fmt"
	"slices"

	"lakefs-mount/internal/batch"
	"lakefs-mount/schema"
)

// Splice shows a stored file under schema s without touching its pages: the
// result is the file's first keep bytes, followed by tail.
func (f *File) Splice(s schema.Schema) (keep int64, tail []byte, err error) {
	if err := f.checkSameLeaves(s); err != nil {
		return 0, nil, err
	}
	tail, err = encodeTail(s, f.footer.RowGroups)
	return f.footerStart, tail, err
}

// checkSameLeaves refuses a schema under which the file's pages would mean something else.
func (f *File) checkSameLeaves(s schema.Schema) error {
	same := func(a, b batch.Leaf) bool {
		return a.MaxDef == b.MaxDef && a.MaxRep == b.MaxRep && a.Field.Type.String() == b.Field.Type.String()
	}
	if !slices.EqualFunc(f.layout.Leaves, batch.NewLayout(s).Leaves, same) {
		return fmt.Errorf("a file with the columns (%s) cannot be shown as (%s)", f.Schema(), s)
	}
	return nil
}

// Copy writes the row groups of a stored file, verified but not decoded.
func (w *Writer) Copy(f *File) error {
	for i := range f.Groups() {
		g := f.Group(i)
		if err := g.Load(); err != nil {
			return err
		}
		chunks := make([]*Chunk, len(g.loaded))
		for leaf, data := range g.loaded {
			m := *f.chunk(i, leaf)
			m.DataPageOffset, m.DictionaryPageOffset = m.DataPageOffset-chunkStart(&m), 0
			chunks[leaf] = &Chunk{data: data, meta: m}
		}
		if err := w.WriteGroup(g.Rows(), chunks); err != nil {
			return err
		}
	}
	return nil
}
