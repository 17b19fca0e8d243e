package convert

import (
	"fmt"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/schema"
)

// Coercion is another table format's way from a stored value to its column's type. It may lose digits.
type Coercion struct {
	// Name goes into cache keys, so it must change whenever the results of Cast do.
	Name string
	// Cast is nil if the stored bytes are already right, and only their label is wrong.
	Cast Cast
}

// Default is what a field shows in a file that lacks it. Its zero value is null.
type Default struct {
	IsSet   bool
	Value   []byte    // of a scalar
	Members []Default // of a struct. A list or a map is empty
	// Fault, if set, says why the field's default cannot be shown.
	Fault string
}

// ExternalRules is the rules by which a table of another format shows its files in a later schema.
type ExternalRules struct {
	// Coercion is asked about each scalar leaf of the file that is shown. It returns nil to leave it to the usual lossless cast.
	Coercion func(leaf int, shown *schema.Type) *Coercion
	// Defaults go by field id.
	Defaults map[int32]Default
}

// NewPlan is History.NewPlan for a file of the format.
func (f ExternalRules) NewPlan(file, table *batch.Layout, constants map[int][]byte) (Plan, error) {
	p := planner{input: file, table: table, options: Options{Defaults: constants}, plan: make(Plan, len(table.Leaves)), stored: true, format: f}
	return p.plan, p.members(file.Columns, table.Columns, route{anchor: -1})
}

func (f *ExternalRules) coercion(leaf int, shown *schema.Type) *Coercion {
	if f.Coercion == nil {
		return nil
	}
	return f.Coercion(leaf, shown)
}

// fill gives a field its default wherever its parent is not null. def is the definition level of the parent.
func (p *planner) fill(to *batch.Node, value *Default, at route, def uint8) error {
	switch kind := to.Field.Type.Kind; {
	case value.Fault != "":
		return fmt.Errorf("it lacks the column %q, whose default %s", at.name(to.Field.Name), value.Fault)
	case !value.IsSet:
		p.nulls(to, at.with(level{def: def}))
	case kind == schema.Struct:
		for i := range to.Children {
			if err := p.fill(&to.Children[i], &value.Members[i], at, to.Def); err != nil {
				return err
			}
		}
	default:
		if p.nulls(to, at.with(level{def: to.Def})); !kind.IsNested() {
			p.plan[to.First].constant = append([]byte{}, value.Value...)
		}
	}
	return nil
}
