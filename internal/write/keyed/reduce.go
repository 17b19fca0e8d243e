package keyed

import (
	"bytes"
	"fmt"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/input/spelling"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/schema"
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

// reducer is the state of one key while its mutations are applied in order. It holds the rules that decide which row wins.
type reducer struct {
	base    base
	staged  stagedAt
	digest  uint32 // of the staged row
	format  *batch.RowFormat
	cells   []byte // the patch to the base
	joined  []byte
	patched bool
	ordinal int64 // of the last mutation that was applied

	order     []byte // the precombine values of the row, or of the delete
	isOrdered bool   // a mutation whose precombine values are less than order is stale
	spare     []byte

	ordering ordering
	images   images

	applied int64 // how many input rows make up the state; they become stale if it is replaced
	stale   int64 // how many input rows have lost, over all keys
}

// reset starts on a key whose stored row or tombstone has the given precombine values.
func (r *reducer) reset(b base, order []byte, isOrdered bool) {
	r.base, r.patched, r.applied, r.order, r.isOrdered = b, false, 0, append(r.order[:0], order...), isOrdered
	r.images = images{}
}

// fillOrder returns a mutation's precombine values. A column that the mutation lacks keeps its value, unless the mutation inserts.
func (r *reducer) fillOrder(m *mutation) []byte {
	if m.action == put {
		return m.order
	}
	kept := r.order
	if r.base == noRow && m.action == patch {
		kept = nil
	}
	filled := r.spare[:0]
	for given := m.order; len(given) > 0; {
		value, old := []byte(nil), []byte{scalar.KeyNull}
		if value, given = scalar.CutKey(given); len(kept) > 0 {
			old, kept = scalar.CutKey(kept)
		}
		if value[0] == scalar.KeyAbsent {
			value = old
		}
		filled = append(filled, value...)
	}
	r.spare = filled
	return filled
}

// apply takes the next mutation and, for a put, its staged row.
func (r *reducer) apply(m *mutation, row stagedAt) error {
	order, isStale := r.fillOrder(m), false
	if r.isOrdered && !m.explicit {
		rank, fault := r.ordering.compare(order, r.order)
		if isStale = rank < 0; fault != nil {
			fault.Ordinal = m.ordinal
			return fault
		}
	}
	if r.images.note(m, !isStale && r.base != noRow); m.action == before {
		return nil
	} else if isStale {
		if r.stale++; m.action == put {
			row.discard()
		}
		return nil
	}
	r.order, r.isOrdered, r.ordinal = append(r.order[:0], order...), true, m.ordinal
	switch {
	case m.action == put:
		r.replace(stagedRow)
		r.staged, r.digest = row, m.digest
	case m.action != patch && r.base == noRow:
		r.applied = 0 // an earlier delete has not lost to this one
	case m.action == remove:
		r.replace(noRow)
	case r.base == noRow:
		r.replace(nullRow)
		fallthrough
	default:
		r.patch(m.cells)
	}
	if !m.explicit {
		r.applied++
	}
	return nil
}

func (r *reducer) replace(b base) {
	if r.base == stagedRow {
		r.staged.discard()
	}
	r.base, r.patched, r.stale, r.applied = b, false, r.stale+r.applied, 0
}

func (r *reducer) patch(cells []byte) {
	if r.patched {
		r.cells, r.joined = r.format.JoinPatches(r.joined[:0], r.cells, cells), r.cells
	} else {
		r.cells = append(r.cells[:0], cells...)
	}
	r.patched = true
}

// hasOrder reports whether any precombine value is not null. Only then can a tombstone beat a row that arrives late.
func hasOrder(order []byte) bool { return bytes.Count(order, []byte{scalar.KeyNull}) < len(order) }

// ordering compares the precombine values of two rows. It has the precombine columns, or is nil if they all compare bytewise.
type ordering []schema.Field

func (o *Options) newOrdering() ordering {
	columns := o.fieldsAt(o.Precombine)
	if !slices.ContainsFunc(columns, func(f schema.Field) bool { return isUndeclaredString(&f) }) {
		return nil
	}
	return columns
}

// Ranking returns a function that compares the encoded precombine values of two rows, as a write does. It returns 0 for
// values whose order is in doubt.
func (o *Options) Ranking() func(a, b []byte) int {
	ordering := o.newOrdering()
	return func(a, b []byte) int {
		rank, _ := ordering.compare(a, b)
		return rank
	}
}

func isUndeclaredString(f *schema.Field) bool { return f.Type.Kind == schema.String && !f.Declared }

// compare compares a new row's precombine values with the values that its key has so far.
func (o ordering) compare(given, held []byte) (int, *RowError) {
	for i := 0; i < len(o) && len(held) > 0; i++ {
		var a, b []byte
		if i == len(o)-1 { // which saves looking for the end
			a, b, given, held = given, held, nil, nil
		} else {
			a, given = scalar.CutKey(given)
			b, held = scalar.CutKey(held)
		}
		column, order := &o[i], bytes.Compare(a, b)
		if order != 0 && isUndeclaredString(column) && a[0] != scalar.KeyNull && b[0] != scalar.KeyNull {
			a, b = scalar.KeyText(a), scalar.KeyText(b)
			// An older release did not record whether a string column was declared. Such a column still compares as text, and a
			// write fails where that order is surely wrong.
			switch spelled, isCertain := spelling.Compare(a, b); {
			case column.Inferred && isCertain:
				order = spelled
			case column.Inferred, isCertain && spelled == -order:
				return 0, &RowError{Column: column.Name, Err: &AmbiguousOrderError{column.Name, string(a), string(b), !column.Inferred}}
			}
		}
		if order != 0 {
			return order, nil
		}
	}
	return bytes.Compare(given, held), nil
}

// AmbiguousOrderError means that either of two rows with one key may be the newer.
type AmbiguousOrderError struct {
	Column, Given, Held string
	// WasText means that an older release made the column, and compared it as text.
	WasText bool
}

func (e *AmbiguousOrderError) Error() string { return e.Explain("alter --type '%s=%s'") }

// Explain returns the message. flag is the format of the flag that gives a column a type.
func (e *AmbiguousOrderError) Explain(flag string) string {
	name, wayOut := evolve.Path{e.Column}.String(), "write the values in one form that shows their order, such as 2026-04-03T10:00:00Z or v1.10"
	cause := ""
	if e.WasText {
		cause, wayOut = ", as the table has compared this column as text, which gives the other order", "write the values in a form that sorts as text"
	}
	var guess scalar.Inferrer
	guess.AddOrString([]byte(e.Given))
	if guess.AddOrString([]byte(e.Held)); guess.Type().Kind != schema.String {
		wayOut += ", or give their type, as with " + fmt.Sprintf(flag, name, guess.Type())
	}
	return fmt.Sprintf("the value %.80q may be newer or older than %.80q, which another row with its key has%s; %s; to compare them as text, use %s",
		e.Given, e.Held, cause, wayOut, fmt.Sprintf(flag, name, schema.String))
}
