package convert

import (
	"slices"

	"lakefs-mount/schema"
)

// Unify returns fields that hold the rows of two inputs: every field of either,
// each with the wider type. Where no type holds both, a's stays, and a plan for
// b reports what does not fit.
func Unify(a, b []schema.Field) []schema.Field {
	fields := slices.Clone(a)
	inBoth := make([]bool, len(a))
	for _, f := range b {
		if i := (schema.Schema{Fields: a}).Find(f.Name); i >= 0 {
			inBoth[i] = true
			fields[i].Type = wider(a[i].Type, f.Type)
			fields[i].Required = a[i].Required && f.Required
			fields[i].Masked = a[i].Masked || f.Masked
		} else {
			fields = append(fields, absentFromSome(f))
		}
	}
	for i, found := range inBoth {
		if !found {
			fields[i] = absentFromSome(fields[i])
		}
	}
	return fields
}

func absentFromSome(f schema.Field) schema.Field {
	f.Required, f.Masked = false, f.Masked || f.Type.Kind.IsInteger()
	return f
}

func wider(a, b schema.Type) schema.Type {
	aBits, aSigned := a.Kind.IntegerBits()
	bBits, bSigned := b.Kind.IntegerBits()
	switch {
	case a.Kind == schema.Null:
		return b
	case aBits > 0 && bBits > 0 && aSigned != bSigned:
		return schema.Type{Kind: schema.Int64}
	case aBits > 0 && (bBits > aBits || b.Kind == schema.Decimal):
		return b
	case a.Kind != b.Kind && (a.Kind.IsFloat() || aBits > 0) && (b.Kind.IsFloat() || bBits > 0) && aBits*bBits == 0:
		return schema.Type{Kind: schema.Float64}
	case a.Kind != b.Kind:
	case a.Kind.IsNested():
		a.Fields = Unify(a.Fields, b.Fields)
	case a.Kind == schema.Decimal:
		whole := max(a.Precision-a.Scale, b.Precision-b.Scale)
		a.Scale = max(a.Scale, b.Scale)
		a.Precision = min(whole+a.Scale, schema.MaxPrecision)
	case a.Length != b.Length:
		a.Length = 0
	default:
		a.Unit = max(a.Unit, b.Unit)
	}
	return a
}
