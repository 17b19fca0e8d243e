package convert

import (
	"fmt"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/schema"
)

// Coercion is the way in which an external table format converts a stored value to its column's type. It may lose digits.
type Coercion struct {
	// Name is part of cache keys, so it must change whenever the results of Cast change.
	Name string
	// Cast is nil if the stored bytes are already right, and only the file's type annotation is wrong.
	Cast Cast
}

// Default is the value of a field in files that lack the field. The zero Default is null.
type Default struct {
	IsSet   bool
	Value   []byte    // set for a scalar
	Members []Default // set for a struct; the default of a list or map is always empty
	// Fault, if set, says why the field's default cannot be shown.
	Fault string
}

// ExternalRules describes how an external table format reads its older files under a later schema.
type ExternalRules struct {
	// Coercion is called for each leaf that is read from the file. If it returns nil, the usual lossless cast applies.
	Coercion func(leaf int, shown *schema.Type) *Coercion
	// Defaults is keyed by field id.
	Defaults map[int32]Default
}

// NewPlan is like History.NewPlan, for a file of an external table.
func (e ExternalRules) NewPlan(file, table *batch.Layout, constants map[int][]byte) (Plan, error) {
	p := planner{input: file, table: table, options: Options{Defaults: constants}, plan: make(Plan, len(table.Leaves)), stored: true, external: e}
	return p.plan, p.members(file.Columns, table.Columns, descent{anchor: -1})
}

// fillDefault gives a field its default wherever its parent is not null. def is the definition level of the parent.
func (p *planner) fillDefault(to *batch.Node, value *Default, at descent, def uint8) error {
	switch kind := to.Field.Type.Kind; {
	case value.Fault != "":
		return fmt.Errorf("it lacks the column %q, whose default %s", at.name(to.Field.Name), value.Fault)
	case !value.IsSet:
		p.nulls(to, at.with(level{def: def}))
	case kind == schema.Struct:
		for i := range to.Children {
			if err := p.fillDefault(&to.Children[i], &value.Members[i], at, to.Def); err != nil {
				return err
			}
		}
	default:
		if p.nulls(to, at.with(level{def: to.Def})); !kind.IsNested() {
			p.plan[to.First].Constant = append([]byte{}, value.Value...)
		}
	}
	return nil
}
