package delta

import (
	"encoding/hex"
	"errors"
	"strconv"
	"strings"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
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
		spelled := []byte(withoutNanos(text))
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
