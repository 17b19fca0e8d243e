package parquetio

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/parquet-go/parquet-go/format"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/column/variant"
	"lakefs-mount/parquetio/internal/arrowmeta"
	"lakefs-mount/schema"
)

// The entries that Spark puts in a footer.
const (
	sparkVersionKey        = "org.apache.spark.version"
	sparkSchemaKey         = "org.apache.spark.sql.parquet.row.metadata"
	sparkLegacyDateTimeKey = "org.apache.spark.legacyDateTime"
	sparkLegacyInt96Key    = "org.apache.spark.legacyINT96"
	sparkZoneKey           = "org.apache.spark.timeZone"
)

// sparkVersion reports whether Spark wrote the file, and which release. It returns 0.0 for releases that did not record their version.
func (f *File) sparkVersion() (major, minor int, bySpark bool) {
	if version, found := f.footerEntry(sparkVersionKey); found {
		_, err := fmt.Sscanf(version, "%d.%d", &major, &minor)
		return major, minor, err == nil
	}
	_, hasSchema := f.footerEntry(sparkSchemaKey)
	return 0, 0, hasSchema && strings.HasPrefix(f.footer.CreatedBy, "parquet-mr") // other writers copy or imitate the entry
}

// hasJulianCalendar reports whether Spark wrote a leaf in the hybrid Julian calendar. Spark always did so before 3.0, and for
// INT96 before 3.1. Later releases mark such a file with a footer entry.
func (f *File) hasJulianCalendar(leaf int) bool {
	key, sinceMinor := sparkLegacyDateTimeKey, 0
	if f.physical[leaf].kind == format.Int96 {
		key, sinceMinor = sparkLegacyInt96Key, 1
	}
	_, isMarked := f.footerEntry(key)
	major, minor, bySpark := f.sparkVersion()
	return isMarked || bySpark && (major < 3 || major == 3 && minor < sinceMinor)
}

// isRebased reports whether a leaf's values need rebasing. A leaf whose bounds show no old date does not, so its chunks can
// still be copied or linked. Spark never rebases a timestamp with no zone.
func (f *File) isRebased(leaf int) bool {
	switch t := &f.layout.Leaves[leaf].Field.Type; {
	case f.physical[leaf].kind == format.Int96:
		return f.hasJulianCalendar(leaf)
	case t.Kind == schema.Date:
		return f.hasJulianCalendar(leaf) && f.mayHoldBelow(leaf, firstGregorianDay)
	case t.Kind == schema.Timestamp && t.Zone != "" && t.Unit != schema.Nano:
		return f.hasJulianCalendar(leaf) && f.mayHoldBelow(leaf, firstModernSecond*int64(t.Unit))
	}
	return false
}

// Rebases reports whether the file may hold values in Spark's Julian calendar, which other readers would show without rebasing.
func (f *File) Rebases() bool {
	for leaf := range f.physical {
		if f.isRebased(leaf) {
			return true
		}
	}
	return false
}

// rebaseJulianCalendar makes Julian dates and instants decode as Gregorian. It also installs the reader of every INT96 leaf.
func (f *File) rebaseJulianCalendar() {
	for leaf := range f.physical {
		switch p, t := &f.physical[leaf], &f.layout.Leaves[leaf].Field.Type; {
		case p.kind == format.Int96:
			p.normalize = f.int96Reader(leaf, t.Unit)
		case !f.isRebased(leaf):
		case t.Kind == schema.Date:
			p.normalize = func(dst, value []byte) ([]byte, error) {
				return batch.AppendInt(dst, rebaseDay(batch.Int(value)), len(value)), nil
			}
		default:
			zone, unit := f.sparkZone(), t.Unit
			p.normalize = func(dst, value []byte) ([]byte, error) { return zone.appendRebased(dst, batch.Int(value), unit) }
		}
	}
}

// sparkZone returns the zone of the session that wrote the file. Spark records it only since 3.2, so the default is UTC.
func (f *File) sparkZone() *writerZone {
	name, _ := f.footerEntry(sparkZoneKey)
	return zoneNamed(name)
}

// appendRebased rebases an instant and appends it in the same unit.
func (z *writerZone) appendRebased(dst []byte, ticks int64, unit schema.Unit) ([]byte, error) {
	second := scalar.FloorDiv(ticks, int64(unit))
	shift := (z.rebaseSecond(second) - second) * int64(unit)
	if (ticks+shift < ticks) != (shift < 0) { // this overflows only in the first hours of the range of nanoseconds
		return dst, errInt96Range
	}
	return batch.AppendInt(dst, ticks+shift, 8), nil
}

// mayHoldBelow reports whether the footer's lower bounds allow a value below limit. The leaf must hold signed integers, which
// old and new writers order alike.
func (f *File) mayHoldBelow(leaf int, limit int64) bool {
	for group := range f.NumRowGroups() {
		m := f.chunk(group, leaf)
		least := m.Statistics.MinValue
		if least == nil {
			least = m.Statistics.Min
		}
		if m.Statistics.NullCount != m.NumValues && (len(least) != f.physical[leaf].width || batch.Int(least) < limit) {
			return true
		}
	}
	return false
}

// noteSparkInstants adds to the hints the INT96 columns that Spark wrote, since Spark uses INT96 only for instants. pyarrow
// copies Spark's footer entry, so a file that also has Arrow's entry does not count.
func (f *File) noteSparkInstants() {
	_, _, bySpark := f.sparkVersion()
	_, byArrow := f.footerEntry(arrowmeta.ArrowKey)
	for leaf, p := range f.physical {
		if bySpark && !byArrow && p.kind == format.Int96 {
			f.Hints.Instants = append(f.Hints.Instants, f.layout.Leaves[leaf].Path)
		}
	}
}

// noteSparkVariants finds the groups that only Spark's schema in the footer calls variants. Spark annotates them only since 4.1.
func (f *File) noteSparkVariants() {
	var root any
	text, _ := f.footerEntry(sparkSchemaKey)
	if strings.Contains(text, `"variant"`) && json.Unmarshal([]byte(text), &root) == nil {
		f.noteVariantsIn(f.layout.Columns, sparkMembers(root, f.layout.Columns, schema.Struct))
	}
}

func (f *File) noteVariantsIn(nodes []batch.Node, types []any) {
	for i := range nodes {
		if n := &nodes[i]; types[i] == "variant" && variant.IsGroup(&n.Field.Type) {
			f.annotatedVariants[leafRange{n.First, n.End}] = true
		} else {
			f.noteVariantsIn(n.Children, sparkMembers(types[i], n.Children, n.Field.Type.Kind))
		}
	}
}

// sparkMembers returns Spark's type for each member of a nested field. A member that Spark's schema lacks gets nil, as another
// writer may have kept the entry and changed the columns.
func sparkMembers(parent any, members []batch.Node, kind schema.Kind) []any {
	object, _ := parent.(map[string]any)
	switch kind {
	case schema.List:
		return []any{object["elementType"]}
	case schema.Map:
		return []any{nil, object["valueType"]}
	}
	byName, types := map[string]any{}, make([]any, len(members))
	fields, _ := object["fields"].([]any)
	for _, field := range fields {
		field, _ := field.(map[string]any)
		name, _ := field["name"].(string)
		byName[name] = field["type"]
	}
	for i := range members {
		types[i] = byName[members[i].Field.Name]
	}
	return types
}
