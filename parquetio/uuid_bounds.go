package parquetio

import (
	"bytes"

	"github.com/parquet-go/parquet-go/format"

	"lakefs-mount/schema"
)

// crossSign reports whether two uuids first differ in the sign of one of their halves. Iceberg's Java readers compare the halves as signed
// numbers, so they take such bounds for an empty range, and a filter finds no row of the chunk. A chunk gets no bounds then. That costs
// little: random uuids have useless bounds anyway, and those that start with a time do not cross.
func crossSign(lower, upper []byte) bool {
	const half, sign = 8, 0x80
	if bytes.Equal(lower[:half], upper[:half]) {
		lower, upper = lower[half:], upper[half:]
	}
	return lower[0]&sign != upper[0]&sign
}

// crossingBounds returns the statistics of uuids whose bounds cross a sign. Only earlier releases have stored such.
func crossingBounds(s schema.Schema, groups []format.RowGroup) (found []*format.Statistics) {
	const width = 16
	for leaf, field := range LeafFields(nil, s.Fields) {
		for i := 0; i < len(groups) && field.Type.Kind == schema.UUID && leaf < len(groups[i].Columns); i++ {
			stats := &groups[i].Columns[leaf].MetaData.Statistics
			if len(stats.MinValue) == width && len(stats.MaxValue) == width && crossSign(stats.MinValue, stats.MaxValue) {
				found = append(found, stats)
			}
		}
	}
	return found
}

// HasCrossingBounds reports whether Iceberg's Java readers would miss rows by the bounds of a chunk of uuids.
func (f *File) HasCrossingBounds() bool {
	return len(crossingBounds(f.Schema(), f.footer.RowGroups)) > 0
}

// DropCrossingBounds leaves such bounds out of the footer, for every chunk so far.
func (w *Writer) DropCrossingBounds(s schema.Schema) {
	for _, stats := range crossingBounds(s, w.groups) {
		*stats = format.Statistics{NullCount: stats.NullCount}
	}
}
