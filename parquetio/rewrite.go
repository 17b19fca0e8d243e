package parquetio

import (
	"cmp"
	"context"
	"errors"
	"runtime"

	"github.com/parquet-go/parquet-go/format"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/column/batch"
)

// ChunkSpec describes a chunk for Rewrite to make from one leaf of a stored or external file.
type ChunkSpec struct {
	Source int         // the index of the leaf to read
	Leaf   *batch.Leaf // the leaf of the result
	// Convert turns entries of the source into entries of Leaf, and is nil if they need no change. It receives levels without
	// values when the values are in a dictionary or are not needed.
	Convert func(*batch.Column) (batch.Column, error)
	// LevelsOnly means that the result needs none of the source's values.
	LevelsOnly bool
	// MakesNulls means that Convert turns some values into nulls, so it must always receive values together with their levels.
	MakesNulls bool
}

// Rewrite returns a chunk for each spec, with only the rows in keep. keep lists ascending ranges, or is nil for all rows.
// Rewrite reads and verifies only the leaves that it needs, and works on one column per core. The dropped rows are never
// converted, and leave no trace in a dictionary or in the statistics.
func (g *RowGroup) Rewrite(specs []ChunkSpec, keep []batch.Span) ([]*Chunk, error) {
	byColumn := make([][]int, len(g.file.layout.Columns)) // the leaves of a column are checked against each other
	for i, spec := range specs {
		column := g.file.layout.Leaves[spec.Source].Column
		byColumn[column] = append(byColumn[column], i)
	}
	chunks := make([]*Chunk, len(specs))
	failures := make([]error, len(specs))
	_ = base.Parallel(context.Background(), len(byColumn), g.parallelColumns(), func(_ context.Context, column int) error {
		for _, i := range byColumn[column] {
			chunks[i], failures[i] = g.rewriteChunk(&specs[i], keep)
		}
		return nil
	})
	return chunks, cmp.Or(failures...) // the same error on any number of cores
}

func (g *RowGroup) rewriteChunk(spec *ChunkSpec, keep []batch.Span) (*Chunk, error) {
	if keep == nil && spec.Convert == nil && g.CanLink(spec.Source) {
		data, err := g.read(spec.Source)
		if err == nil && g.file.external {
			err = g.decodeAll(spec.Source)
		}
		return &Chunk{Outline{g.file.detachedMeta(g.index, spec.Source)}, data}, err
	}
	r := g.newPageReader(spec.Source).only(keep)
	if err := r.readChunk(); err != nil {
		return nil, err
	}
	return rewritePages(r, spec, false)
}

// parallelColumns returns how many columns fit in memory at once, even if each chunk is a single page.
func (g *RowGroup) parallelColumns() int {
	const pagesBytes = 96 << 20
	largest := int64(1)
	for leaf := range g.checkers {
		_, decoded := g.Size(leaf)
		largest = max(largest, decoded)
	}
	return int(max(1, min(pagesBytes/largest, int64(runtime.GOMAXPROCS(0)))))
}

// rewriter copies the rows from a pageReader into new pages, as a ChunkSpec describes. It does not look values up in a
// dictionary. It renumbers the indexes and drops unused entries, so each dictionary entry is converted only once.
type rewriter struct {
	*encoder
	*ChunkSpec
	source *valueDecoder
	meta   format.ColumnMetaData
	stats  *statistics

	pending      batch.Column // the levels of the next page, whose values are in the encoder's plain or indexes
	inDictionary bool
	used         batch.Column // the new dictionary
	renumbered   []int32      // by old index: the new index plus one, or zero if unused so far
	usedBy       []int64      // by new index: a row that uses it, if the chunk is flat and has no nulls

	unconverted   batch.Column     // values of the old dictionary that wait to be converted
	unconvertedAt []int            // where each of them is first used, among the indexes at hand
	byValue       map[string]int32 // by converted value: the new index plus one
}

var errFooterMismatch = errors.New("the pages do not match the footer")

// rewritePages rewrites the rows of a reader, and closes it. If isStrict is set, it stops with errFooterMismatch before the
// chunk outgrows the memory that was reserved from the footer's sizes.
func rewritePages(r *pageReader, spec *ChunkSpec, isStrict bool) (*Chunk, error) {
	w := &rewriter{
		encoder: encoders.Get().(*encoder), ChunkSpec: spec, source: &r.decoder.values, stats: newStatistics(&spec.Leaf.Field.Type),
		pending: spec.Leaf.NewColumn(), used: spec.Leaf.NewColumn(), unconverted: r.decoder.leaf.NewColumn(), byValue: map[string]int32{},
	}
	defer r.close()
	defer encoders.Put(w.encoder)
	w.meta = w.start(w.Leaf, writtenCodec(r.meta.Codec))
	err := r.each(func() error {
		if isStrict && !r.matchesFooter() {
			return errFooterMismatch
		}
		w.storesLiterals = w.Convert == nil && isBarelyCompressed(r.meta) && r.matchesFooter()
		return w.take(&r.decoder.slice)
	})
	if err != nil {
		return nil, err
	}
	return w.finish()
}

