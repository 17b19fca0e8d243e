package delta

import (
	"lakefs-mount/internal/base"
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/schema"
)

// Delta's timestamps are in microseconds, but some writers store nanoseconds. These are rounded down, which is the same as dropping the
// last three digits of their text, also before 1970.

var _ view.Coercer = (*tableFile)(nil)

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

// withoutNanos is dropNanos for the text of a partition value.
func withoutNanos(text string) string { return nanoDigits().ReplaceAllString(text, "$1") }
