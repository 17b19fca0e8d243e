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

// The protocol's defaults bind only writers. But CONVERT TO DELTA keeps a Parquet table's EXISTS_DEFAULT,
// which Spark goes on showing in the files from before the column was added.
const existsDefaultKey = "EXISTS_DEFAULT"

// Spark stores the default folded to a constant, which it prints as SQL.
var (
	castConstant   = base.LazyRegexp(`(?s)^CAST\((.+) AS ([^']+)\)$`)
	bareConstant   = base.LazyRegexp(`^(?:(true|false)|(-?[\d.]+(?:E[-+]?\d+)?)(?:[YSLD]|BD)?)$`)
	quotedConstant = base.LazyRegexp(`(?s)^(|X|DATE |TIMESTAMP |TIMESTAMP_NTZ |PARSE_JSON\()'((?:[^'\\]|\\['\\])*)'\)?$`)
)

// existsDefault returns what a column shows in a file that lacks it. One that is not understood is a fault only in such a file.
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
	case castTo == "FLOAT" && t.Kind != schema.Float32: // its digits would give another double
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
	case text == "": // which is null only in a partition
		value, err = scalar.Parse(nil, t, nil)
	default:
		value, err = parsePartition(t, text)
	}
	return value, err == nil
}
