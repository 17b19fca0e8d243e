package convert

import (
	"bytes"
	"errors"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/schema"
)

// Conversion is the changes of type that one version made, other than widening.
// From and To list scalar fields of any depth, in pairs and in the order of the changes.
type Conversion struct {
	Version int64         `json:"version"`
	From    schema.Schema `json:"from"`
	To      schema.Schema `json:"to"`
	// IsPending marks one that is not yet committed. Only such a one refuses a rounded id, since a table may have stored one.
	IsPending bool `json:"-"`
}

// History is a table's conversions, oldest first. A value must go through each one that
// followed it: "007" that became a number and then a string again is "7".
type History []Conversion

// After returns the conversions that came after a version.
func (h History) After(version int64) History {
	for len(h) > 0 && h[0].Version <= version {
		h = h[1:]
	}
	return h
}

// Types returns each type that a field had just before, and then just after, a conversion.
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

// Cast returns the cast of a field's values, from a type that it had before the history. It is nil if their bytes stay.
// Unlike a Plan, it takes "007" for 7, so that a delete marker holds against the same key.
func (h History) Cast(from *schema.Type, to *schema.Field) (c Cast, possible bool) {
	return castThrough(h.route(from, to), keepsValue)
}

func (h History) route(from *schema.Type, to *schema.Field) []*schema.Type {
	between := h.Types(to.ID)
	if isExact(from.Kind) && !slices.ContainsFunc(between, func(t *schema.Type) bool { return !isExact(t.Kind) }) && isExact(to.Type.Kind) {
		between = nil // they change no value, and an old one need not fit them
	}
	return slices.Concat([]*schema.Type{from}, between, []*schema.Type{&to.Type})
}

// CanConvert reports whether values of one scalar type can become values of another, if they fit.
func CanConvert(from, to *schema.Type) bool {
	_, possible := alteringCast(from, to)
	return possible
}

// care is how much of a value's spelling a cast must keep.
type care int

const (
	keepsValue    care = iota
	keepsCodes         // a leading zero or plus
	keepsIDs           // and the digits that 1.23457E+14 lacks
	keepsDistinct      // no two values give the same result
)

// castThrough joins the casts from each type to the next.
func castThrough(types []*schema.Type, keeps care) (all Cast, possible bool) {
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

// NewPlan works out how to show the rows of a file that was stored before the history, in a later
// schema of its table. Fields match by id: one that the file lacks is null, and one that the
// table lacks is left out. If the file lacks a "not null" column, the error is a *RowError.
// defaults is as in Options.
func (h History) NewPlan(file, table *batch.Layout, defaults map[int][]byte) (Plan, error) {
	p := planner{input: file, table: table, options: Options{Defaults: defaults}, plan: make(Plan, len(table.Leaves)), stored: true, history: h}
	return p.plan, p.members(file.Columns, table.Columns, route{anchor: -1})
}

// matchIDs returns, for each field of a table, the field of a stored file that has its id, or nil.
func matchIDs(from, to []batch.Node) []*batch.Node {
	byID := make(map[int32]*batch.Node, len(from))
	for i := range from {
		byID[from[i].Field.ID] = &from[i]
	}
	sources := make([]*batch.Node, len(to))
	for i := range to {
		sources[i] = byID[to[i].Field.ID]
	}
	return sources
}
