package attached

import (
	"maps"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/external/foreign"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/schema"
)

// SchemaChange says what one schema of a table keeps of an earlier one.
type SchemaChange struct {
	// Before is the zero value for v0.
	Before, After foreign.Columns
	// Previous has, by the id of a later field, the earlier one whose values it shows.
	Previous map[int32]*schema.Field
	// DropsValues means that an earlier field has no later one.
	DropsValues bool
	// ReplacesType means that a later field stands for an earlier one, but in a type that need not hold its values.
	ReplacesType bool

	// namesakes is Was with those too. isRenamed means that files call some of them otherwise.
	namesakes map[int32]*schema.Field
	isRenamed bool
}

// CompareSchemas goes by the names that fields have in files. If files have been rewritten, they may have got other names, and then those of the fields count.
func CompareSchemas(before, after foreign.Columns, isRewritten bool) *SchemaChange {
	l := &SchemaChange{Before: before, After: after, Previous: map[int32]*schema.Field{}, namesakes: map[int32]*schema.Field{}}
	l.follow(before.Schema.Fields, after.Schema.Fields, isRewritten)
	return l
}

func byAlias(naming *manifest.Naming, fields []schema.Field) map[string]*schema.Field {
	found := make(map[string]*schema.Field, len(fields))
	for i := range fields {
		found[schema.Fold(naming.Of(&fields[i]).Name)] = &fields[i]
	}
	return found
}

func (l *SchemaChange) follow(earlier, later []schema.Field, isRewritten bool) {
	before, after, plain := l.Before.Naming, l.After.Naming, new(manifest.Naming)
	inFiles, named := byAlias(after, later), map[string]*schema.Field{}
	if isRewritten {
		if named = byAlias(plain, later); len(after.Aliases) == 0 { // if the mapping has been removed, an old alias is any field's name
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
			l.isRenamed = l.isRenamed || is != nil && after.Of(is) != before.Of(was)
		}
		switch {
		case is == nil:
			l.DropsValues = true
		case canHold(&is.Type, &was.Type):
			l.namesakes[is.ID], l.Previous[is.ID] = was, was
			l.follow(was.Type.Fields, is.Type.Fields, isRewritten)
		default:
			l.namesakes[is.ID], l.DropsValues, l.ReplacesType = was, true, true
		}
	}
}

// canHold takes the widenings of Delta, and those of Hudi's promotions that never fail.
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

// isSame reports whether both schemas are one.
func (l *SchemaChange) isSame() bool {
	return !l.DropsValues && l.Before.Schema.String() == l.After.Schema.String()
}

// earlierNaming returns how the files from before call some fields, given how those from after do.
func (l *SchemaChange) earlierNaming(shown []schema.Field, naming *manifest.Naming) *manifest.Naming {
	if !l.isRenamed {
		return naming
	}
	then := &manifest.Naming{Aliases: map[int32]manifest.Alias{}, PartitionsInFiles: naming.PartitionsInFiles}
	var follow func(shown, later []schema.Field)
	follow = func(shown, later []schema.Field) {
		inFiles := byAlias(l.After.Naming, later)
		for i := range shown {
			f := &shown[i]
			then.Aliases[f.ID] = manifest.Alias{} // which no file has
			if is := inFiles[schema.Fold(naming.Of(f).Name)]; is != nil && l.namesakes[is.ID] != nil {
				then.Aliases[f.ID] = l.Before.Naming.Of(l.namesakes[is.ID])
				follow(f.Type.Fields, is.Type.Fields)
			}
		}
	}
	follow(shown, l.After.Schema.Fields)
	return then
}
