package keyed

import (
	"slices"
	"sync"

	"lakefs-mount/internal/write/stage"
	"lakefs-mount/parquetio"
)

// AddGroup implements input.Sink. The row group's mutations come from its encoded chunks, on the goroutines that encoded them.
func (w *Writer) AddGroup(partition [][]byte, rows int64, parts []parquetio.Part) error {
	next, err := w.staged.NextRef(partition)
	if err != nil {
		return err
	}
	g := &wholeGroup{Writer: w, rows: rows, ordinal: w.rows, next: next, partsLeft: len(parts), indexed: w.noChunks()}
	w.rows += rows
	observed := slices.Clone(parts)
	observed[len(parts)-1].Weight += 2 * int64(w.options.Sort.RunBytes)
	for i, part := range parts {
		observed[i].Encode = func(func(int) parquetio.Watcher) ([]*parquetio.Chunk, error) {
			digests := newGroupDigests(w.options.Stage.Table, rows)
			chunks, err := part.Encode(digests.watch)
			if err != nil {
				return nil, err
			}
			return chunks, g.take(part.First, chunks, digests)
		}
	}
	return w.staged.AddGroup(partition, rows, observed)
}

// noChunks returns a placeholder for each leaf of the table.
func (w *Writer) noChunks() []*parquetio.Chunk {
	return slices.Repeat([]*parquetio.Chunk{new(parquetio.Chunk)}, len(w.options.Stage.Table.Leaves))
}

// indexedLeaves returns the leaves of the key and precombine columns, in ascending order.
func (w *Writer) indexedLeaves() (leaves []int) {
	for _, column := range slices.Concat(w.options.Key, w.options.Precombine) {
		leaves = append(leaves, w.options.Stage.Table.Columns[column].First)
	}
	slices.Sort(leaves)
	return slices.Compact(leaves)
}

// wholeGroup gathers what the key index needs from the parts of a row group, which arrive in any order.
type wholeGroup struct {
	*Writer
	rows, ordinal int64
	next          stage.RowRef // of the first row

	mutex     sync.Mutex
	partsLeft int
	digests   []uint32           // a row's digest is the sum of its parts' digests
	indexed   []*parquetio.Chunk // by leaf; only the indexedLeaves are set
}

// take finishes the digests of a part's chunks. After the last part, it records the group's mutations.
func (g *wholeGroup) take(first int, chunks []*parquetio.Chunk, begun *groupDigests) error {
	table, all := g.options.Stage.Table, g.noChunks()
	copy(all[first:], chunks)
	reader, err := parquetio.RowGroupOf(table, g.rows, all)
	if err != nil {
		return err
	}
	digests, err := begun.finish(reader, first, first+len(chunks))
	if err != nil || !g.merge(first, chunks, digests) {
		return err
	}
	if reader, err = parquetio.RowGroupOf(table, g.rows, g.indexed); err != nil {
		return err
	}
	x, isSpare := g.spares.Get().(*extractor)
	if !isSpare {
		x = g.newExtractor(table)
	}
	if err = x.addGroup(reader, g.digests, g.ordinal, g.next); err == nil {
		g.spares.Put(x)
	}
	return err
}

func (g *wholeGroup) merge(first int, chunks []*parquetio.Chunk, digests []uint32) (isLast bool) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	for row, digest := range g.digests {
		digests[row] += digest
	}
	g.digests, g.partsLeft = digests, g.partsLeft-1
	for _, leaf := range g.indexedLeaves() {
		if first <= leaf && leaf < first+len(chunks) {
			if g.indexed[leaf] = chunks[leaf-first]; g.partsLeft > 0 { // the chunk is freed once it is written
				g.indexed[leaf] = g.indexed[leaf].Clone()
			}
		}
	}
	return g.partsLeft == 0
}
