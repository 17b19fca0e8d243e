package delta

import (
	"encoding/hex"
	"fmt"
	"strings"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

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
