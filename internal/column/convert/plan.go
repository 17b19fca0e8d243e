// Package convert fits typed input columns to a table's schema.
//
// Columns match by name in any letter case. Whatever can be told from the two
// schemas is refused when the plan is made; the rest is checked value by value.
// A value is converted only when nothing is lost.
//
// The same rules show a stored file in a later schema of its table. There, fields
// match by id, and values go through the table's History.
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

// Options adjusts a plan. Columns are positions in the table's schema.
type Options struct {
	// Defaults holds the value of columns that the input may lack, or nil for null.
	Defaults map[int][]byte
	// Declared marks columns whose type the user asked for, which may then go to and from text.
	Declared map[int]bool
	// LooseNumbers lets a string like 007 become a number in such a column.
	LooseNumbers bool
	// Assigned means that a statement gave each value its column, so that any conversion without loss is meant.
	Assigned bool
	// Ignored names input columns to leave out.
	Ignored []string
	Needed  Needed
	// AsksForTypes makes a value for an untyped field a *FirstValueError, as Assigned does. Otherwise the field takes it as text.
	AsksForTypes bool
	// IsAllNull reports whether a field of the input has no values, so that it fits any type. It may be nil.
	IsAllNull func(*batch.Node) bool
}

// Plan has one rule for each leaf of the table.
type Plan []Rule

// NewPlan works out how to turn rows of the input into rows of the table.
// Its error is a *schema.MismatchError.
func NewPlan(input, table *batch.Layout, options Options) (Plan, error) {
	p := planner{input: input, table: table, options: options, plan: make(Plan, len(table.Leaves))}
	columns := slices.DeleteFunc(slices.Clone(input.Columns), func(n batch.Node) bool {
		return slices.Contains(options.Ignored, n.Field.Name)
	})
	if err := p.members(columns, table.Columns, route{anchor: -1}); err != nil {
		return nil, Mismatch(err, table.Schema, input.Schema)
	}
	return p.plan, nil
}

// UnknownColumn is the reason to refuse an input column that the table lacks.
type UnknownColumn string

// UnknownColumnAdvice ends the text of an UnknownColumn.
const UnknownColumnAdvice = "add it with --merge-schema, or remove or rename it in the input"

func (name UnknownColumn) Error() string {
	return fmt.Sprintf("the table has no column %q; %s", string(name), UnknownColumnAdvice)
}

// Mismatch returns the error for an input whose columns do not fit, for some reason.
func Mismatch(reason error, table, input schema.Schema) error {
	unknown, _ := errors.AsType[UnknownColumn](reason)
	return &schema.MismatchError{Reason: reason.Error(), Unknown: string(unknown), Table: table, Input: input}
}

// MissingColumn is the reason to refuse an input that lacks a required column.
func MissingColumn(name string) error {
	return fmt.Errorf("column %q is \"not null\" but the input lacks it; add it to the input", name)
}

type planner struct {
	input, table *batch.Layout
	options      Options
	plan         Plan

	stored  bool // the input is a file of the table
	history History
	format  ExternalRules
}

// route is the way from the top of both schemas down to a pair of fields.
type route struct {
	path   []string
	levels []level // for each input definition level that ends above the fields
	def    uint8   // the table's definition level so far
	rep    uint8
	anchor int  // an input leaf that knows the shape down to here; -1 at the top
	inKey  bool // of a map
}

// level says what an input definition level becomes.
type level struct {
	def      uint8
	violates string           // the "not null" field that this level would make null
	first    *FirstValueError // set if this level is that of a value for an untyped field
}

func (r route) name(last string) string {
	return strings.Join(append(slices.Clip(r.path), last), ".")
}

func (r route) with(l level) route {
	r.levels = append(slices.Clip(r.levels), l)
	return r
}

// match returns, for each field of the table, that of the input, or nil.
func (p *planner) match(from, to []batch.Node, at route) ([]*batch.Node, error) {
	if p.stored {
		return matchIDs(from, to), nil
	}
	known := schema.Schema{Fields: make([]schema.Field, len(to))}
	for i := range to {
		known.Fields[i] = to[i].Field
	}
	sources, index := make([]*batch.Node, len(to)), sync.OnceValue(known.Index)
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
func (p *planner) members(from, to []batch.Node, at route) error {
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
			p.plan[to[i].First] = Rule{Source: -1, target: &p.table.Leaves[to[i].First], constant: value}
		case p.format.Defaults[to[i].Field.ID].IsSet:
			value, at := p.format.Defaults[to[i].Field.ID], at
			if to[i].Field.Type.Kind.IsNested() { // any leaf tells where the rows start
				at.anchor = max(at.anchor, 0)
			}
			if err := p.fill(&to[i], &value, at, at.def); err != nil {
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

// nulls makes every leaf under a field null, in the shape of the anchor.
func (p *planner) nulls(to *batch.Node, at route) {
	for i := to.First; i < to.End; i++ {
		p.plan[i] = Rule{Source: at.anchor, target: &p.table.Leaves[i], levels: at.levels, shapeOnly: true, maxRep: at.rep}
	}
}

func (p *planner) field(from, to *batch.Node, at route) error {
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
	if p.awaitsValue(to) {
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
	source, target := &p.input.Leaves[from.First], &p.table.Leaves[to.First]
	rule := Rule{Source: from.First, target: target, levels: at.with(level{def: at.def}).levels, from: &source.Field.Type}
	if !p.stored && fromKind == schema.JSON { // only a table's own values are known to be valid and compact
		rule.from = &schema.Type{Kind: schema.String}
	}
	var possible bool
	switch coercion := p.format.coercion(from.First, &target.Field.Type); {
	case coercion != nil:
		rule.via, rule.cast, rule.coercion, possible = []*schema.Type{rule.from}, coercion.Cast, coercion.Name, true
	case p.stored:
		rule.via = p.history.route(rule.from, &target.Field)
		keeps := keepsCodes
		if at.inKey {
			keeps = keepsDistinct
		} else if last := len(p.history) - 1; last >= 0 && p.history[last].IsPending {
			keeps = keepsIDs
		}
		rule.cast, possible = castThrough(rule.via, keeps)
	case p.options.Assigned && at.inKey:
		rule.cast, possible = castThrough([]*schema.Type{rule.from, &target.Field.Type}, keepsDistinct)
	case p.options.Assigned:
		rule.cast, possible = alteringCast(rule.from, &target.Field.Type)
		rule.cast = rule.cast.checkingNumerals(rule.from, &target.Field.Type, keepsIDs, " (if the number is meant, CAST it)")
	default:
		rule.cast, possible = CastFor(rule.from, &target.Field.Type, p.options.Declared[target.Column] || target.Field.Untyped)
		if !p.options.LooseNumbers {
			rule.cast = rule.cast.checkingNumerals(rule.from, &target.Field.Type, keepsIDs, " (if the number is meant, give --numbers loose)")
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
