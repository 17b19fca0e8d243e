package view

import (
	"slices"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/schema"
)

// Aligner says how to pair the fields of two tables, so that their rows can be compared.
type Aligner struct {
	// ByID pairs fields by their ids, or those of external tables by their names in data files. It is for tables with a common past.
	ByID bool
	// OnlyIDs, if set, are the ids that ByID trusts. A table and its clone give their later ids to different fields.
	OnlyIDs map[int32]bool
	// ByName pairs the remaining fields by name. An untyped field always pairs by name, as its first values may have replaced it.
	ByName bool
	// Casts shows each field in its new type wherever a column could be altered to that, so reading an old value may fail.
	// Otherwise a field has a type that holds the values of both tables.
	Casts bool
}

// Alignment shows two tables in one layout, in which equal rows have equal cells. The layout has the fields of the new table, in its
// names and order. A field that the old table lacks is null there, whatever its files still hold.
type Alignment struct {
	// Old and New have the key and the partition columns of the new table, if the old table agrees on them, and otherwise none.
	Old, New Table
	// Changes lists the fields, at any depth, that only one table has, or whose name, type or "not null" differs.
	Changes []FieldChange
	// MayMisfit means that a value of the old table may not fit its field.
	MayMisfit bool
}

// FieldChange is a field of the old table and its counterpart in the new table. One of them may be nil.
type FieldChange struct {
	Parent   []string // the path of the struct, list or map that has the field, in the new table
	Old, New *schema.Field
}

// IsRetyped reports whether a field that both tables have differs in its type or its "not null". Its members do not count.
func (c FieldChange) IsRetyped() bool {
	was, is := c.Old, c.New
	return was.Required != is.Required || was.Untyped != is.Untyped || was.Type.Kind != is.Type.Kind ||
		!is.Type.Kind.IsNested() && was.Type.String() != is.Type.String()
}

// Align pairs the fields of two tables.
func (a Aligner) Align(old, current Table) *Alignment {
	w := alignmentWriter{Aligner: a, Alignment: &Alignment{Old: old, New: current}, oldNaming: old.Naming}
	if old.Naming != nil {
		naming := *old.Naming
		w.Old.Naming, naming.Aliases = &naming, map[int32]manifest.Alias{}
	}
	var counterparts []int
	w.Old.Schema.Fields, w.New.Schema.Fields, counterparts = w.members(nil, old.Schema.Fields, current.Schema.Fields)

	areKept := func(was, are []int) bool {
		return len(was) == len(are) && !slices.ContainsFunc(are, func(column int) bool { return !slices.Contains(was, counterparts[column]) })
	}
	if !areKept(old.Key, current.Key) {
		w.New.Key = nil
	}
	isSame := func(was, is string) bool {
		i, j := old.Schema.Find(was), current.Schema.Find(is)
		return counterparts[j] == i && convert.Widens(&old.Schema.Fields[i].Type, &current.Schema.Fields[j].Type)
	}
	if !slices.EqualFunc(old.PartitionBy, current.PartitionBy, isSame) {
		w.New.PartitionBy = nil
	}
	w.Old.Key, w.Old.PartitionBy = w.New.Key, w.New.PartitionBy
	return w.Alignment
}

// Diff returns a comparison of some files of the old table with some files of the new one.
func (a *Alignment) Diff(old, current []manifest.File) (d *Diff, err error) {
	d = &Diff{Old: DiffSide{Files: old}, New: DiffSide{Files: current}}
	if d.Old.Projection, err = NewProjection(a.Old, VersionFolder); err == nil {
		d.New.Projection, err = NewProjection(a.New, VersionFolder)
	}
	return d, err
}

type alignmentWriter struct {
	Aligner
	*Alignment
	oldNaming *manifest.Naming
}

// members aligns the columns of two tables, or the fields of two structs. It also returns the old position of each new field, or -1.
func (w *alignmentWriter) members(path []string, old, current []schema.Field) (a, b []schema.Field, counterparts []int) {
	counterparts, isPaired := w.pair(old, current)
	for i := range old {
		if !isPaired[i] {
			w.Changes = append(w.Changes, FieldChange{Parent: path, Old: &old[i]})
		}
	}
	a, b = make([]schema.Field, len(current)), make([]schema.Field, len(current))
	for j, i := range counterparts {
		if i >= 0 {
			a[j], b[j] = w.field(path, &old[i], &current[j])
			continue
		}
		w.Changes = append(w.Changes, FieldChange{Parent: path, New: &current[j]})
		b[j] = nullable(current[j])
		a[j] = w.absent(b[j])
	}
	return a, b, counterparts
}

