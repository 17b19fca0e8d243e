package parquetio

import (
	"errors"
	"runtime"
	"slices"

	"github.com/parquet-go/parquet-go/format"
	"golang.org/x/sync/errgroup"

	"lakefs-mount/internal/batch"
)

// Select returns a row group of a stored file with only the rows in keep, which
// are ascending ranges. It works a page at a time, on a column for each core, and
// does not look values up in dictionaries. Nothing of the other rows is left, in
// a dictionary or in the statistics.
func (g *Group) Select(keep []batch.Span) ([]*Chunk, error) {
	if err := g.Load(); err != nil {
		return nil, err
	}
	chunks := make([]*Chunk, len(g.loaded))
	var columns errgroup.Group
	columns.SetLimit(g.parallelColumns())
	for _, column := range g.file.layout.Columns {
		columns.Go(func() (err error) {
			for leaf := column.First; leaf < column.End && err == nil; leaf++ {
				chunks[leaf], err = selectRows(g.newPageReader(leaf), keep)
			}
			return err
		})
	}
	return chunks, columns.Wait()
}

// parallelColumns allows for a chunk that is all one page.
func (g *Group) parallelColumns() int {
	const pagesBytes = 96 << 20
	largest := int64(1)
	for leaf := range g.shapes {
		_, decoded := g.Size(leaf)
		largest = max(largest, decoded)
	}
	return int(max(1, min(pagesBytes/largest, int64(runtime.GOMAXPROCS(0)))))
}

// selector copies the kept rows of a chunk into new pages.
type selector struct {
	*encoder
	leaf   *batch.Leaf
	source *valueDecoder
	meta   format.ColumnMetaData
	stats  *statistics

	keep    []batch.Span
	row     int  // the next to start
	keeping bool // the row before it

	pending      batch.Column // the next page, whose values are in indexes if inDictionary
	inDictionary bool
	indexes      []int32
	used         batch.Column // the new dictionary
	renumbered   []int32      // by old index: the new one plus one, or zero
}

func selectRows(r *pageReader, keep []batch.Span) (*Chunk, error) {
	leaf := r.decoder.leaf
	s := &selector{
		encoder: encoders.Get().(*encoder), leaf: leaf, source: &r.decoder.values, stats: newStatistics(&leaf.Field.Type),
		keep: keep, pending: leaf.NewColumn(), used: leaf.NewColumn(),
	}
	defer encoders.Put(s.encoder)
	s.meta = s.start(leaf, r.meta.Codec)
	s.verbatim = r.meta.Codec == format.Snappy && r.meta.TotalCompressedSize > r.meta.TotalUncompressedSize/10*9
	for {
		err := r.next()
		if errors.Is(err, errChunkEnd) {
			return s.finish()
		}
		if err == nil {
			err = s.take(&r.decoder.slice)
		}
		if err != nil {
			return nil, err
		}
	}
}

func (s *selector) take(slice *batch.Column) error {
	if s.inDictionary != s.source.usesDictionary() {
		if err := s.flush(); err != nil {
			return err
		}
		s.inDictionary = !s.inDictionary
	}
	for entry, value := 0, 0; entry < len(slice.Def); {
		end := slice.EndOfRows(entry, 0) // beyond entry if a row goes on from the last slice
		if end == entry {
			if len(s.pending.Def) >= pageRows || len(s.pending.Data) >= pageBytes {
				if err := s.flush(); err != nil {
					return err
				}
			}
			if end = slice.EndOfRows(entry, s.step()); slice.Repeated {
				s.row += batch.Count(slice.Rep[entry:end], 0)
			} else {
				s.row += end - entry
			}
		}
		values := batch.Count(slice.Def[entry:end], slice.MaxDef)
		if s.keeping {
			s.copy(slice, entry, end, value, value+values)
		}
		entry, value = end, value+values
	}
	return nil
}

// step decides whether to keep the next row, and returns a number of rows that go the same way.
func (s *selector) step() int {
	const most = 256 // between looks at the size of the page
	for len(s.keep) > 0 && int(s.keep[0].End) <= s.row {
		s.keep = s.keep[1:]
	}
	switch s.keeping = len(s.keep) > 0 && int(s.keep[0].Start) <= s.row; {
	case s.keeping:
		return min(int(s.keep[0].End)-s.row, most)
	case len(s.keep) > 0:
		return int(s.keep[0].Start) - s.row
	}
	return sliceEntries
}

func (s *selector) copy(slice *batch.Column, entry, entryEnd, value, valueEnd int) {
	kept := batch.Column{Width: slice.Width, Def: slice.Def[entry:entryEnd]}
	if slice.Repeated {
		kept.Rep = slice.Rep[entry:entryEnd]
	}
	switch {
	case s.inDictionary:
		s.renumber(s.source.indexes[value:valueEnd])
	case slice.Width == 0:
		kept.Data, kept.Spans = slice.Data, slice.Spans[value:valueEnd]
	default:
		kept.Data = slice.Data[value*slice.Width : valueEnd*slice.Width]
	}
	s.pending.Append(&kept)
}

func (s *selector) renumber(indexes []uint32) {
	if s.renumbered == nil {
		s.renumbered = make([]int32, s.source.dictionary.Values())
	}
	for _, old := range indexes {
		if s.renumbered[old] == 0 {
			s.used.AppendValue(s.source.dictionary.Value(int(old)))
			s.renumbered[old] = int32(s.used.Values())
		}
		s.indexes = append(s.indexes, s.renumbered[old]-1)
	}
}

func (s *selector) flush() error {
	if len(s.pending.Def) == 0 {
		return nil
	}
	var distinct int
	if s.inDictionary {
		distinct = max(s.used.Values(), 1)
	}
	s.stats.add(&s.pending)
	err := s.writeData(s.leaf, s.meta.Type, &s.pending, s.indexes, distinct)
	s.pending.Reset()
	s.indexes = s.indexes[:0]
	return err
}

// finish writes the dictionary last, when it is known, and moves it to the front.
func (s *selector) finish() (*Chunk, error) {
	err := s.flush()
	pagesEnd := len(s.out)
	if err == nil && s.renumbered != nil {
		s.stats.addValues(&s.used)
		s.meta.Encoding = append(s.meta.Encoding, format.RLEDictionary)
		err = s.writeDictionary(s.meta.Type, &s.used)
	}
	s.meta.TotalUncompressedSize = s.uncompressedBytes
	return newChunk(slices.Concat(s.out[pagesEnd:], s.out[:pagesEnd]), int64(len(s.out)-pagesEnd), s.meta, s.stats), err
}
