package keyed

import (
	"bytes"
	"context"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/branch/merge/threeway"
	"lakefs-mount/internal/keyindex"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
)

// The sides, as indexes.
const (
	base = iota
	source
	target
)

// side is one of the three versions. A view.RowID numbers its files as files does.
type side struct {
	*threeway.Side
	files   []manifest.File
	numbers map[int64]int     // of the files, by Seq
	deleted []*roaring.Bitmap // by file; nil until it is needed
	// tombstonesFrom is the first version whose tombstones count. It is 0 for the base, as the expiry of a tombstone is no change.
	tombstonesFrom int64
}

func newSide(of *threeway.Side) *side {
	s := &side{Side: of, files: manifest.Files(of.Files), numbers: make(map[int64]int, len(of.Files)), deleted: make([]*roaring.Bitmap, len(of.Files))}
	for number := range s.files {
		s.numbers[s.files[number].Seq] = number
	}
	return s
}

// state is what one side has for a key: a row, a tombstone, or neither.
type state struct {
	hasRow, hasTombstone bool
	row                  view.RowID
	digest               uint32
	order                []byte // the precombine values of the row or tombstone
}

// states is what each side has for a key.
type states [3]state

// stateOf tells what an entry of the side's index means. An entry may have outlived its row, or have expired.
func (s *side) stateOf(ctx context.Context, e *keyindex.Entry) (_ state, err error) {
	if e.IsTombstone() && e.Version >= s.tombstonesFrom {
		return state{hasTombstone: true, order: e.Order}, nil
	}
	number, isLive := s.numbers[e.Seq]
	if isLive && s.deleted[number] == nil {
		s.deleted[number], err = view.DeletedPositions(ctx, &s.files[number], s.Projection.Store())
	}
	if !isLive || err != nil || s.deleted[number].Contains(e.Row) {
		return state{}, err
	}
	return state{hasRow: true, row: view.NewRowID(number, e.Row), digest: e.Digest, order: e.Order}, nil
}

// hasDigests reports whether a file's rows have the digests that new rows with their values would have.
func (s *side) hasDigests(file int) bool { return s.files[file].Written >= s.DigestsFrom }

// likeness is what is known of two sides' rows for a key. Two sides that both lack the row are alike.
type likeness byte

const (
	unknown likeness = iota
	alike
	unlike
)

// compareEntries compares two sides by their index entries, which can never prove that two rows are equal.
func (m *merger) compareEntries(k *states, a, b int) likeness {
	switch x, y := &k[a], &k[b]; {
	case !x.hasRow && !y.hasRow:
		return alike
	case x.hasRow != y.hasRow, !bytes.Equal(x.order, y.order),
		x.digest != y.digest && m.sides[a].hasDigests(x.row.File()) && m.sides[b].hasDigests(y.row.File()):
		return unlike
	}
	return unknown
}

// kinship knows which rows the base has in common with another side, without reading them.
type kinship struct {
	view.Diff // Old is the base
	side      int
	// shared is the last version that is in both histories, or -1. A row that has not been written since is that version's row,
	// wherever compaction has moved it.
	shared int64
	later  [3]view.RowSet // by side, the rows that were written after that version; a file is added when it is needed
}

func (m *merger) newKinship(other int) (*kinship, error) {
	a, b := m.sides[base], m.sides[other]
	k := &kinship{side: other, shared: a.LastShared(b.Side), later: [3]view.RowSet{{}, {}, {}}}
	if m.Reinterprets || len(a.View.History.After(k.shared))+len(b.View.History.After(k.shared)) > 0 { // a conversion changes values, but no lineage
		k.shared = -1
	}
	k.Old, k.New = view.DiffSide{Projection: a.Projection, Files: a.files}, view.DiffSide{Projection: b.Projection, Files: b.files}
	return k, k.FindUnshared(m.ctx)
}

// compareWithBase tells whether a side has changed a key's row.
func (m *merger) compareWithBase(k *states, kin *kinship) (likeness, error) {
	if known := m.compareEntries(k, base, kin.side); known != unknown {
		return known, nil
	}
	was, is := k[base].row, k[kin.side].row
	if twin, hasTwin := kin.Old.Twins[was.File()]; hasTwin && is == view.NewRowID(twin, was.Position()) {
		return alike, nil
	}
	for _, s := range [...]int{base, kin.side} {
		if later, err := m.laterRows(kin, s, k[s].row.File()); err != nil || later.Contains(k[s].row.Position()) {
			return unknown, err
		}
	}
	return alike, nil
}

// laterRows returns the live positions of a side's file that were written after the last shared version.
func (m *merger) laterRows(kin *kinship, s, file int) (_ *roaring.Bitmap, err error) {
	if f, later := &m.sides[s].files[file], kin.later[s]; later[file] == nil && f.Written <= kin.shared {
		later[file] = roaring.New()
	} else if later[file] == nil {
		later[file], err = view.SelectedPositions(m.ctx, &manifest.Selection{File: *f, Since: kin.shared + 1}, m.sides[s].Projection.Store())
	}
	return kin.later[s][file], err
}

// movedRows returns the source's own rows that are known to be rows of the base, which compaction has moved.
func (m *merger) movedRows() (view.RowSet, error) {
	kin := m.source
	if kin.shared != m.Base.Commit.Version {
		return nil, nil
	}
	for file := range kin.New.Own {
		if _, err := m.laterRows(kin, source, file); err != nil {
			return nil, err
		}
	}
	return kin.New.Own.Without(kin.later[source]), nil
}
