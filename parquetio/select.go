package parquetio

import (
	"errors"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"lakefs-mount/internal/batch"
)

// selector copies the kept rows of a chunk into new pages, as a recipe says.
type selector struct {
	*encoder
	*Recipe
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

func selectRows(r *pageReader, recipe *Recipe, keep []batch.Span) (*Chunk, error) {
	s := &selector{
		encoder: encoders.Get().(*encoder), Recipe: recipe, source: &r.decoder.values, stats: newStatistics(&recipe.Leaf.Field.Type),
		keep: keep, pending: r.decoder.leaf.NewColumn(), used: r.decoder.leaf.NewColumn(),
	}
	defer encoders.Put(s.encoder)
	s.meta = s.start(s.Leaf, r.meta.Codec)
	s.verbatim = s.Convert == nil && r.meta.Codec == format.Snappy && r.meta.TotalCompressedSize > r.meta.TotalUncompressedSize/10*9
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
	usesDictionary := s.source.usesDictionary() && !s.LevelsOnly
	if usesDictionary && s.meta.Type == format.Boolean { // readers know no dictionary of those
		s.source.lookUp(slice)
		usesDictionary = false
	}
	if s.inDictionary != usesDictionary {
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
	case s.LevelsOnly:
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
	page, err := s.converted(&s.pending)
	if err != nil {
		return err
	}
	s.stats.add(&page)
	err = s.writeData(s.Leaf, s.meta.Type, &page, s.indexes, distinct)
	s.pending.Reset()
	s.indexes = s.indexes[:0]
	return err
}

func (s *selector) converted(c *batch.Column) (batch.Column, error) {
	if s.Convert == nil {
		return *c, nil
	}
	return s.Convert(c)
}

func (s *selector) writeUsed() error {
	for range s.used.Values() {
		s.used.AppendEntry(0, s.used.MaxDef)
	}
	values, err := s.converted(&s.used)
	if err != nil {
		return err
	}
	s.stats.addValues(&values)
	s.meta.Encoding = append(s.meta.Encoding, format.RLEDictionary)
	return s.writeDictionary(s.meta.Type, &values)
}

// finish writes the dictionary last, when it is known, and moves it to the front.
func (s *selector) finish() (*Chunk, error) {
	err := s.flush()
	pagesEnd := len(s.out)
	if err == nil && s.renumbered != nil {
		err = s.writeUsed()
	}
	s.meta.TotalUncompressedSize = s.uncompressedBytes
	return newChunk(slices.Concat(s.out[pagesEnd:], s.out[:pagesEnd]), int64(len(s.out)-pagesEnd), s.meta, s.stats), err
}
