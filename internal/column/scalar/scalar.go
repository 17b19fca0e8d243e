// Package scalar works on single values, which are laid out as package batch describes. It converts them to and from text,
// infers types from text, and encodes values as sort keys.
//
// Parse accepts whatever Format writes and returns the same value. Parse never rounds or truncates: text that the type cannot
// hold is an error. Neither function depends on the machine's time zone or locale.
package scalar

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/schema"
)

// Reasons why a value does not fit a type.
var (
	ErrRange  = errors.New("it is out of range")
	ErrDigits = errors.New("digits would be lost")
	ErrUTF8   = errors.New("it is not UTF-8 text")
)

// ValueError returns the error for a value, given as text, that does not fit a type.
func ValueError(text []byte, t *schema.Type, reason error) error {
	const shown = 80
	if len(text) > shown {
		text = append(text[:shown:shown], "..."...)
	}
	return fmt.Errorf("the value %q does not fit %s: %w; %s", text, t, reason, ValueErrorAdvice)
}

// ValueErrorAdvice ends the message of a ValueError.
const ValueErrorAdvice = "correct the value, or load it into a column of another type"

const hexPrefix = `\x`

// Format appends the text of a value.
func Format(dst []byte, t *schema.Type, value []byte) []byte {
	switch t.Kind {
	case schema.String, schema.JSON:
		return append(dst, value...)
	case schema.Binary:
		return hex.AppendEncode(append(dst, hexPrefix...), value)
	case schema.UUID:
		return append(dst, uuid.UUID(value).String()...)
	case schema.Bool:
		return strconv.AppendBool(dst, value[0] != 0)
	case schema.Float16, schema.Float32, schema.Float64:
		return formatFloat(dst, value)
	case schema.Decimal:
		return formatDecimal(dst, value, t.Scale)
	case schema.Date, schema.Time, schema.Timestamp:
		return formatTemporal(dst, t, batch.Int(value))
	case schema.Duration:
		return append(strconv.AppendInt(dst, batch.Int(value), 10), t.Unit.String()...)
	case schema.Uint8, schema.Uint16, schema.Uint32, schema.Uint64:
		return strconv.AppendUint(dst, batch.Uint(value), 10)
	}
	return strconv.AppendInt(dst, batch.Int(value), 10)
}

// Parse appends the value that text spells. Its error is a reason to pass to ValueError.
func Parse(dst []byte, t *schema.Type, text []byte) ([]byte, error) {
	switch t.Kind {
	case schema.String:
		if !utf8.Valid(text) {
			return dst, ErrUTF8
		}
		return append(dst, text...), nil
	case schema.JSON:
		return parseJSON(dst, text)
	case schema.Binary:
		return parseBinary(dst, t, text)
	case schema.UUID:
		id, err := uuid.ParseBytes(text)
		if err != nil {
			return dst, errors.New("it is not a UUID")
		}
		return append(dst, id[:]...), nil
	case schema.Bool:
		return parseBool(dst, text)
	case schema.Float16, schema.Float32, schema.Float64:
		return parseFloat(dst, batch.Width(t), text)
	case schema.Decimal:
		return parseDecimal(dst, t, text)
	case schema.Date, schema.Time, schema.Timestamp, schema.Duration:
		ticks, err := parseTemporal(t, text)
		return batch.AppendInt(dst, ticks, batch.Width(t)), err
	}
	return parseInteger(dst, t.Kind, text)
}

func parseBool(dst, text []byte) ([]byte, error) {
	switch {
	case bytes.EqualFold(text, []byte("true")):
		return append(dst, 1), nil
	case bytes.EqualFold(text, []byte("false")):
		return append(dst, 0), nil
	}
	return dst, errNotBool
}

var errNotBool = errors.New("it is neither true nor false")

func parseBinary(dst []byte, t *schema.Type, text []byte) ([]byte, error) {
	if digits, isHex := bytes.CutPrefix(text, []byte(hexPrefix)); isHex {
		if decoded, err := hex.AppendDecode(nil, digits); err == nil {
			text = decoded
		}
	}
	return append(dst, text...), CheckLength(t, text)
}

// CheckLength refuses a value of the wrong size for a fixed-size binary type.
func CheckLength(t *schema.Type, value []byte) error {
	if t.Length > 0 && len(value) != t.Length {
		return fmt.Errorf("it has %d bytes", len(value))
	}
	return nil
}

// ErrNotJSON is the error for a text that is not exactly one JSON value.
var ErrNotJSON = errors.New("it is not valid JSON")

// NotJSON returns an error that wraps ErrNotJSON and has the message of a jsontext error.
func NotJSON(cause error) error {
	return fmt.Errorf("%w: %s", ErrNotJSON, strings.TrimPrefix(cause.Error(), "jsontext: "))
}

// parseJSON drops the white space between tokens, so that a value fits on a line of an export.
// Numbers, escapes and the order of keys stay as they are written.
func parseJSON(dst, text []byte) ([]byte, error) {
	compact, err := jsontext.AppendFormat(dst, text, jsontext.PreserveRawStrings(true))
	if err != nil {
		return dst, NotJSON(err)
	}
	return compact, nil
}

// IsNumber reports whether k is an integer, a float or a decimal.
func IsNumber(k schema.Kind) bool { return k.IsInteger() || k.IsFloat() || k == schema.Decimal }

// IsBytes reports whether k is a string, json or binary.
func IsBytes(k schema.Kind) bool { return k == schema.String || k == schema.JSON || k == schema.Binary }

// PortableZone returns zone if a table may have it, and otherwise UTC. Some readers fail on a whole table if one column has a
// zone such as +05:30.
func PortableZone(zone string) string {
	t := schema.Type{Kind: schema.Timestamp, Unit: schema.Micro, Zone: zone}
	if _, err := schema.Parse("column " + t.String()); err != nil {
		return "UTC"
	}
	return zone
}
