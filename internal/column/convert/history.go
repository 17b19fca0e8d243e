package convert

import (
	"bytes"
	"errors"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/schema"
)

// Conversion records the changes of type that one version made, other than widenings. From and To list the changed scalar
// fields, of any depth, in pairs and in the order of the changes.
type Conversion struct {
	Version int64         `json:"version"`
	From    schema.Schema `json:"from"`
	To      schema.Schema `json:"to"`
	// IsPending marks a conversion that is not yet committed. Only a pending conversion refuses a number that looks like a rounded
	// id, because a committed one may already have accepted such a number.
	IsPending bool `json:"-"`
	// NullsMisfits lists the ids of nullable fields in which a value that does not fit becomes null. Only a merge sets it.
	NullsMisfits []int32 `json:"-"`
}

// History lists a table's conversions, oldest first. A stored value must go through every conversion that came after it was
// written: "1.50" that became a number and then a string again is "1.5".
type History []Conversion

// After returns the conversions that came after a version.
func (h History) After(version int64) History {
	for len(h) > 0 && h[0].Version <= version {
		h = h[1:]
	}
	return h
}

// Types returns a pair of types for each conversion of a field: the type before it, and the type after it.
func (h History) Types(id int32) (types []*schema.Type) {
	for _, c := range h {
		for i := range c.From.Fields {
			if c.From.Fields[i].ID == id {
				types = append(types, &c.From.Fields[i].Type, &c.To.Fields[i].Type)
			}
		}
	}
	return types
}

// Cast returns the cast of a field's values from the type that it had before the history, or nil if their bytes stay the same.
// Unlike a Plan, the cast accepts "007" as 7, so that a tombstone still matches its key.
func (h History) Cast(from *schema.Type, to *schema.Field) (c Cast, possible bool) {
	return castThrough(h.typeChain(from, to), keepsValue)
}

// typeChain returns the types that a field's values go through, starting with from.
func (h History) typeChain(from *schema.Type, to *schema.Field) []*schema.Type {
	between := h.Types(to.ID)
	if isExact(from.Kind) && !slices.ContainsFunc(between, func(t *schema.Type) bool { return !isExact(t.Kind) }) && isExact(to.Type.Kind) {
		between = nil // casts between exact types change no value, and an old value need not fit the types in between
	}
	return slices.Concat([]*schema.Type{from}, between, []*schema.Type{&to.Type})
}

// CanConvert reports whether a column of one scalar type can be altered to another, provided that its values fit.
func CanConvert(from, to *schema.Type) bool {
	_, possible := alteringCast(from, to)
	return possible
}

// strictness says how much of a value's spelling a cast must preserve. Each level includes those before it.
type strictness int

const (
	keepsValue    strictness = iota
	keepsCodes               // refuses to drop a leading zero or plus
	keepsIDs                 // refuses a rounded id, such as 1.23457E+14
	keepsDistinct            // never gives two values the same result
)

// castThrough chains the casts from each type to the next.
func castThrough(types []*schema.Type, keeps strictness) (all Cast, possible bool) {
	for i, to := range types[1:] {
		from := types[i]
		if KeepsBytes(from, to) {
			continue
		}
		step, possible := alteringCast(from, to)
		if !possible {
			return nil, false
		}
		if keeps >= keepsCodes {
			step = step.checkingNumerals(from, to, keeps, "")
		}
		if back, _ := alteringCast(to, from); keeps == keepsDistinct && step != nil && back != nil && !Widens(from, to) {
			step = step.reversibleBy(back)
		}
		all = all.then(step)
	}
	return all, true
}

func (c Cast) then(next Cast) Cast {
	switch {
	case c == nil:
		return next
	case next == nil:
		return c
	}
	return func(dst, value []byte) ([]byte, error) {
		between, err := c(nil, value)
		if err != nil {
			return dst, err
		}
		return next(dst, between)
	}
}

var errMapKey = errors.New("it is in a map's key and would be spelled another way, so two keys could become equal")

// reversibleBy makes a cast refuse any value that back does not restore exactly.
func (c Cast) reversibleBy(back Cast) Cast {
	return func(dst, value []byte) ([]byte, error) {
		start := len(dst)
		dst, err := c(dst, value)
		if err != nil {
			return dst, err
		}
		if again, err := back(nil, dst[start:]); err != nil || !bytes.Equal(again, value) {
			return dst, errMapKey
		}
		return dst, nil
	}
}

// NewPlan plans how to read a file that was stored before the history, under a later schema of its table. Fields match by id. A
// field that the file lacks is null, and a field that the table lacks is left out. If the file lacks a "not null" column, the
// error is a *RowError. defaults has the meaning of Options.Defaults.
func (h History) NewPlan(file, table *batch.Layout, defaults map[int][]byte) (Plan, error) {
	p := planner{input: file, table: table, options: Options{Defaults: defaults}, plan: make(Plan, len(table.Leaves)), stored: true, history: h}
	return p.plan, p.members(file.Columns, table.Columns, descent{anchor: -1})
}
