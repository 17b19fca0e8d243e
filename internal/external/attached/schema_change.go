package attached

import (
	"maps"
	"slices"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/schema"
)

// SchemaChange says which fields of an earlier schema a later schema keeps.
type SchemaChange struct {
	// Before is the zero value for v0.
	Before, After tablelog.Columns
	// Previous maps the id of a later field to the earlier field whose values it shows.
	Previous map[int32]*schema.Field
	// DropsValues means that the values of an earlier field are in no later field.
	DropsValues bool
	// ReplacesType means that a field has been given a type that may not hold its earlier values.
	ReplacesType bool

	// namesakes is Previous plus the fields whose type was replaced. isRenamed means that a field's name in data files has changed.
	namesakes map[int32]*schema.Field
	isRenamed bool
}

// CompareSchemas matches fields by their names in data files. If the files were rewritten, those names may have changed, so fields also
// match by their logical names.
func CompareSchemas(before, after tablelog.Columns, isRewritten bool) *SchemaChange {
	c := &SchemaChange{Before: before, After: after, Previous: map[int32]*schema.Field{}, namesakes: map[int32]*schema.Field{}}
	c.follow(before.Schema.Fields, after.Schema.Fields, isRewritten)
	return c
}

func byAlias(naming *manifest.Naming, fields []schema.Field) map[string]*schema.Field {
	found := make(map[string]*schema.Field, len(fields))
	for i := range fields {
		found[schema.Fold(naming.Of(&fields[i]).Name)] = &fields[i]
	}
	return found
}

func (c *SchemaChange) follow(earlier, later []schema.Field, isRewritten bool) {
	before, after, plain := c.Before.Naming, c.After.Naming, new(manifest.Naming)
	inFiles, named := byAlias(after, later), map[string]*schema.Field{}
	if isRewritten {
		if named = byAlias(plain, later); len(after.Aliases) == 0 { // once column mapping is removed, an old physical name may be any field's name
			inFiles = nil
		}
		known := byAlias(before, earlier)
		maps.DeleteFunc(named, func(_ string, f *schema.Field) bool {
			return inFiles != nil && known[schema.Fold(after.Of(f).Name)] != nil
		})
	}
	for i := range earlier {
		was := &earlier[i]
		is := inFiles[schema.Fold(before.Of(was).Name)]
		if is == nil {
			is = named[schema.Fold(was.Name)]
			c.isRenamed = c.isRenamed || is != nil && after.Of(is) != before.Of(was)
		}
		switch {
		case is == nil:
			c.DropsValues = true
		case canHold(&is.Type, &was.Type):
			c.namesakes[is.ID], c.Previous[is.ID] = was, was
			c.follow(was.Type.Fields, is.Type.Fields, isRewritten)
		default:
			c.namesakes[is.ID], c.DropsValues, c.ReplacesType = was, true, true
		}
	}
}

// canHold reports whether a later type holds every value of an earlier type, by Delta's
// widenings and by Hudi's promotions that never fail.
func canHold(later, earlier *schema.Type) bool {
	switch {
	case later.Kind.IsNested() || earlier.Kind.IsNested():
		return later.Kind == earlier.Kind
	case later.Kind == schema.String:
		return earlier.Kind != schema.Binary
	}
	return convert.Widens(earlier, later) || earlier.Kind == schema.Date && later.Kind == schema.Timestamp && later.Zone == "" ||
		earlier.Kind == schema.String && later.Kind == schema.Binary
}

// earlierNaming returns the names that the shown fields have in files from before the change, given their names in files from after it.
func (c *SchemaChange) earlierNaming(shown []schema.Field, naming *manifest.Naming) *manifest.Naming {
	if !c.isRenamed {
		return naming
	}
	then := &manifest.Naming{Aliases: map[int32]manifest.Alias{}, PartitionsInFiles: naming.PartitionsInFiles}
	var follow func(shown, later []schema.Field)
	follow = func(shown, later []schema.Field) {
		inFiles := byAlias(c.After.Naming, later)
		for i := range shown {
			f := &shown[i]
			then.Aliases[f.ID] = manifest.Alias{} // a name that no file has
			if is := inFiles[schema.Fold(naming.Of(f).Name)]; is != nil && c.namesakes[is.ID] != nil {
				then.Aliases[f.ID] = c.Before.Naming.Of(c.namesakes[is.ID])
				follow(f.Type.Fields, is.Type.Fields)
			}
		}
	}
	follow(shown, c.After.Schema.Fields)
	return then
}

// Nullable returns the fields with every "not null" removed except on map keys, so that they also hold rows of an earlier schema.
func Nullable(fields []schema.Field) []schema.Field { return nullable(fields, false) }

func nullable(fields []schema.Field, areOfMap bool) []schema.Field {
	fields = slices.Clone(fields)
	for i := range fields {
		f := &fields[i]
		f.Required, f.Type.Fields = areOfMap && i == 0, nullable(f.Type.Fields, f.Type.Kind == schema.Map)
	}
	return fields
}
