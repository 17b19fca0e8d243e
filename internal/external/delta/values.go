package delta

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/schema"
)

// escapedBytes is how delta-rs spells a binary value. Spark gives the bytes themselves.
var escapedBytes = base.LazyRegexp(`^(\\u00[0-9a-fA-F]{2})+$`)

// parsePartition parses a partition value. It returns nil for empty text, which means null in every type.
func parsePartition(t *schema.Type, text string) (value []byte, err error) {
	switch {
	case text == "":
		return nil, nil
	case t.Kind.IsNested():
		err = errors.New("a partition holds only one value")
	case t.Kind == schema.Binary && escapedBytes().MatchString(text):
		return hex.DecodeString(strings.ReplaceAll(text, `\u00`, ""))
	case t.Kind == schema.Binary:
		return []byte(text), nil
	case t.Kind.IsFloat():
		var f float64
		f, err = strconv.ParseFloat(text, 8*batch.Width(t))
		value = scalar.AppendFloat(nil, f, batch.Width(t))
	case t.Kind == schema.Timestamp:
		spelled := nanoDigits().ReplaceAll([]byte(text), []byte("$1")) // as dropNanos does
		if value, err = scalar.Parse(nil, t, spelled); err != nil {
			// The log does not say in which zone its writer was, so UTC is taken.
			other := schema.Type{Kind: t.Kind, Unit: t.Unit}
			if t.Zone == "" {
				other.Zone = "UTC"
			}
			value, err = scalar.Parse(nil, &other, spelled)
		}
	default:
		value, err = scalar.Parse(nil, t, []byte(text))
	}
	if err != nil {
		return nil, corrupt("the log gives it the value %.80q, which is not %s", text, t)
	}
	return value, nil
}

var _ view.Coercer = (*tableFile)(nil)

// dropNanos rounds down to Delta's microseconds, as some writers store nanoseconds. That is the same as dropping the last three digits of
// a timestamp's text, also before 1970.
var dropNanos = &convert.Coercion{Name: "floor", Cast: func(dst, value []byte) ([]byte, error) {
	return batch.AppendInt(dst, scalar.FloorDiv(batch.Int(value), 1000), len(value)), nil
}}

func (*tableFile) Coercion(stored, shown *schema.Type) *convert.Coercion {
	if stored.Kind == schema.Timestamp && shown.Kind == schema.Timestamp && stored.Unit == schema.Nano {
		return dropNanos
	}
	return nil
}

var nanoDigits = base.LazyRegexp(`(:\d\d\.\d{6})\d+`)

// existsDefaultKey holds the value that Spark shows in files from before a column was added. Delta's own defaults apply only to writers,
// but CONVERT TO DELTA keeps this default of a Parquet table.
const existsDefaultKey = "EXISTS_DEFAULT"

// Spark evaluates the default to a constant, and stores that as SQL.
var (
	castConstant   = base.LazyRegexp(`(?s)^CAST\((.+) AS ([^']+)\)$`)
	bareConstant   = base.LazyRegexp(`^(?:(true|false)|(-?[\d.]+(?:E[-+]?\d+)?)(?:[YSLD]|BD)?)$`)
	quotedConstant = base.LazyRegexp(`(?s)^(|X|DATE |TIMESTAMP |TIMESTAMP_NTZ |PARSE_JSON\()'((?:[^'\\]|\\['\\])*)'\)?$`)
)

// existsDefault returns what a column shows in a file that lacks it. An unsupported default is an error only when such a file is read.
func existsDefault(t *schema.Type, sql string) convert.Default {
	constant, castTo := sql, ""
	if cast := castConstant().FindStringSubmatch(sql); cast != nil {
		constant, castTo = cast[1], cast[2]
	}
	switch {
	case constant == "NULL":
		return convert.Default{}
	case t.Kind == schema.List && constant == "ARRAY()", t.Kind == schema.Map && constant == "MAP()":
		return convert.Default{IsSet: true}
	case castTo == "FLOAT" && t.Kind != schema.Float32: // parsing a float's digits as a double would give another value
	default:
		if value, isValid := parseConstant(t, constant); isValid {
			return convert.Default{IsSet: true, Value: value}
		}
	}
	return convert.Default{IsSet: true, Fault: fmt.Sprintf("%.80q is not supported; have Spark write the file again, as OPTIMIZE does", sql)}
}

func parseConstant(t *schema.Type, sql string) (value []byte, isValid bool) {
	var prefix, text string
	if bare := bareConstant().FindStringSubmatch(sql); bare != nil {
		text = bare[1] + bare[2]
	} else if quoted := quotedConstant().FindStringSubmatch(sql); quoted != nil {
		prefix, text = quoted[1], strings.NewReplacer(`\'`, `'`, `\\`, `\`).Replace(quoted[2])
	} else {
		return nil, false
	}
	var err error
	switch {
	case t.Kind.IsNested(), (t.Kind == schema.Binary) != (prefix == "X"), (t.Kind == schema.JSON) != (prefix == "PARSE_JSON("):
		return nil, false
	case t.Kind == schema.Binary:
		value, err = hex.DecodeString(text)
	case text == "": // parsePartition would take it for null
		value, err = scalar.Parse(nil, t, nil)
	default:
		value, err = parsePartition(t, text)
	}
	return value, err == nil
}
