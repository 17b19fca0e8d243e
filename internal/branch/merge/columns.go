package merge

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"lakefs-mount/internal/branch/merge/threeway"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// side is an index into the three versions of something.
type side int

const (
	baseSide side = iota
	sourceSide
	targetSide
)

func (s side) String() string { return [...]string{"base", "source", "target"}[s] }

// other returns the target for the source, and the source for the target.
func (s side) other() side { return sourceSide + targetSide - s }

// winner returns the side whose state a conflict ends with. Without a preference, the target stays as it is.
func winner(prefer threeway.Preference) side {
	if prefer == threeway.Source {
		return sourceSide
	}
	return targetSide
}

// threeWay returns the value of the side that has changed. ok is false if both have, to different values.
func threeWay[T comparable](base, source, target T) (merged T, ok bool) {
	if source == target || source == base {
		return target, true
	}
	return source, target == base
}

// field is one field of the merged schema, at any depth.
type field struct {
	schema.Field                  // its Type has no Fields
	on           [3]*schema.Field // what it is on each side, or nil
	members      []*field
	parent       *field // nil for a column
	isMapKey     bool
	// revived means that a restore has brought the field back. The files of a side that lacks it may still hold its old values.
	revived bool
}

func (f *field) path() evolve.Path {
	if f == nil {
		return nil
	}
	return append(f.parent.path(), f.Name)
}

// typedOn returns the field as a side has it, or nil if the side can only have nulls in it.
func (f *field) typedOn(s side) *schema.Field {
	if f.on[s] == nil || f.on[s].Untyped {
		return nil
	}
	return f.on[s]
}

// columns is the three-way merge of a table's schemas. It does no I/O.
type columns struct {
	definitions [3]meta.Definition
	prefer      threeway.Preference

	fields  []*field
	dropped []*field // by one side, while the other still has them
	// twins pairs the ids of fields that are one field. It starts with the pairs that earlier merges have found.
	twins     [][2]int32
	conflicts []threeway.Conflict
	resolved  int64
}

func mergeColumns(base, source, target meta.Definition, prefer threeway.Preference) *columns {
	c := &columns{definitions: [3]meta.Definition{base, source, target}, prefer: prefer, twins: slices.Clone(target.Twins)}
	for _, pair := range slices.Concat(source.Twins, base.Twins) {
		c.addTwins(pair[0], pair[1])
	}
	c.fields = c.mergeStruct(nil, [3][]schema.Field{base.Schema.Fields, source.Schema.Fields, target.Schema.Fields})
	if len(c.conflicts) == 0 {
		merged := c.merged()
		if err := cmp.Or(merged.Validate(), write.CheckRoles(target, merged)); err != nil {
			c.conflicts = append(c.conflicts, threeway.Conflict{
				Kind: threeway.KindSchema, Reason: "the merged columns would not be valid: " + err.Error(),
				Base: jsonText(base.Schema.String()), Source: jsonText(source.Schema.String()), Target: jsonText(target.Schema.String()),
			})
		}
	}
	return c
}

func (c *columns) mergeStruct(parent *field, fields [3][]schema.Field) (merged []*field) {
	byName := map[string]*field{}
	for _, on := range c.align(fields) {
		f := &field{Field: *cmp.Or(on[targetSide], on[sourceSide]), on: on, parent: parent}
		// If a side's struct is untyped or absent, that side has not dropped the struct's fields.
		isDropped := func(s side) bool { return on[baseSide] != nil && on[s] == nil && len(fields[s]) > 0 }
		if isDropped(sourceSide) || isDropped(targetSide) {
			c.dropped = append(c.dropped, f)
			continue
		}
		c.mergeField(f)
		if namesake := byName[schema.Fold(f.Name)]; namesake != nil {
			clash := &field{Field: f.Field, parent: parent}
			for s := range clash.on {
				if at := (schema.Schema{Fields: fields[s]}).Find(f.Name); at >= 0 {
					clash.on[s] = &fields[s][at]
				}
			}
			c.conflict(clash, "the two sides gave this name to different columns; rename one of them")
		}
		merged, byName[schema.Fold(f.Name)] = append(merged, f), f
	}
	return merged
}

// dropper returns the side that has dropped a field of columns.dropped.
func (f *field) dropper() side {
	if f.on[sourceSide] == nil {
		return sourceSide
	}
	return targetSide
}

// isAltered reports whether the side that has kept a dropped field has renamed or retyped it.
func (f *field) isAltered() bool {
	was, is := f.on[baseSide], f.on[f.dropper().other()]
	return was.String() != is.String() || convert.HasUntyped(*was) != convert.HasUntyped(*is)
}

// droppedAndChanged can be resolved only for the side that dropped the field, whose rows have no values left for it.
func (c *columns) droppedAndChanged(f *field, change string) {
	if dropper := f.dropper(); string(c.prefer) == dropper.String() {
		c.resolved++
	} else {
		c.conflict(f, fmt.Sprintf("the %s dropped the column, and the %s %s; drop it there too, or give --prefer %[1]s", dropper, dropper.other(), change))
	}
}

