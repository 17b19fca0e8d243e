package restore

import (
	"slices"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/schema"
)

// comparison shows two versions in one layout, in which equal rows have equal cells. The layout has the old version's
// fields, each in a type that holds the values of both versions. A field that the newest version lacks is null there,
// whatever its files still hold.
type comparison struct {
	old, newest view.Table
	// revives means that the newest version lacks a field of the old version.
	revives bool
}

func compare(old, newest view.Table) comparison {
	c := comparison{old: old, newest: newest}
	c.old.PartitionBy, c.newest.PartitionBy = nil, nil
	c.old.Schema.Fields, c.newest.Schema.Fields = c.fields(old.Schema.Fields, newest.Schema.Fields, false)
	return c
}

func (c *comparison) fields(old, newest []schema.Field, areOfMap bool) (a, b []schema.Field) {
	byID := make(map[int32]schema.Field, len(newest))
	for _, f := range newest {
		byID[f.ID] = f
	}
	for i, was := range old {
		is, isKept := byID[was.ID]
		if j := (schema.Schema{Fields: newest}).Find(was.Name); !isKept && was.Untyped && j >= 0 &&
			!slices.ContainsFunc(old, func(f schema.Field) bool { return f.ID == newest[j].ID }) {
			was, is, isKept = newest[j], newest[j], true // the first values replaced the untyped field, and the old rows are null in the new one
		}
		x := was
		x.Required = areOfMap && i == 0
		y := x
		switch {
		case !isKept:
			y.ID, c.revives = -y.ID, true
		case was.Type.Kind.IsNested():
			x.Type.Fields, y.Type.Fields = c.fields(was.Type.Fields, is.Type.Fields, was.Type.Kind == schema.Map)
		default:
			x.Type = commonType(was.Type, is.Type)
			y.Type = x.Type
			noteConversion(&c.old, was, x)
			noteConversion(&c.newest, is, y)
		}
		a, b = append(a, x), append(b, y)
	}
	return a, b
}

func commonType(a, b schema.Type) schema.Type {
	switch {
	case convert.Widens(&b, &a):
		return a
	case convert.Widens(&a, &b):
		return b
	case a.Kind == schema.Binary && convert.CanConvert(&b, &a):
		return a
	case b.Kind == schema.Binary && convert.CanConvert(&a, &b):
		return b
	}
	return schema.Type{Kind: schema.String}
}

// noteConversion makes a version's values convert from that version's type, and not straight from their file's type.
func noteConversion(t *view.Table, from, to schema.Field) {
	if !convert.Widens(&from.Type, &to.Type) {
		t.History = append(slices.Clip(t.History), convert.Conversion{
			Version: manifest.Forever, From: schema.Schema{Fields: []schema.Field{from}}, To: schema.Schema{Fields: []schema.Field{to}},
		})
	}
}

// reversalOf returns the conversion that takes the scalar fields of a newer schema back to their types in an older one.
func reversalOf(newer, older []schema.Field) (c convert.Conversion) {
	for _, was := range older {
		switch is := lake.FieldWithID(schema.Schema{Fields: newer}, was.ID); {
		case is == nil:
		case was.Type.Kind.IsNested():
			inner := reversalOf(is.Type.Fields, was.Type.Fields)
			c.From.Fields, c.To.Fields = append(c.From.Fields, inner.From.Fields...), append(c.To.Fields, inner.To.Fields...)
		case was.Type.String() != is.Type.String(), was.Untyped && !is.Untyped:
			c.From.Fields, c.To.Fields = append(c.From.Fields, *is), append(c.To.Fields, was)
		}
	}
	return c
}
