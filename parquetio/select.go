package parquetio

import (
	"errors"

	"github.com/parquet-go/parquet-go/format"

	"lakefs-mount/internal/column/batch"
)

// selector copies the rows that a reader gives into new pages, as a recipe says.
type selector struct {
	*encoder
	*ChunkSpec
	source *valueDecoder
	meta   format.ColumnMetaData
	stats  *statistics

	pending      batch.Column // the levels of the next page, whose values are in the encoder's plain or indexes
	inDictionary bool
	used         batch.Column // the new dictionary
	renumbered   []int32      // by old index: the new one plus one, or zero

	fresh        batch.Column // values of the old dictionary that wait to be converted
	freshIndexes []uint32
	byValue      map[string]int32 // as in renumbered
}

var errUnannounced = errors.New("the pages are not as the footer says")

// selectRows closes the reader. If it is strict, it stops with errUnannounced before a chunk outgrows the memory that was set aside for it.
func selectRows(r *pageReader, recipe *ChunkSpec, isStrict bool) (*Chunk, error) {
	s := &selector{
		encoder: encoders.Get().(*encoder), ChunkSpec: recipe, source: &r.decoder.values, stats: newStatistics(&recipe.Leaf.Field.Type),
		pending: recipe.Leaf.NewColumn(), used: recipe.Leaf.NewColumn(), fresh: r.decoder.leaf.NewColumn(), byValue: map[string]int32{},
	}
	defer r.close()
	defer encoders.Put(s.encoder)
	s.meta = s.start(s.Leaf, writtenCodec(r.meta.Codec))
	for {
		err := r.next()
		if errors.Is(err, errChunkEnd) {
			return s.finish()
		}
		if err == nil && isStrict && !r.isAsAnnounced() {
			err = errUnannounced
		}
		if s.verbatim = s.Convert == nil && isBarelyCompressed(r.meta) && r.isAsAnnounced(); err == nil {
			err = s.take(&r.decoder.slice)
		}
		if err != nil {
			return nil, err
		}
	}
}

func (s *selector) take(slice *batch.Column) (err error) {
	usesDictionary := s.source.usesDictionary() && !s.LevelsOnly
	if usesDictionary && (s.MakesNulls || s.meta.Type == format.Boolean) { // readers know no dictionary of booleans
		s.source.lookUp(slice)
		usesDictionary = false
	}
	isBare := usesDictionary || s.LevelsOnly
	if isBare {
		slice.Data, slice.Spans = nil, nil
	}
	// A row that goes on from the last slice stays in its page, unless the encoding changes.
	rest := *slice
	for indexes := s.source.indexes; len(rest.Def) > 0 && err == nil; {
		goesOn := rest.EndOfRows(0, 0) > 0
		if s.inDictionary != usesDictionary || !goesOn && (len(s.pending.Def) >= pageRows || len(s.plain) >= pageBytes) {
			if err := s.flush(); err != nil {
				return err
			}
		}
		s.inDictionary = usesDictionary
		piece := cutPiece(&rest, goesOn, isBare)
		if err = s.add(&piece); err == nil && usesDictionary {
			values := batch.Count(piece.Def, piece.MaxDef)
			err, indexes = s.renumber(indexes[:values]), indexes[values:]
		}
	}
	return err
}

// cutPiece takes from a slice the end of a row that goes on, or else rows for a fraction of a page. A bare slice has only levels.
func cutPiece(rest *batch.Column, goesOn, isBare bool) (piece batch.Column) {
	rows := len(rest.Def)
	switch {
	case goesOn:
		rows = 0
	case len(rest.Spans) > 0:
		rows = max(1, rest.Rows()*(pageBytes/2)/rest.Bytes())
	}
	if !isBare {
		piece, *rest = rest.Cut(rows)
		return piece
	}
	end := rest.EndOfRows(0, rows)
	piece, rest.Def = *rest, rest.Def[end:]
	if piece.Def = piece.Def[:end]; rest.Repeated {
		piece.Rep, rest.Rep = rest.Rep[:end], rest.Rep[end:]
	}
	return piece
}

func (s *selector) add(piece *batch.Column) error {
	if s.Convert != nil {
		converted, err := s.Convert(piece)
		if err != nil {
			return err
		}
		piece = &converted
	}
	s.stats.add(piece)
	s.pending.Def, s.pending.Rep = append(s.pending.Def, piece.Def...), append(s.pending.Rep, piece.Rep...)
	if piece.Width == 0 && s.Convert == nil && s.source.encoding == format.Plain {
		s.plain = appendPrefixed(s.plain, piece)
	} else {
		s.plain = appendPlain(s.plain, piece)
	}
	return nil
}

// appendPrefixed is appendPlain for strings that lie in a plain page, each after its length. It copies neighbours together.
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

func (s *selector) renumber(indexes []uint32) error {
	if s.renumbered == nil {
		s.renumbered = make([]int32, s.source.dictionary.Values())
	}
	if s.Convert != nil {
		if err := s.convertFresh(indexes); err != nil {
			return err
		}
	}
	first, renumbered := len(s.indexes), s.renumbered
	s.indexes = batch.Extend(s.indexes, len(indexes))
	out := s.indexes[first:][:len(indexes)]
	for i, old := range indexes {
		if renumbered[old] == 0 {
			s.used.AppendValue(s.source.dictionary.Value(int(old)))
			renumbered[old] = int32(s.used.Values())
		}
		out[i] = renumbered[old] - 1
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

func (s *selector) flush() (err error) {
	switch {
	case len(s.pending.Def) == 0:
	case s.inDictionary:
		err = s.writeIndexes(s.Leaf, &s.pending, s.indexes, max(s.used.Values(), 1))
	default:
		err = s.writePlain(s.Leaf, &s.pending, s.plain)
	}
	s.pending.Reset()
	s.plain, s.indexes = s.plain[:0], s.indexes[:0]
	return err
}

// finish writes the dictionary last, when it is known, and moves it to the front.
func (s *selector) finish() (*Chunk, error) {
	err := s.flush()
	pagesEnd := len(s.out)
	if err == nil && s.renumbered != nil {
		s.stats.addValues(&s.used)
		s.meta.Encoding = append(s.meta.Encoding, format.RLEDictionary)
		err = s.writeDictionary(&s.used)
	}
	return s.chunk(s.out[pagesEnd:], s.out[:pagesEnd], s.meta, s.stats), err
}
