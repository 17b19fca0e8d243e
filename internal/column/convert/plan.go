// Package convert fits typed columns to a table's schema. It converts a value only when nothing is lost.
//
// An input's columns match the table's by name, in any letter case. A mismatch that shows in the two schemas is refused when
// the Plan is made, and the rest is checked value by value. The same rules read a stored file under a later schema of its
// table. There, fields match by id, and values go through the table's History.
package convert

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/schema"
)

// Options adjusts the plan for an input. Map keys are positions of columns in the table's schema.
type Options struct {
	// Defaults holds the values of columns that the input may lack. A nil value means null.
	Defaults map[int][]byte
	// Declared marks the columns whose types the user declared. Their values may be converted to and from text.
	Declared map[int]bool
	// LooseNumbers lets a string such as 007 become a number.
	LooseNumbers bool
	// Assigned means that a SQL statement assigned each value to its column, so any lossless conversion is allowed.
	Assigned bool
	// ByID matches fields by their ids, and leaves out those of the input that the table lacks.
	ByID bool
	// Ignored names input columns to leave out.
	Ignored []string
	Needed  Needed
	// AsksForTypes makes a value for an untyped field fail with a *FirstValueError. Assigned does so too. With neither, the field
	// takes the value as text.
	AsksForTypes bool
	// IsAllNull reports whether a field of the input has no values, so that it fits any type. It may be nil.
	IsAllNull func(*batch.Node) bool
}

// Plan converts rows to a table's schema. It has one rule for each leaf of the table.
type Plan []Rule

// NewPlan plans how to turn rows of the input into rows of the table. Its error is a *schema.MismatchError.
func NewPlan(input, table *batch.Layout, options Options) (Plan, error) {
	p := planner{input: input, table: table, options: options, plan: make(Plan, len(table.Leaves))}
	columns := slices.DeleteFunc(slices.Clone(input.Columns), func(n batch.Node) bool {
		return slices.Contains(options.Ignored, n.Field.Name)
	})
	if err := p.members(columns, table.Columns, descent{anchor: -1}); err != nil {
		return nil, Mismatch(err, table.Schema, input.Schema)
	}
	return p.plan, nil
}

// UnknownColumn is the error for an input column that the table lacks. It holds the column's dotted path.
type UnknownColumn string

// UnknownColumnAdvice ends the message of an UnknownColumn.
const UnknownColumnAdvice = "add it with --merge-schema, or remove or rename it in the input"

func (name UnknownColumn) Error() string {
	return fmt.Sprintf("the table has no column %q; %s", string(name), UnknownColumnAdvice)
}

// Mismatch returns a *schema.MismatchError that gives the reason and both schemas.
func Mismatch(reason error, table, input schema.Schema) error {
	unknown, _ := errors.AsType[UnknownColumn](reason)
	return &schema.MismatchError{Reason: reason.Error(), Unknown: string(unknown), Table: table, Input: input}
}

// MissingColumn returns the error for an input that lacks a "not null" column.
func MissingColumn(name string) error {
	return fmt.Errorf("column %q is \"not null\" but the input lacks it; add it to the input", name)
}

type planner struct {
	input, table *batch.Layout
	options      Options
	plan         Plan

	stored   bool // the input is a file of the table
	history  History
	external ExternalRules
}

// descent is the planner's state on its way from the top of both schemas down to a pair of fields.
type descent struct {
	path   []string
	levels []level // one for each input definition level that stops above the fields
	def    uint8   // the table's definition level so far
	rep    uint8
	anchor int  // an input leaf whose levels give the nesting down to here; -1 at the top
	inKey  bool // the fields are part of a map's key
}

// level maps one definition level of the input to a level of the table.
type level struct {
	def      uint8
	violates string           // the "not null" field that this level would make null
	first    *FirstValueError // set if the level means a value for an untyped field
}

func (d descent) name(last string) string {
	return strings.Join(append(slices.Clip(d.path), last), ".")
}

func (d descent) with(l level) descent {
	d.levels = append(slices.Clip(d.levels), l)
	return d
}