func (c *columns) mergeField(f *field) {
	base, source, target := f.on[baseSide], f.on[sourceSide], f.on[targetSide]
	if base != nil && source != nil && target != nil {
		var ok bool
		if f.Name, ok = threeWay(base.Name, source.Name, target.Name); !ok && c.prefer == threeway.Neither {
			f.Name = base.Name
			c.conflict(f, "both sides renamed the column")
		} else if !ok {
			f.Name = f.on[winner(c.prefer)].Name
			c.resolved++
		}
		f.Required, _ = threeWay(base.Required, source.Required, target.Required)
	} else if source != nil && target != nil {
		f.Required = source.Required && target.Required
	}
	if !c.mergeType(f) {
		c.conflict(f, "the two sides gave the column different types; alter one to match the other")
		return
	}
	var members [3][]schema.Field
	for s, on := range f.on {
		if on != nil && on.Type.Kind == f.Type.Kind {
			members[s] = on.Type.Fields
		}
	}
	if f.Type.Fields = nil; f.Type.Kind == schema.Struct {
		f.members = c.mergeStruct(f, members)
		return
	}
	for i := range max(len(members[sourceSide]), len(members[targetSide])) {
		member := &field{parent: f, isMapKey: f.Type.Kind == schema.Map && i == 0}
		for s := range members {
			if members[s] != nil {
				member.on[s] = &members[s][i]
			}
		}
		member.Field = *cmp.Or(member.on[targetSide], member.on[sourceSide])
		c.mergeField(member)
		f.members = append(f.members, member)
	}
}

// mergeType sets the field's id and type, and the marks that go with a type. It reports whether the sides' types are compatible.
func (c *columns) mergeType(f *field) bool {
	base, source, target := f.typedOn(baseSide), f.typedOn(sourceSide), f.typedOn(targetSide)
	if source == nil || target == nil {
		if only := cmp.Or(source, target); only != nil {
			f.ID, f.Type, f.Untyped, f.Masked, f.Inferred, f.Declared = only.ID, only.Type, false, only.Masked, only.Inferred, only.Declared
		} else if f.on[sourceSide] != nil {
			c.addTwins(f.on[sourceSide].ID, f.ID)
		}
		return true
	}
	c.addTwins(source.ID, target.ID)
	widens := func(from, to *schema.Field) bool { return from == nil || convert.Widens(&from.Type, &to.Type) }
	switch a, b := source.Type, target.Type; {
	case a.Kind.IsNested() || b.Kind.IsNested():
		return a.Kind == b.Kind
	case a.String() == b.String(), base != nil && base.Type.String() == a.String():
	case base != nil && base.Type.String() == b.String():
		f.Type = a
	default:
		f.Type = convert.CommonType(b, a)
		// Two zones hold the same instants, but neither side asked for the other's.
		if !widens(base, source) || !widens(base, target) || !widens(source, &f.Field) || a.Zone != b.Zone {
			return false
		}
	}
	f.Masked = masks(source, f.Type) || masks(target, f.Type)
	isText := f.Type.Kind == schema.String
	f.Declared = isText && (source.Declared || target.Declared)
	f.Inferred = isText && !f.Declared && (source.Inferred || target.Inferred)
	return true
}

// masks reports whether a field has a mask that suits a type. A mask asks for the nullable dtype of one family of types.
func masks(f *schema.Field, t schema.Type) bool {
	from, to := f.Type.Kind, t.Kind
	return f.Masked && (from == to || from.IsInteger() && to.IsInteger() || from.IsFloat() && to.IsFloat() && to != schema.Float16)
}

func (c *columns) conflict(f *field, reason string) {
	var texts [3]json.RawMessage
	for s, on := range f.on {
		if on != nil {
			texts[s] = jsonText(on.String())
		}
	}
	c.conflicts = append(c.conflicts, threeway.Conflict{
		Kind: threeway.KindSchema, Column: f.path().String(), Reason: reason, Base: texts[baseSide], Source: texts[sourceSide], Target: texts[targetSide],
	})
}

func jsonText(text string) json.RawMessage {
	quoted, _ := jsontext.AppendQuote(nil, text) // it replaces what is not UTF-8
	return quoted
}

// all yields the merged fields at every depth, each before its members.
func (c *columns) all() iter.Seq[*field] {
	return func(yield func(*field) bool) {
		var visit func([]*field) bool
		visit = func(fields []*field) bool {
			return !slices.ContainsFunc(fields, func(f *field) bool { return !yield(f) || !visit(f.members) })
		}
		visit(c.fields)
	}
}

// schema returns the merged schema, after calling adjust with each field.
func (c *columns) schema(adjust func(*field, *schema.Field)) schema.Schema {
	var build func([]*field) []schema.Field
	build = func(fields []*field) (built []schema.Field) {
		for _, f := range fields {
			out := f.Field
			out.Type.Fields = build(f.members)
			adjust(f, &out)
			built = append(built, out)
		}
		return built
	}
	return schema.Schema{Fields: build(c.fields)}
}
