package convert

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

// Cast converts one value to another type and appends the result. Its error is a reason to pass to scalar.ValueError.
type Cast func(dst, value []byte) ([]byte, error)

// isWallClock reports whether t is a date, or a timestamp that has no zone.
func isWallClock(t *schema.Type) bool {
	return t.Kind == schema.Date || t.Kind == schema.Timestamp && t.Zone == ""
}

// SameValues reports whether two scalar types store the same values in the same bytes.
func SameValues(a, b *schema.Type) bool {
	return a.Kind == b.Kind && a.Precision == b.Precision && a.Scale == b.Scale &&
		a.Length == b.Length && a.Unit == b.Unit && (a.Zone == "") == (b.Zone == "")
}

// CastFor returns the cast between two scalar types, or nil if the bytes stay the same. Text in a column of numbers, or the
// reverse, is probably a mistake, so such a cast is possible only if the user declared the type.
func CastFor(from, to *schema.Type, declared bool) (c Cast, possible bool) {
	if SameValues(from, to) {
		return nil, true
	}
	isLiteral := func(k schema.Kind) bool { return scalar.IsNumber(k) || k == schema.Bool }
	switch widen := widenNumber(from, to); {
	case widen != nil:
		return widen, true
	case from.Kind.IsInteger() && to.Kind.IsInteger():
		return betweenIntegers(from.Kind, to.Kind), true
	case from.Kind.IsFloat() && to.Kind.IsFloat():
		return betweenFloats(batch.Width(to)), true
	case from.Kind == to.Kind && from.Unit != 0 && (from.Zone == "") == (to.Zone == ""):
		return betweenUnits(from.Unit, to), true
	case from.Kind == schema.JSON && to.Kind == schema.String:
		return nil, true
	case from.Kind == schema.JSON || to.Kind == schema.JSON:
		// scalar.Format writes numbers and bools the way JSON does.
		if from.Kind == schema.String || declared && (isLiteral(from.Kind) || isLiteral(to.Kind)) {
			return throughText(from, to), true
		}
	case scalar.IsBytes(from.Kind) && scalar.IsBytes(to.Kind):
		return betweenBytes(to), true
	case from.Kind == schema.Binary && from.Length == 16 && to.Kind == schema.UUID:
		return nil, true
	case scalar.IsNumber(from.Kind) && scalar.IsNumber(to.Kind):
		return betweenNumbers(from, to), true
	case isWallClock(from) && isWallClock(to),
		from.Kind == schema.String && !isLiteral(to.Kind),
		declared && (from.Kind == schema.String || to.Kind == schema.String):
		return throughText(from, to), true
	}
	return nil, false
}

// alteringCast is CastFor for an explicit change of type. It also allows casts that would be mistakes in an input: between a
// bool and 0 or 1, and between a UUID and its bytes.
func alteringCast(from, to *schema.Type) (c Cast, possible bool) {
	number, uuidBytes := &schema.Type{Kind: schema.Uint8}, &schema.Type{Kind: schema.Binary, Length: 16}
	switch {
	case from.Kind == schema.Bool && scalar.IsNumber(to.Kind):
		c, _ = CastFor(number, to, true)
		return Cast(boolToNumber).then(c), true
	case scalar.IsNumber(from.Kind) && to.Kind == schema.Bool:
		c, _ = CastFor(from, number, true)
		return c.then(numberToBool), true
	case from.Kind == schema.UUID && to.Kind == schema.Binary:
		from = uuidBytes
	case from.Kind == schema.Binary && to.Kind == schema.UUID:
		to = uuidBytes
	}
	return CastFor(from, to, true)
}

// checkingNumerals makes a cast from string to number refuse the text that scalar.CheckNumeral refuses. advice ends the error.
func (c Cast) checkingNumerals(from, to *schema.Type, keeps strictness, advice string) Cast {
	if from.Kind != schema.String || !scalar.IsNumber(to.Kind) {
		return c
	}
	return func(dst, text []byte) ([]byte, error) {
		if err := scalar.CheckNumeral(to, text); err != nil && (keeps >= keepsIDs || errors.Is(err, scalar.ErrCode)) {
			return dst, fmt.Errorf("%w%s", err, advice)
		}
		return c(dst, text)
	}
}

func boolToNumber(dst, value []byte) ([]byte, error) { return append(dst, value[0], 0, 0, 0), nil }

func numberToBool(dst, value []byte) ([]byte, error) {
	if batch.Uint(value) > 1 {
		return dst, scalar.ErrRange
	}
	return append(dst, value[0]), nil
}

func throughText(from, to *schema.Type) Cast {
	return func(dst, value []byte) ([]byte, error) {
		var text [64]byte
		return scalar.Parse(dst, to, scalar.Format(text[:0], from, value))
	}
}

// betweenNumbers casts through text. It writes a whole number with no point or exponent, so that Parse must keep every digit.
func betweenNumbers(from, to *schema.Type) Cast {
	return func(dst, value []byte) ([]byte, error) {
		var buffer [64]byte
		text := scalar.Format(buffer[:0], from, value)
		if from.Kind.IsFloat() {
			if f := scalar.Float(value); f == math.Trunc(f) {
				text = strconv.AppendFloat(buffer[:0], f, 'f', 0, 64)
			}
		} else if from.Scale > 0 {
			text = bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))
		}
		return scalar.Parse(dst, to, text)
	}
}

func betweenIntegers(from, to schema.Kind) Cast {
	_, signed := from.IntegerBits()
	return func(dst, value []byte) ([]byte, error) {
		if n := batch.Int(value); signed && n < 0 {
			return scalar.AppendInteger(dst, to, true, -uint64(n))
		}
		return scalar.AppendInteger(dst, to, false, batch.Uint(value))
	}
}

func betweenFloats(width int) Cast {
	return func(dst, value []byte) ([]byte, error) {
		f := scalar.Float(value)
		dst = scalar.AppendFloat(dst, f, width)
		if !math.IsNaN(f) && scalar.Float(dst[len(dst)-width:]) != f {
			return dst, scalar.ErrDigits
		}
		return dst, nil
	}
}

func betweenUnits(from schema.Unit, to *schema.Type) Cast {
	width := batch.Width(to)
	return func(dst, value []byte) ([]byte, error) {
		ticks, err := scalar.Rescale(batch.Int(value), from, to.Unit)
		return batch.AppendInt(dst, ticks, width), err
	}
}

func betweenBytes(to *schema.Type) Cast {
	return func(dst, value []byte) ([]byte, error) {
		if to.Kind == schema.String && !utf8.Valid(value) {
			return dst, scalar.ErrUTF8
		}
		return append(dst, value...), scalar.CheckLength(to, value)
	}
}