// match returns, for each field of the table, the matching field of the input, or nil. A stored file matches by id.
func (p *planner) match(from, to []batch.Node, at descent) ([]*batch.Node, error) {
	sources := make([]*batch.Node, len(to))
	if p.stored || p.options.ByID {
		byID := make(map[int32]*batch.Node, len(from))
		for i := range from {
			byID[from[i].Field.ID] = &from[i]
		}
		for i := range to {
			sources[i] = byID[to[i].Field.ID]
		}
		return sources, nil
	}
	known := schema.Schema{Fields: make([]schema.Field, len(to))}
	for i := range to {
		known.Fields[i] = to[i].Field
	}
	index := sync.OnceValue(known.Index)
	for i := range from {
		name, match := from[i].Field.Name, i
		if i >= len(to) || to[i].Field.Name != name {
			match = index().Find(name)
		}
		if match < 0 {
			return nil, UnknownColumn(at.name(name))
		}
		sources[match] = &from[i]
	}
	return sources, nil
}

// members plans the fields of two structs, or the columns of both schemas.
func (p *planner) members(from, to []batch.Node, at descent) error {
	sources, err := p.match(from, to, at)
	if err != nil {
		return err
	}
	for i := range to {
		switch value, hasDefault := p.options.Defaults[i]; {
		case sources[i] != nil:
			if err := p.field(sources[i], &to[i], at); err != nil {
				return err
			}
		case value != nil && at.anchor < 0:
			p.plan[to[i].First] = Rule{Source: -1, leaf: &p.table.Leaves[to[i].First], Constant: value}
		case p.external.Defaults[to[i].Field.ID].IsSet:
			value, at := p.external.Defaults[to[i].Field.ID], at
			if to[i].Field.Type.Kind.IsNested() { // any leaf tells where the rows start
				at.anchor = max(at.anchor, 0)
			}
			if err := p.fillDefault(&to[i], &value, at, at.def); err != nil {
				return err
			}
		case to[i].Field.Required && p.stored:
			return &RowError{1, at.name(to[i].Field.Name), ErrNull}
		case to[i].Field.Required:
			return MissingColumn(at.name(to[i].Field.Name))
		case p.options.Needed != nil && p.options.Needed(&to[i].Field) && (!hasDefault || at.anchor >= 0):
			return OmittedColumn(at.name(to[i].Field.Name))
		default:
			p.nulls(&to[i], at.with(level{def: at.def}))
		}
	}
	return nil
}

// nulls makes every leaf under a field null. The anchor leaf supplies the nesting.
func (p *planner) nulls(to *batch.Node, at descent) {
	for i := to.First; i < to.End; i++ {
		p.plan[i] = Rule{Source: at.anchor, leaf: &p.table.Leaves[i], levels: at.levels, ShapeOnly: true, maxRep: at.rep}
	}
}

