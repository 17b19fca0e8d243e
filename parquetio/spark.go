package parquetio

import (
	"fmt"
	"strings"

	"github.com/parquet-go/parquet-go/format"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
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

// sparkVersion reports whether the footer is Spark's, and gives 0.0 for a release from before it named its version.
func (f *File) sparkVersion() (major, minor int, bySpark bool) {
	if version, found := f.entry(sparkVersionKey); found {
		_, err := fmt.Sscanf(version, "%d.%d", &major, &minor)
		return major, minor, err == nil
	}
	_, hasSchema := f.entry(sparkSchemaKey)
	return 0, 0, hasSchema && strings.HasPrefix(f.footer.CreatedBy, "parquet-mr") // other writers copy or imitate the entry
}

// hasOldCalendar reports whether Spark wrote a leaf in the hybrid Julian calendar. It did so
// before 3.0, for INT96 before 3.1, and since then where the footer has a key to say so.
func (f *File) hasOldCalendar(leaf int) bool {
	key, sinceMinor := sparkLegacyDateTimeKey, 0
	if f.physical[leaf].kind == format.Int96 {
		key, sinceMinor = sparkLegacyInt96Key, 1
	}
	_, isMarked := f.entry(key)
	major, minor, bySpark := f.sparkVersion()
	return isMarked || bySpark && (major < 3 || major == 3 && minor < sinceMinor)
}

// isRebased is false for a leaf whose bounds show no old value, so that its bytes are still used as they are.
// Spark never rebases a timestamp with no zone.
func (f *File) isRebased(leaf int) bool {
	switch t := &f.layout.Leaves[leaf].Field.Type; {
	case f.physical[leaf].kind == format.Int96:
		return f.hasOldCalendar(leaf)
	case t.Kind == schema.Date:
		return f.hasOldCalendar(leaf) && f.mayHoldBelow(leaf, firstGregorianDay)
	case t.Kind == schema.Timestamp && t.Zone != "" && t.Unit != schema.Nano:
		return f.hasOldCalendar(leaf) && f.mayHoldBelow(leaf, firstModernSecond*int64(t.Unit))
	}
	return false
}

// Rebases reports whether the file may hold values in Spark's old calendar, which other readers would show as they are stored.
func (f *File) Rebases() bool {
	for leaf := range f.physical {
		if f.isRebased(leaf) {
			return true
		}
	}
	return false
}

// rebaseOldCalendar makes old dates and instants decode as Gregorian ones. Every INT96 leaf gets its reader here, old or not.
func (f *File) rebaseOldCalendar() {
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

// sparkZone is UTC for a file that names none, as those before Spark 3.2 do.
func (f *File) sparkZone() *writerZone {
	name, _ := f.entry(sparkZoneKey)
	return zoneNamed(name)
}

// appendRebased appends an instant in the unit that it was given in.
func (z *writerZone) appendRebased(dst []byte, ticks int64, unit schema.Unit) ([]byte, error) {
	second := scalar.FloorDiv(ticks, int64(unit))
	shift := (z.rebaseSecond(second) - second) * int64(unit)
	if (ticks+shift < ticks) != (shift < 0) { // only the first hours in the range of nanoseconds
		return dst, errInt96Range
	}
	return batch.AppendInt(dst, ticks+shift, 8), nil
}

// mayHoldBelow goes by the footer's lower bounds of a leaf of signed integers, which old and new writers order alike.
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

// noteSparkInstants lists the INT96 columns that Spark wrote, which it uses only for instants. pyarrow copies Spark's entry, but adds its own.
func (f *File) noteSparkInstants() {
	_, _, bySpark := f.sparkVersion()
	_, byArrow := f.entry(arrowmeta.ArrowKey)
	for leaf, p := range f.physical {
		if bySpark && !byArrow && p.kind == format.Int96 {
			f.hints.Instants = append(f.hints.Instants, f.layout.Leaves[leaf].Path)
		}
	}
}
