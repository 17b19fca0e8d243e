package convert

import (
	"encoding/binary"
	"math"
	"math/big"
	"math/bits"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

func isExact(k schema.Kind) bool { return k.IsInteger() || k == schema.Decimal }

// Widens reports whether every value of one scalar type is exactly a value of another.
func Widens(from, to *schema.Type) bool {
	switch {
	case SameValues(from, to):
		return true
	case from.Kind.IsFloat() && to.Kind.IsFloat():
		return batch.Width(to) > batch.Width(from)
	case from.Kind == schema.Binary && to.Kind == schema.Binary:
		return to.Length == 0
	case from.Kind == schema.Time && to.Kind == schema.Time: // a timestamp or duration could overflow
		return to.Unit > from.Unit
	case !isExact(from.Kind) || !scalar.IsNumber(to.Kind) || to.Scale < from.Scale:
		return false
	}
	least, most := integerRange(from)
	lower, upper := integerRange(to)
	shift := tenTo(to.Scale - from.Scale)
	return least.Mul(least, shift).Cmp(lower) >= 0 && most.Mul(most, shift).Cmp(upper) <= 0
}

// integerRange returns the bounds of the consecutive integers that a number type holds exactly. A decimal's bounds are unscaled.
func integerRange(t *schema.Type) (least, most *big.Int) {
	significandBits := map[schema.Kind]uint{schema.Float16: 11, schema.Float32: 24, schema.Float64: 53}
	one := big.NewInt(1)
	switch size, signed := t.Kind.IntegerBits(); {
	case t.Kind == schema.Decimal:
		most = new(big.Int).Sub(tenTo(t.Precision), one)
	case size == 0:
		most = new(big.Int).Lsh(one, significandBits[t.Kind])
	case signed:
		limit := new(big.Int).Lsh(one, uint(size-1))
		return new(big.Int).Neg(limit), limit.Sub(limit, one)
	default:
		limit := new(big.Int).Lsh(one, uint(size))
		return new(big.Int), limit.Sub(limit, one)
	}
	return new(big.Int).Neg(most), most
}

func tenTo(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

// KeepsNumbers reports whether a type widens to another with the same scale and unit, and without becoming a float. Such a
// widening leaves sort keys unchanged.
func KeepsNumbers(from, to *schema.Type) bool {
	return Widens(from, to) && from.Scale == to.Scale && from.Unit == to.Unit && from.Kind.IsFloat() == to.Kind.IsFloat()
}

// KeepsBytes reports whether a type widens to another that stores each value in the same bytes.
func KeepsBytes(from, to *schema.Type) bool {
	return KeepsNumbers(from, to) && batch.Width(from) == batch.Width(to)
}

// CommonType returns the narrowest type that both a and b widen to, preferring a. It returns a if there is no such type, or if
// that would turn two integer types into a decimal.
func CommonType(a, b schema.Type) schema.Type {
	for _, t := range []schema.Type{a, b, wider(a, b)} {
		becomesDecimal := t.Kind == schema.Decimal && a.Kind != t.Kind && b.Kind != t.Kind
		if Widens(&a, &t) && Widens(&b, &t) && !becomesDecimal {
			return t
		}
	}
	return a
}

// widenNumber returns a fast cast, with no checks and no text, from an integer or decimal of up to eight bytes to a number type
// that it widens to. For other types it returns nil.
func widenNumber(from, to *schema.Type) Cast {
	const maxShift = 18
	shift, width := to.Scale-from.Scale, batch.Width(to)
	if !isExact(from.Kind) || batch.Width(from) > 8 || shift > maxShift || !Widens(from, to) {
		return nil
	}
	size, signed := from.Kind.IntegerBits()
	isUnsigned, isFloat, factor := size > 0 && !signed, to.Kind.IsFloat(), uint64(math.Pow10(shift))
	return func(dst, value []byte) ([]byte, error) {
		n, sign := uint64(batch.Int(value)), uint64(batch.Int(value)>>63)
		if isUnsigned {
			n, sign = batch.Uint(value), 0
		}
		switch high, low := bits.Mul64(n, factor); {
		case isFloat:
			return scalar.AppendFloat(dst, float64(int64(n)), width), nil
		case width <= 8:
			return batch.AppendInt(dst, int64(low), width), nil
		default:
			return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, high+sign*factor), low), nil
		}
	}
}
