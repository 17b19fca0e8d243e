package delta

import (
	"bytes"
	"math"

	"github.com/go-json-experiment/json/jsontext"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/schema"
)

var _ view.Bounder = (*tableFile)(nil)

// Bounds returns what the file's statistics say about a column. It takes bounds only for integers, dates, timestamps and
// strings. Writers differ on NaN, and some write a decimal through a float.
func (f *tableFile) Bounds(column string, t *schema.Type) view.Bounds {
	var rows, nulls, least, most string
	for key, value := range jsonMembers(string(f.Stats)) {
		switch key {
		case "numRecords":
			rows = value
		case "nullCount":
			nulls = jsonMember(value, column)
		case "minValues":
			least = jsonMember(value, column)
		case "maxValues":
			most = jsonMember(value, column)
		}
	}
	var b view.Bounds
	if lower, upper := parseBound(t, least, false), parseBound(t, most, true); lower != nil && upper != nil {
		if b = view.Between(t, lower, upper); bytes.Compare(b.Lower, b.Upper) > 0 {
			b = view.Bounds{}
		}
	}
	b.HasNulls, b.HasValues = nulls != "0", nulls == "" || nulls != rows
	return b
}

func jsonMember(object, wanted string) string {
	for name, value := range jsonMembers(object) {
		if name == wanted {
			return value
		}
	}
	return ""
}

// parseBound returns a value that is at or beyond the least or the greatest of a column, or nil. It allows for the ways in
// which writers shorten a bound.
func parseBound(t *schema.Type, raw string, isUpper bool) []byte {
	// Before 1900, a writer's calendar and zone offsets may differ from those in which the rows are read.
	const daysTo1900 = -25567
	text := []byte(raw)
	if !t.Kind.IsInteger() {
		var err error
		if text, err = jsontext.AppendUnquote(nil, raw); err != nil {
			return nil
		}
	}
	if t.Kind == schema.String {
		return textBound(text, isUpper)
	}
	value, err := scalar.Parse(nil, t, text)
	switch {
	case err != nil:
	case t.Kind.IsInteger(), t.Kind == schema.Date && batch.Int(value) >= daysTo1900:
		return value
	case t.Kind == schema.Timestamp && batch.Int(value)/int64(t.Unit) >= daysTo1900*scalar.SecondsPerDay:
		// The protocol cuts a timestamp to milliseconds, and some writers to seconds.
		if isUpper {
			return batch.AppendInt(nil, min(batch.Int(value), math.MaxInt64-int64(t.Unit))+int64(t.Unit), len(value))
		}
		return batch.AppendInt(nil, batch.Int(value)-int64(t.Unit), len(value))
	}
	return nil
}

// textBound takes the bound of a string for a mere prefix. It stops at any character that a writer may have put in place
// of the rest, or may have ordered as UTF-16.
func textBound(text []byte, isUpper bool) []byte {
	if end := bytes.IndexFunc(text, func(r rune) bool { return r == '?' || r == 0x7f || r >= 0xe000 }); end >= 0 {
		text = text[:end]
	}
	if isUpper {
		return scalar.AfterPrefix(text, false)
	}
	return append([]byte{}, text...)
}
