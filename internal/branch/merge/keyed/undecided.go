package keyed

import (
	"bytes"
	"cmp"
	"encoding/binary"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	keyedwrite "lakefs-mount/internal/write/keyed"
)

// undecided holds the keys that the index entries cannot decide. Their rows are fetched in the order of the files. A sort
// then brings each key's rows together.
type undecided struct {
	wanted *spill.Sorter // from a side and the id of its row to the row's key
	parts  *spill.Sorter // from a key and a side to that side's row; statesPart, in place of a side, leads to the states
	files  [3]roaring.Bitmap
	keys   int64

	key, value []byte
}

// statesPart sorts after the rows of a key.
const statesPart = target + 1

func newUndecided(options *keyedwrite.Options) undecided {
	return undecided{wanted: options.NewSorter(), parts: options.NewSorter()}
}

func (u *undecided) close() {
	u.wanted.Close()
	u.parts.Close()
}

// basePlan says where a key's row in the base comes from.
type basePlan byte

const (
	fetchBase    basePlan = iota
	targetIsBase          // the target has the same row
	postponeBase          // it is fetched in another round, unless the other two rows are equal, as their digests suggest
)

// add asks for a key's rows.
func (u *undecided) add(key []byte, k *states, plan basePlan) error {
	u.value, u.keys = append(u.value[:0], byte(plan)), u.keys+1
	for s := range k {
		u.value = k[s].appendTo(u.value)
		if !k[s].hasRow || s == base && plan != fetchBase {
			continue
		}
		u.files[s].AddInt(k[s].row.File())
		u.key = binary.BigEndian.AppendUint64(append(u.key[:0], byte(s)), uint64(k[s].row))
		if err := u.wanted.Add(u.key, key); err != nil {
			return err
		}
	}
	u.key = append(append(u.key[:0], key...), statesPart)
	return u.parts.Add(u.key, u.value)
}

// The first byte of an encoded state.
const (
	neitherMark = iota
	tombstoneMark
	rowMark
)

func (s *state) appendTo(dst []byte) []byte {
	switch {
	case s.hasRow:
		dst = binary.LittleEndian.AppendUint32(binary.AppendUvarint(append(dst, rowMark), uint64(s.row)), s.digest)
	case s.hasTombstone:
		dst = append(dst, tombstoneMark)
	default:
		dst = append(dst, neitherMark)
	}
	return batch.AppendSized(dst, s.order)
}

func cutState(src []byte) (s state, rest []byte) {
	if s.hasRow, s.hasTombstone, rest = src[0] == rowMark, src[0] == tombstoneMark, src[1:]; s.hasRow {
		id, digest := batch.CutNumber(rest)
		s.row, s.digest, rest = view.RowID(id), binary.LittleEndian.Uint32(digest), digest[4:]
	}
	s.order, rest = batch.CutSized(rest)
	return s, rest
}

// fetcher reads the wanted rows into undecided.parts, many rows of one file at a time.
type fetcher struct {
	*merger
	side, file int
	positions  []uint32
	keys       []byte
	keyEnds    []int32 // starts with 0
}

func (f *fetcher) add(place, key []byte) (err error) {
	const mostRows, mostKeyBytes = 1 << 20, 16 << 20
	s, row := int(place[0]), view.RowID(binary.BigEndian.Uint64(place[1:]))
	if s != f.side || row.File() != f.file || len(f.positions) == mostRows || len(f.keys) > mostKeyBytes {
		err = f.flush()
		f.side, f.file = s, row.File()
	}
	f.positions, f.keys = append(f.positions, row.Position()), append(append(f.keys, key...), byte(s))
	f.keyEnds = append(f.keyEnds, int32(len(f.keys)))
	return err
}

func (f *fetcher) flush() error {
	if len(f.positions) == 0 {
		return nil
	}
	defer func() { f.positions, f.keys, f.keyEnds = f.positions[:0], f.keys[:0], f.keyEnds[:1] }()
	keyOf := func(dst []byte, i int) []byte { return append(dst, f.keys[f.keyEnds[i]:f.keyEnds[i+1]]...) }
	return f.sides[f.side].Projection.Fetch(f.ctx, f.sides[f.side].files[f.file], f.positions, keyOf, f.undecided.parts)
}

func (m *merger) fetchUndecided() error {
	type place struct{ side, file int }
	var order []manifest.File
	turns := map[place]int{}
	for s := range m.undecided.files {
		for _, file := range m.undecided.files[s].ToArray() {
			turns[place{s, int(file)}], order = len(order), append(order, m.sides[s].files[file])
		}
	}
	ahead := storage.NewPrefetcher(m.ctx, m.Txn.Pending, len(order), func(i int) []storage.Want { return view.SomeColumns.File(order[i]) })
	defer ahead.Close()
	defer m.undecided.wanted.Close()
	f := fetcher{merger: m, keyEnds: []int32{0}}
	err := m.undecided.wanted.Each(func(row, key []byte) error {
		err := f.add(row, key)
		if len(f.positions) == 1 {
			ahead.Reach(turns[place{f.side, f.file}])
		}
		return err
	})
	if err != nil {
		return err
	}
	return f.flush()
}

// decideByRows decides the undecided keys, in their order. It may leave some for another call.
func (m *merger) decideByRows() error {
	if err := m.fetchUndecided(); err != nil {
		return err
	}
	parts, layout := m.undecided.parts, m.options.Stage.Table
	defer parts.Close()
	m.undecided = newUndecided(&m.options)
	merger := rowMerger{merger: m, format: batch.NewRowFormat(layout.NewBatch(), layout.Columns)}
	var rows [3][]byte
	var k states
	return parts.Each(func(sortKey, part []byte) (err error) {
		key, s := sortKey[:len(sortKey)-1], sortKey[len(sortKey)-1]
		if s != statesPart {
			rows[s] = append(rows[s], part...)
			return nil
		}
		plan, part := basePlan(part[0]), part[1:]
		for s := range k {
			k[s], part = cutState(part)
		}
		if plan == targetIsBase {
			rows[base] = append(rows[base], rows[target]...)
		}
		if plan != postponeBase {
			err = merger.decide(key, &k, rows)
		} else if !bytes.Equal(rows[source], rows[target]) {
			err = m.undecided.add(key, &k, fetchBase)
		}
		for s := range rows {
			rows[s] = rows[s][:0]
		}
		return cmp.Or(err, m.ctx.Err())
	})
}
