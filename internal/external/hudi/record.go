package hudi

import (
	"bytes"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
)

type flags byte

const (
	isDelete     flags = 1 << iota
	isUnordered        // a delete with no ordering value: it beats every earlier record, and loses to any later one
	isPartial          // the record lacks some columns
	hasNullOrder       // an ordering field is null
	isOfBase
	beatsBase // a delete of the base file's row, whatever the ordering values
	yields    // a delete that any later log record beats
)

// record is one state of a key.
type record struct {
	flags
	ordering []byte // a sort key, which is empty if the table merges by commit time
	// cells has a length-prefixed cell for each column of the merged file. A column that the record lacks has an empty cell. A delete has
	// no cells, and a row of the base file has them only if a partial record may need them.
	cells []byte
}

func (r *record) is(f flags) bool { return r.flags&f != 0 }

func (r *record) appendTo(dst []byte) []byte {
	return append(batch.AppendSized(append(dst, byte(r.flags)), r.ordering), r.cells...)
}

// recordOf decodes what appendTo wrote, without copying.
func recordOf(data []byte) record {
	r := record{flags: flags(data[0])}
	r.ordering, r.cells = batch.CutSized(data[1:])
	return r
}

// set copies another record.
func (r *record) set(to *record) {
	r.flags, r.ordering, r.cells = to.flags, append(r.ordering[:0], to.ordering...), append(r.cells[:0], to.cells...)
}

// wins reports whether a record prevails over one that was written before it. A tie goes to the newer.
func (m *mergeRules) wins(r, older *record) (bool, error) {
	isOrdered := m.ordersLogs && !older.is(isUnordered|yields)
	if older.is(isOfBase) {
		isOrdered = m.ordersBase && !r.is(beatsBase)
	}
	if !isOrdered || r.is(isUnordered) || bytes.Compare(r.ordering, older.ordering) >= 0 {
		return true, nil
	}
	for newer, old := r.ordering, older.ordering; r.is(hasNullOrder) && len(newer) > 0; {
		var a, b []byte
		a, newer = scalar.CutKey(newer)
		if b, old = scalar.CutKey(old); a[0] == scalar.KeyNull && b[0] != scalar.KeyNull {
			return false, unsupported("a null in the ordering field of an update") // Hudi's readers fail or disagree on it
		} else if !bytes.Equal(a, b) {
			break
		}
	}
	return false, nil
}

// fillFrom fills the missing columns of a partial record from the record that it has beaten.
func (r *record) fillFrom(beaten *record) {
	if !r.is(isPartial) || r.is(isDelete) || beaten.is(isDelete) {
		return
	}
	var filled []byte
	for own, others := r.cells, beaten.cells; len(own) > 0; {
		var cell, other []byte
		cell, own = batch.CutSized(own)
		if other, others = batch.CutSized(others); len(cell) == 0 {
			cell = other
		}
		filled = batch.AppendSized(filled, cell)
	}
	r.cells = filled
}
