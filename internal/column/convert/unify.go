package convert

import (
	"math"
	"slices"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

// Unify returns fields that can hold the rows of two inputs: every field of either, each with the wider type. Where no type
// holds both, the type in a stays, and the plan for b then reports the mismatch.
func Unify(a, b []schema.Field) []schema.Field {
	fields := slices.Clone(a)
	inBoth, inA := make([]bool, len(a)), schema.Schema{Fields: a}.Index()
	for _, f := range b {
		if i := inA.Find(f.Name); i >= 0 {
			inBoth[i] = true
			switch {
			case IsAllNull(a[i]) && !IsAllNull(f), a[i].Type.Kind == schema.Null, a[i].Inferred && !hasNoChosenType(f):
				fields[i].Type, fields[i].Untyped, fields[i].Inferred = f.Type, f.Untyped, f.Inferred
			case !IsAllNull(f):
				fields[i].Type = wider(a[i].Type, f.Type)
			}
			fields[i].Required = a[i].Required && f.Required
			fields[i].Masked = a[i].Masked && !IsAllNull(a[i]) || f.Masked && !IsAllNull(f)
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

// IsAllNull reports whether a field of an input has no values. Such a field is marked Untyped if its file still gives it a type.
func IsAllNull(f schema.Field) bool { return f.Untyped || f.Type.Kind == schema.Null }

// hasNoChosenType reports whether a field of an input is all null, and its type is either absent or made up by the file's
// writer. Inferred marks a made-up type.
func hasNoChosenType(f schema.Field) bool {
	return f.Untyped && f.Inferred || f.Type.Kind == schema.Null
}

// absentFromSome returns a field as it must be when some inputs lack it: nullable, and for integers, masked.
func absentFromSome(f schema.Field) schema.Field {
	f.Required, f.Masked = false, f.Masked || f.Type.Kind.IsInteger()
	return f
}

func wider(a, b schema.Type) schema.Type {
	switch {
	case a.Kind == schema.Date && b.Kind == schema.Timestamp, a.Kind == schema.JSON && b.Kind == schema.String:
		return b
	case scalar.IsNumber(a.Kind) && scalar.IsNumber(b.Kind):
		return widerNumber(a, b)
	case a.Kind != b.Kind:
	case a.Kind.IsNested():
		a.Fields = Unify(a.Fields, b.Fields)
	case a.Length != b.Length:
		a.Length = 0
	default:
		a.Unit = max(a.Unit, b.Unit)
	}
	return a
}

func widerNumber(a, b schema.Type) schema.Type {
	aBits, aSigned := a.Kind.IntegerBits()
	bBits, bSigned := b.Kind.IntegerBits()
	switch isIntegers := aBits > 0 && bBits > 0; {
	case a.Kind == b.Kind && a.Kind != schema.Decimal, isIntegers && aBits > bBits && (aSigned || !bSigned):
		return a
	case isIntegers && bBits > aBits && (bSigned || !aSigned):
		return b
	case isIntegers && a.Kind != schema.Uint64 && b.Kind != schema.Uint64:
		return schema.Type{Kind: schema.Int64}
	case a.Kind.IsFloat() || b.Kind.IsFloat():
		return schema.Type{Kind: schema.Float64}
	}
	scale := max(a.Scale, b.Scale)
	return schema.Type{Kind: schema.Decimal, Scale: scale, Precision: min(max(wholeDigits(a), wholeDigits(b))+scale, schema.MaxPrecision)}
}

// wholeDigits returns the most digits before the point in an integer or decimal.
func wholeDigits(t schema.Type) int {
	if bits, _ := t.Kind.IntegerBits(); bits > 0 {
		return int(math.Ceil(float64(bits) * math.Log10(2)))
	}
	return t.Precision - t.Scale
}

// Finalize turns inferred fields into fields that a table can have. A field with no chosen type becomes untyped, and a map's
// key becomes required.
func Finalize(fields []schema.Field) []schema.Field {
	fields = slices.Clone(fields)
	for i := range fields {
		t := &fields[i].Type
		fields[i].Untyped, fields[i].Inferred = hasNoChosenType(fields[i]), false
		switch t.Fields = Finalize(t.Fields); t.Kind {
		case schema.Null:
			t.Kind = schema.String
		case schema.Map:
			t.Fields[0].Required = true
		}
	}
	return fields
}