func (w *rewriter) take(slice *batch.Column) (err error) {
	usesDictionary := w.source.usesDictionary() && !w.LevelsOnly
	if usesDictionary && (w.MakesNulls || w.meta.Type == format.Boolean) { // readers do not support a dictionary of bools
		w.source.lookUp(slice)
		usesDictionary = false
	}
	if usesDictionary || w.LevelsOnly {
		slice.Data, slice.Spans = nil, nil
	}
	// A row that continues from the previous slice stays in its page, unless the encoding changes.
	rest := *slice
	for indexes := w.source.indexes; len(rest.Def) > 0 && err == nil; {
		continuesRow := rest.EndOfRows(0, 0) > 0
		if w.inDictionary != usesDictionary || !continuesRow && (len(w.pending.Def) >= pageRows || len(w.plain) >= pageBytes) {
			if err := w.flush(); err != nil {
				return err
			}
		}
		w.inDictionary = usesDictionary
		rows := len(rest.Def)
		if continuesRow {
			rows = 0
		} else if len(rest.Spans) > 0 { // about half a page
			rows = max(1, rest.Rows()*(pageBytes/2)/rest.Bytes())
		}
		var piece batch.Column
		piece, rest = rest.Cut(rows)
		before := w.stats.entries
		if err = w.add(&piece); err == nil && usesDictionary {
			values := batch.Count(piece.Def, piece.MaxDef)
			err, indexes = w.renumber(indexes[:values], before), indexes[values:]
		}
	}
	return err
}

func (w *rewriter) add(piece *batch.Column) error {
	if w.Convert != nil {
		converted, err := w.Convert(piece)
		if err != nil {
			return err
		}
		piece = &converted
	}
	w.stats.add(piece)
	w.pending.Def, w.pending.Rep = append(w.pending.Def, piece.Def...), append(w.pending.Rep, piece.Rep...)
	if piece.Width == 0 && w.Convert == nil && w.source.encoding == format.Plain {
		w.plain = appendPrefixed(w.plain, piece)
	} else {
		w.plain = appendPlain(w.plain, piece)
	}
	return nil
}

// appendPrefixed is a faster appendPlain for strings in a PLAIN page, which already follow their lengths.
func appendPrefixed(dst []byte, c *batch.Column) []byte {
	const lengthBytes = 4
	var run batch.Span
	for _, s := range c.Spans {
		if s.Start-lengthBytes != run.End {
			dst, run.Start = append(dst, c.Data[run.Start:run.End]...), s.Start-lengthBytes
		}
		run.End = s.End
	}
	return append(dst, c.Data[run.Start:run.End]...)
}

func (w *rewriter) renumber(indexes []uint32, firstRow int64) error {
	if w.renumbered == nil {
		w.renumbered = make([]int32, w.source.dictionary.Values())
	}
	if w.Convert != nil {
		if err := w.convertDictionary(indexes, firstRow); err != nil {
			return err
		}
	}
	first, renumbered := len(w.indexes), w.renumbered
	w.indexes = batch.Extend(w.indexes, len(indexes))
	out := w.indexes[first:][:len(indexes)]
	for i, old := range indexes {
		if renumbered[old] == 0 {
			w.used.AppendValue(w.source.dictionary.Value(int(old)))
			renumbered[old], w.usedBy = int32(w.used.Values()), append(w.usedBy, firstRow+int64(i))
		}
		out[i] = renumbered[old] - 1
	}
	return nil
}

// convertDictionary converts the dictionary entries that indexes use for the first time. Entries that become equal share an
// index, as readers expect.
func (w *rewriter) convertDictionary(indexes []uint32, firstRow int64) error {
	w.unconverted.Reset()
	w.unconvertedAt = w.unconvertedAt[:0]
	for at, old := range indexes {
		if w.renumbered[old] == 0 {
			w.renumbered[old], w.unconvertedAt = -1, append(w.unconvertedAt, at)
			w.unconverted.AppendEntry(0, w.unconverted.MaxDef)
			w.unconverted.AppendValue(w.source.dictionary.Value(int(old)))
		}
	}
	if len(w.unconvertedAt) == 0 {
		return nil
	}
	values, err := w.Convert(&w.unconverted)
	if err != nil {
		return err
	}
	for i, at := range w.unconvertedAt {
		old, value := indexes[at], values.Value(i)
		if w.renumbered[old] = w.byValue[string(value)]; w.renumbered[old] == 0 {
			w.used.AppendValue(value)
			w.usedBy = append(w.usedBy, firstRow+int64(at))
			w.renumbered[old], w.byValue[string(value)] = int32(w.used.Values()), int32(w.used.Values())
		}
	}
	return nil
}

func (w *rewriter) flush() (err error) {
	switch {
	case len(w.pending.Def) == 0:
	case w.inDictionary:
		err = w.writeIndexes(w.Leaf, &w.pending, w.indexes, max(w.used.Values(), 1))
	default:
		err = w.writePlain(w.Leaf, &w.pending, w.plain)
	}
	w.pending.Reset()
	w.plain, w.indexes = w.plain[:0], w.indexes[:0]
	return err
}

// finish writes the dictionary page last, once its values are known, and moves it to the front of the chunk.
func (w *rewriter) finish() (*Chunk, error) {
	err := w.flush()
	pagesEnd := len(w.out)
	if err == nil && w.renumbered != nil {
		w.stats.addValues(&w.used, func(index int) int64 { return w.usedBy[index] })
		w.meta.Encoding = append(w.meta.Encoding, format.RLEDictionary)
		err = w.writeDictionary(&w.used)
	}
	return w.chunk(w.out[pagesEnd:], w.out[:pagesEnd], w.meta, w.stats), err
}
