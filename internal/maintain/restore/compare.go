package restore

import (
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/lake"
	"lakefs-mount/schema"
)

// reversalOf returns the conversion that takes the scalar fields of a newer schema back to their types in an older one.
func reversalOf(newer, older []schema.Field) (c convert.Conversion) {
	for _, was := range older {
		switch is := lake.FieldWithID(schema.Schema{Fields: newer}, was.ID); {
		case is == nil:
		case was.Type.Kind.IsNested():
			inner := reversalOf(is.Type.Fields, was.Type.Fields)
			c.From.Fields, c.To.Fields = append(c.From.Fields, inner.From.Fields...), append(c.To.Fields, inner.To.Fields...)
		case was.Type.String() != is.Type.String(), was.Untyped && !is.Untyped:
			c.From.Fields, c.To.Fields = append(c.From.Fields, *is), append(c.To.Fields, was)
		}
	}
	return c
}
