package merge

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"lakefs-mount/internal/branch/merge/threeway"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// pathOn returns the names that lead to a field on a side that has it.
func (f *field) pathOn(s side) evolve.Path {
	if f == nil {
		return nil
	}
	return append(f.parent.pathOn(s), f.on[s].Name)
}

// converts reports whether a side's values of a scalar field need more than a widening to get the merged type.
func (f *field) converts(s side) bool {
	on := f.typedOn(s)
	return on != nil && !f.Type.Kind.IsNested() && !convert.Widens(&on.Type, &f.Type)
}

// mayBeNullOn reports whether a side's rows may be null in a field, although its parent is not.
func (f *field) mayBeNullOn(s side) bool {
	if f.on[s] == nil {
		return f.parent == nil || f.parent.typedOn(s) != nil
	}
	return !f.on[s].Required
}

// hides reports whether a side's files may have something under the field's merged id that the side must not show.
func (f *field) hides(s side) bool {
	on := f.on[s]
	if on == nil {
		return f.revived
	}
	// Only a string converts to every scalar.
	return on.Untyped && on.ID == f.ID && !f.Untyped && on.Type.Kind != schema.String && !convert.Widens(&on.Type, &f.Type)
}

// idOn returns the id under which a side's files have the field. No file has a negative one.
func (f *field) idOn(s side) int32 {
	if on := f.typedOn(s); on != nil {
		return on.ID
	} else if f.hides(s) {
		return -f.ID
	}
	return f.ID
}

// mayMisfit reports whether a side's values that do not fit the field's merged type are read as nulls. The side that converted the
// field may first have mended them, and the merge must still read the rows that it replaces.
func (c *columns) mayMisfit(f *field, s side) bool {
	for inner := f; inner != nil; inner = inner.parent {
		if inner.isMapKey {
			return false
		}
	}
	d := c.definitions[targetSide]
	return f.converts(s) && !slices.Contains(d.Precombine, f.ID) && !slices.Contains(d.PartitionColumns(), f.ID)
}

// merged returns the schema that the target gets.
func (c *columns) merged() schema.Schema { return c.schema(func(*field, *schema.Field) {}) }

// relaxed returns the merged schema, with "not null" only where the rows of all three sides are sure to fit it.
func (c *columns) relaxed() schema.Schema { return c.schema(c.relax) }

func (c *columns) relax(f *field, out *schema.Field) {
	for s := range f.on {
		out.Required = out.Required && (f.isMapKey || !f.mayBeNullOn(side(s)) && !c.mayMisfit(f, side(s)))
	}
}

// conversion returns the changes of type, other than widenings, from a side's fields to the merged ones.
func (c *columns) conversion(s side) (conversion convert.Conversion) {
	for f := range c.all() {
		if on := f.on[s]; f.converts(s) {
			conversion.From.Fields = append(conversion.From.Fields, schema.Field{ID: on.ID, Name: on.Name, Type: on.Type})
			conversion.To.Fields = append(conversion.To.Fields, schema.Field{ID: on.ID, Name: f.Name, Type: f.Type})
		}
	}
	return conversion
}

// view shows the files of a side's version in the relaxed columns.
func (c *columns) view(s side, v *version, store storage.Store) view.Table {
	d := v.definition
	d.Schema = c.schema(func(f *field, out *schema.Field) {
		c.relax(f, out)
		out.ID = f.idOn(s)
	})
	if conversion := c.conversion(s); len(conversion.From.Fields) > 0 {
		for f := range c.all() {
			if c.mayMisfit(f, s) {
				conversion.NullsMisfits = append(conversion.NullsMisfits, f.on[s].ID)
			}
		}
		conversion.Version = v.number + 1
		d.Conversions = append(slices.Clip(d.Conversions), conversion)
	}
	return read.ViewOf(v.entry.ID, d, store)
}

// anyField reports whether a merged field, at any depth, passes a test.
func (c *columns) anyField(test func(*field) bool) bool {
	return slices.ContainsFunc(slices.Collect(c.all()), test)
}

