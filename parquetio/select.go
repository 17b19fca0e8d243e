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

	fresh        batch.Column // values of the old dictionary that wait to be converted
	freshIndexes []uint32
	byValue      map[string]int32 // as in renumbered
}

func selectRows(r *pageReader, recipe *Recipe, keep []batch.Span) (*Chunk, error) {
	s := &selector{
		encoder: encoders.Get().(*encoder), Recipe: recipe, source: &r.decoder.values, stats: newStatistics(&recipe.Leaf.Field.Type),
		keep: keep, pending: r.decoder.leaf.NewColumn(), used: recipe.Leaf.NewColumn(),
		fresh: r.decoder.leaf.NewColumn(), byValue: map[string]int32{},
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
			if err := s.copy(slice, entry, end, value, value+values); err != nil {
				return err
			}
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

func (s *selector) copy(slice *batch.Column, entry, entryEnd, value, valueEnd int) (err error) {
	kept := batch.Column{Width: slice.Width, Def: slice.Def[entry:entryEnd]}
	if slice.Repeated {
		kept.Rep = slice.Rep[entry:entryEnd]
	}
	switch {
	case s.LevelsOnly:
	case s.inDictionary:
		err = s.renumber(s.source.indexes[value:valueEnd])
	case slice.Width == 0:
		kept.Data, kept.Spans = slice.Data, slice.Spans[value:valueEnd]
	default:
		kept.Data = slice.Data[value*slice.Width : valueEnd*slice.Width]
	}
	s.pending.Append(&kept)
	return err
}

func (s *selector) renumber(indexes []uint32) error {
	if s.renumbered == nil {
		s.renumbered = make([]int32, s.source.dictionary.Values())
	}
	if s.Convert != nil {
		if err := s.convertFresh(indexes); err != nil {
			return err
		}
	}
	for _, old := range indexes {
		if s.renumbered[old] == 0 {
			s.used.AppendValue(s.source.dictionary.Value(int(old)))
			s.renumbered[old] = int32(s.used.Values())
		}
		s.indexes = append(s.indexes, s.renumbered[old]-1)
	}
	return nil
}

// convertFresh converts the values that are used for the first time. Those that become equal share an index, as readers expect.
func (s *selector) convertFresh(indexes []uint32) error {
	s.fresh.Reset()
	s.freshIndexes = s.freshIndexes[:0]
	for _, old := range indexes {
		if s.renumbered[old] == 0 {
			s.renumbered[old], s.freshIndexes = -1, append(s.freshIndexes, old)
			s.fresh.AppendEntry(0, s.fresh.MaxDef)
			s.fresh.AppendValue(s.source.dictionary.Value(int(old)))
		}
	}
	if len(s.freshIndexes) == 0 {
		return nil
	}
	values, err := s.Convert(&s.fresh)
	if err != nil {
		return err
	}
	for i, old := range s.freshIndexes {
		value := values.Value(i)
		if s.renumbered[old] = s.byValue[string(value)]; s.renumbered[old] == 0 {
			s.used.AppendValue(value)
			s.renumbered[old], s.byValue[string(value)] = int32(s.used.Values()), int32(s.used.Values())
		}
	}
	return nil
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
	s.stats.addValues(&s.used)
	s.meta.Encoding = append(s.meta.Encoding, format.RLEDictionary)
	return s.writeDictionary(s.meta.Type, &s.used)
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
