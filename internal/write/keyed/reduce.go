package keyed

import (
	"bytes"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/write/edit"
)

// base is where the cells of a key's row come from, apart from those that patches have set.
type base byte

const (
	noRow base = iota
	nullRow
	storedRow
	stagedRow
)

// stagedAt locates a staged row.
type stagedAt struct {
	file     *edit.NewFile
	position uint32
}

func (s stagedAt) discard() { s.file.Unused.Add(s.position) }

// reducer is the state of one key while its events are applied. It holds the rules that decide which row wins.
type reducer struct {
	base    base
	staged  stagedAt
	digest  uint32   // of the staged row
	cells   [][]byte // by column; empty where base shows through
	patched bool
	ordinal int64 // of the last event that was applied

	order []byte // of the row, or of the delete
	binds bool   // whether an event must match order to be applied
	spare []byte

	ordering ordering
	images   images

	standing int64 // the rows of input that the state rests on
	stale    int64 // those that have lost, for all keys
}

// reset starts on a key, whose stored row or marker has the given order.
func (f *reducer) reset(b base, order []byte, binds bool) {
	f.base, f.patched, f.standing, f.order, f.binds = b, false, 0, append(f.order[:0], order...), binds
	f.images = images{}
}

// fillOrder returns an event's order. A column that it lacks keeps its value, unless the event inserts.
func (f *reducer) fillOrder(e *mutation) []byte {
	if e.action == put {
		return e.order
	}
	kept := f.order
	if f.base == noRow && e.action == patch {
		kept = nil
	}
	filled := f.spare[:0]
	for given := e.order; len(given) > 0; {
		value, old := []byte(nil), []byte{scalar.KeyNull}
		if value, given = scalar.CutKey(given); len(kept) > 0 {
			old, kept = scalar.CutKey(kept)
		}
		if value[0] == scalar.KeyAbsent {
			value = old
		}
		filled = append(filled, value...)
	}
	f.spare = filled
	return filled
}

// apply takes the next event, and for a put, its row.
func (f *reducer) apply(e *mutation, row stagedAt) error {
	order, isStale := f.fillOrder(e), false
	if f.binds && !e.explicit {
		rank, fault := f.ordering.compare(order, f.order)
		if isStale = rank < 0; fault != nil {
			fault.Ordinal = e.ordinal
			return fault
		}
	}
	if f.images.note(e, !isStale && f.base != noRow); e.action == before {
		return nil
	} else if isStale {
		if f.stale++; e.action == put {
			row.discard()
		}
		return nil
	}
	f.order, f.binds, f.ordinal = append(f.order[:0], order...), true, e.ordinal
	switch {
	case e.action == put:
		f.replace(stagedRow)
		f.staged, f.digest = row, e.digest
	case e.action != patch && f.base == noRow:
		f.standing = 0 // an earlier delete has not lost to this one
	case e.action == remove:
		f.replace(noRow)
	case f.base == noRow:
		f.replace(nullRow)
		fallthrough
	default:
		f.patch(e.cells)
	}
	if !e.explicit {
		f.standing++
	}
	return nil
}

func (f *reducer) replace(b base) {
	if f.base == stagedRow {
		f.staged.discard()
	}
	f.base, f.patched, f.stale, f.standing = b, false, f.stale+f.standing, 0
}

func (f *reducer) patch(cells []byte) {
	for i := range f.cells {
		var cell []byte
		if cell, cells = batch.CutSized(cells); len(cell) > 0 || !f.patched {
			f.cells[i] = append(f.cells[i][:0], cell...)
		}
	}
	f.patched = true
}

// isRanked reports whether an order holds a value, and so could beat a row that comes late.
func isRanked(order []byte) bool { return bytes.Count(order, []byte{scalar.KeyNull}) < len(order) }