// field plans the leaves under one field of the table, given the matching field of the input.
func (p *planner) field(from, to *batch.Node, at descent) error {
	name, fromKind := at.name(to.Field.Name), from.Field.Type.Kind
	null := level{def: at.def}
	if to.Field.Required {
		null.violates = name
	}
	at.anchor = from.First
	if p.fitsAsNull(from, to) {
		p.nulls(to, at.with(null))
		return nil
	}
	if !from.Field.Required {
		at = at.with(null)
	}
	if to.Field.Untyped && (p.options.AsksForTypes || p.options.Assigned) { // it must get a type before it takes a value
		p.nulls(to, at.with(level{first: &FirstValueError{to.Field, from.Field.Type}}))
		return nil
	}
	at.path, at.def, at.rep = append(slices.Clip(at.path), to.Field.Name), to.Def, to.Rep

	switch {
	case fromKind != to.Field.Type.Kind && (fromKind.IsNested() || to.Field.Type.Kind.IsNested()):
		return wrongType(name, from, to)
	case fromKind == schema.Struct:
		return p.members(from.Children, to.Children, at)
	case fromKind.IsNested():
		at = at.with(level{def: at.def}) // an empty list or map
		at.def++
		for i := range to.Children {
			member := at
			member.inKey = at.inKey || fromKind == schema.Map && i == 0
			if err := p.field(&from.Children[i], &to.Children[i], member); err != nil {
				return err
			}
		}
		return nil
	}
	leaf := &p.table.Leaves[to.First]
	rule := Rule{Source: from.First, leaf: leaf, levels: at.with(level{def: at.def}).levels, from: &p.input.Leaves[from.First].Field.Type}
	if !p.stored && fromKind == schema.JSON { // only a table's own values are known to be valid and compact
		rule.from = &schema.Type{Kind: schema.String}
	}
	var possible bool
	var coercion *Coercion
	if p.external.Coercion != nil {
		coercion = p.external.Coercion(from.First, &leaf.Field.Type)
	}
	switch {
	case coercion != nil:
		rule.via, rule.cast, rule.coercion, possible = []*schema.Type{rule.from}, coercion.Cast, coercion.Name, true
	case p.stored:
		rule.via = p.history.typeChain(rule.from, &leaf.Field)
		keeps := keepsCodes
		if at.inKey {
			keeps = keepsDistinct
		} else if last := len(p.history) - 1; last >= 0 && p.history[last].IsPending {
			keeps = keepsIDs
		}
		rule.cast, possible = castThrough(rule.via, keeps)
		rule.NullsFailedCasts = slices.ContainsFunc(p.history, func(c Conversion) bool { return slices.Contains(c.NullsMisfits, leaf.Field.ID) })
	case p.options.Assigned && at.inKey:
		rule.cast, possible = castThrough([]*schema.Type{rule.from, &leaf.Field.Type}, keepsDistinct)
	case p.options.Assigned:
		rule.cast, possible = alteringCast(rule.from, &leaf.Field.Type)
		rule.cast = rule.cast.checkingNumerals(rule.from, &leaf.Field.Type, keepsIDs, " (if the number is meant, CAST it)")
	default:
		rule.cast, possible = CastFor(rule.from, &leaf.Field.Type, p.options.Declared[leaf.Column] || leaf.Field.Untyped)
		if !p.options.LooseNumbers {
			rule.cast = rule.cast.checkingNumerals(rule.from, &leaf.Field.Type, keepsIDs, " (if the number is meant, give --numbers loose)")
		}
	}
	if !possible {
		return wrongType(name, from, to)
	}
	p.plan[to.First] = rule
	return nil
}

func wrongType(name string, from, to *batch.Node) error {
	return fmt.Errorf("column %q is %s in the input but %s in the table; convert it in the input", name, from.Field.Type, to.Field.Type)
}

// ExtractField changes the plan to fill a scalar column of the table from the field at path inside the input's structs. It does
// nothing if the input lacks that field.
func (plan Plan) ExtractField(input, table *batch.Layout, column int, path []string) error {
	p := planner{input: input, table: table, plan: plan, options: Options{Declared: map[int]bool{column: true}}}
	at, members := descent{}, input.Columns
	for depth, name := range path {
		i := slices.IndexFunc(members, func(n batch.Node) bool { return strings.EqualFold(n.Field.Name, name) })
		switch {
		case i < 0:
			return nil
		case depth == len(path)-1:
			return p.field(&members[i], &table.Columns[column], at)
		case members[i].Field.Type.Kind != schema.Struct:
			return nil
		case !members[i].Field.Required:
			at = at.with(level{})
		}
		members = members[i].Children
	}
	return nil
}

// Needed reports whether an input must have a nullable field of the table. A nil Needed requires no such field.
type Needed func(*schema.Field) bool

// OmittedColumn is the error for an input that lacks a Needed field. It holds the field's dotted path.
type OmittedColumn string

func (name OmittedColumn) Error() string {
	return fmt.Sprintf("the input lacks the column %q, so the overwrite would set it to null; add it, or if that is meant, say so with --allow-missing", string(name))
}

// FirstOmitted returns the dotted path of the first field of a table that a statement's values lack, or "". The values must
// otherwise fit the table.
func FirstOmitted(values, table *batch.Layout) string {
	options := Options{Assigned: true, Needed: func(*schema.Field) bool { return true }}
	p := planner{input: values, table: table, options: options, plan: make(Plan, len(table.Leaves))}
	omitted, _ := errors.AsType[OmittedColumn](p.members(values.Columns, table.Columns, descent{anchor: -1}))
	return string(omitted)
}