// steps describes what the merge does to the target's columns, in the words of an alter.
func (c *columns) steps() (steps []string) {
	note := func(format string, args ...any) { steps = append(steps, fmt.Sprintf(format, args...)) }
	for _, f := range c.dropped {
		if f.dropper() == sourceSide {
			note("dropped %s", f.pathOn(targetSide))
		}
	}
	c.schema(func(f *field, merged *schema.Field) {
		was := f.on[targetSide]
		if was == nil {
			if f.parent == nil || f.parent.typedOn(targetSide) != nil {
				note("added %s %s%s", f.path(), merged.Type, map[bool]string{true: " not null"}[merged.Required])
			}
			return
		}
		if was.Name != f.Name {
			note("renamed %s to %s", f.pathOn(targetSide), evolve.Path{f.Name})
		}
		switch {
		case was.Untyped && !f.Untyped:
			note("gave %s the type %s", f.path(), merged.Type)
		case f.converts(targetSide):
			note("converted %s from %s to %s", f.path(), was.Type, f.Type)
		case !f.Type.Kind.IsNested() && was.Type.String() != f.Type.String():
			note("widened %s from %s to %s", f.path(), was.Type, f.Type)
		case f.Declared && !was.Declared:
			note("made %s compare as text", f.path())
		}
		if was.Required != f.Required {
			note("made %s %s", f.path(), map[bool]string{true: "not null", false: "nullable"}[f.Required])
		}
	})
	return steps
}

// mergeOptions returns the merged options, and the steps to them from the target's.
func (c *columns) mergeOptions() (options map[string]string, steps []string) {
	options = c.definitions[targetSide].Options
	base, source, target := lake.OptionsOf(c.definitions[baseSide]), lake.OptionsOf(c.definitions[sourceSide]), lake.OptionsOf(c.definitions[targetSide])
	for _, name := range lake.OptionNames() {
		value, agree := threeWay(base[name], source[name], target[name])
		if !agree && c.prefer == threeway.Neither {
			text := func(value string) json.RawMessage {
				if value == "" {
					return nil
				}
				return jsonText(value)
			}
			c.conflicts = append(c.conflicts, threeway.Conflict{
				Kind: threeway.KindOption, Column: name, Reason: "both sides set the option", Base: text(base[name]), Source: text(source[name]), Target: text(target[name]),
			})
		} else if !agree {
			c.resolved++
		}
		if value != target[name] && (agree || c.prefer == threeway.Source) {
			value = c.definitions[sourceSide].Options[name]
			options, steps = lake.WithOption(options, name, value), append(steps, "set "+name+"="+value)
		}
	}
	return options, steps
}

// mergeAnnotations gives a definition the merged properties and comments.
func (c *columns) mergeAnnotations(d *meta.Definition) {
	base, source, target := c.definitions[baseSide], c.definitions[sourceSide], c.definitions[targetSide]
	d.Properties = mergeTexts(base.Properties, source.Properties, target.Properties, c.prefer)
	d.Comments = mergeTexts(base.Comments, source.Comments, target.Comments, c.prefer)
}

// mergeTexts merges texts that no row depends on, so two edits of one text are no conflict: the target's stays unless the source is preferred.
func mergeTexts[K comparable](base, source, target map[K]string, prefer threeway.Preference) map[K]string {
	merged := map[K]string{}
	for _, side := range []map[K]string{source, target} {
		for k := range side {
			text := target[k]
			if source[k] != base[k] && (text == base[k] || prefer == threeway.Source) {
				text = source[k]
			}
			if text != "" {
				merged[k] = text
			}
		}
	}
	if maps.Equal(merged, target) {
		return target
	}
	return merged
}

// positionOf returns the position of the merged column that a field is, or is part of.
func (c *columns) positionOf(f *field) int {
	for f.parent != nil {
		f = f.parent
	}
	return slices.Index(c.fields, f)
}