func (w *alignmentWriter) pair(old, current []schema.Field) (counterparts []int, isPaired []bool) {
	counterparts, isPaired = slices.Repeat([]int{-1}, len(current)), make([]bool, len(old))
	pairBy := func(identity func(*manifest.Naming, *schema.Field) manifest.Alias, allows func(was, is *schema.Field) bool) {
		unpaired := map[manifest.Alias]int{}
		for i := range old {
			if !isPaired[i] {
				unpaired[identity(w.oldNaming, &old[i])] = i
			}
		}
		for j := range current {
			i, found := unpaired[identity(w.New.Naming, &current[j])]
			if found && counterparts[j] < 0 && allows(&old[i], &current[j]) && haveOneShape(&old[i], &current[j]) {
				counterparts[j], isPaired[i] = i, true
			}
		}
	}
	if w.ByID {
		pairBy(storedIdentity, func(was, _ *schema.Field) bool { return w.OnlyIDs == nil || w.OnlyIDs[was.ID] })
	}
	byName := func(_ *manifest.Naming, f *schema.Field) manifest.Alias {
		return manifest.Alias{Name: schema.Fold(f.Name)}
	}
	pairBy(byName, func(was, is *schema.Field) bool { return w.ByName || was.Untyped || is.Untyped })
	return counterparts, isPaired
}

// storedIdentity returns what a table's files know a field by.
func storedIdentity(n *manifest.Naming, f *schema.Field) manifest.Alias {
	if n == nil {
		return manifest.Alias{ID: f.ID}
	} else if id := n.Of(f).ID; id != 0 {
		return manifest.Alias{ID: id}
	}
	return manifest.Alias{Name: schema.Fold(n.Of(f).Name)}
}

// haveOneShape reports whether the values of two fields can be shown in one type.
func haveOneShape(a, b *schema.Field) bool {
	switch x, y := a.Type.Kind, b.Type.Kind; {
	case a.Untyped || b.Untyped || !x.IsNested() && !y.IsNested():
		return true
	case x != y || x == schema.Struct:
		return x == y
	}
	return slices.EqualFunc(a.Type.Fields, b.Type.Fields, func(a, b schema.Field) bool { return haveOneShape(&a, &b) })
}

// field returns how each table shows a field that both have.
func (w *alignmentWriter) field(path []string, was, is *schema.Field) (a, b schema.Field) {
	if change := (FieldChange{path, was, is}); change.IsRetyped() || was.Name != is.Name {
		w.Changes = append(w.Changes, change)
	}
	if b = *is; !was.Required && is.Required || !was.Type.Kind.IsInteger() && !was.Required && is.Type.Kind.IsInteger() {
		b = nullable(b)
	}
	b.Masked = b.Masked || was.Masked && is.Type.Kind.IsInteger()
	isOneField := was.ID == is.ID && convert.CanConvert(&was.Type, &is.Type)
	switch path = append(slices.Clip(path), is.Name); {
	case was.Untyped && !isOneField:
		return w.absent(b), b
	case was.Untyped:
		a = b
	case is.Untyped:
		if b.Type, b.Untyped = was.Type, false; !isOneField {
			a = b
			a.ID, b.ID = was.ID, -is.ID
			return a, b
		}
		a = b
	case is.Type.Kind == schema.Struct:
		a = b
		a.Type.Fields, b.Type.Fields, _ = w.members(path, was.Type.Fields, is.Type.Fields)
	case is.Type.Kind.IsNested():
		a = b
		a.Type.Fields, b.Type.Fields = slices.Clone(is.Type.Fields), slices.Clone(is.Type.Fields)
		for i := range is.Type.Fields {
			a.Type.Fields[i], b.Type.Fields[i] = w.field(path, &was.Type.Fields[i], &is.Type.Fields[i])
		}
	default:
		b.Type = w.shownType(was.Type, is.Type)
		b.Masked = b.Masked && (b.Type.Kind.IsInteger() || b.Type.Kind == is.Type.Kind)
		a = b
		noteConversion(&w.Old, *was, b.Type)
		noteConversion(&w.New, *is, b.Type)
	}
	if a.ID = was.ID; w.oldNaming != nil {
		w.Old.Naming.Aliases[a.ID] = w.oldNaming.Of(was)
	}
	return a, b
}

func nullable(f schema.Field) schema.Field {
	f.Required, f.Masked = false, f.Masked || f.Type.Kind.IsInteger()
	return f
}

// absent returns a field that no file of the old table has.
func (w *alignmentWriter) absent(f schema.Field) schema.Field {
	if f.ID = -f.ID; w.oldNaming != nil {
		w.Old.Naming.Aliases[f.ID] = manifest.Alias{}
	}
	return f
}

func (w *alignmentWriter) shownType(was, is schema.Type) schema.Type {
	switch {
	case convert.Widens(&was, &is):
		return is
	case w.Casts && convert.CanConvert(&was, &is):
		w.MayMisfit = true
		return is
	case convert.Widens(&is, &was):
		return was
	case is.Kind == schema.Binary && convert.CanConvert(&was, &is):
		return schema.Type{Kind: schema.Binary}
	case was.Kind == schema.Binary && convert.CanConvert(&is, &was):
		return schema.Type{Kind: schema.Binary}
	}
	return schema.Type{Kind: schema.String}
}

// noteConversion makes a table's values convert from the type of their field, and not straight from their file's type.
func noteConversion(t *Table, from schema.Field, shown schema.Type) {
	if to := from; !convert.Widens(&from.Type, &shown) {
		to.Type = shown
		t.History = append(slices.Clip(t.History), convert.Conversion{
			Version: manifest.Forever, From: schema.Schema{Fields: []schema.Field{from}}, To: schema.Schema{Fields: []schema.Field{to}},
		})
	}
}
