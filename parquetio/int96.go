package parquetio

import (
	"errors"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

// IsInt96 reports whether a leaf holds legacy INT96 timestamps. This package chose their unit in Schema; the file has none.
func (f *File) IsInt96(leaf int) bool { return f.physical[leaf].kind == format.Int96 }

var errInt96Range = errors.New("its INT96 timestamps need both nanoseconds and years outside 1678 to 2261; write them as microseconds")

const julianEpochDay = 2440588

// int96Reader returns the function that converts an INT96 leaf's values to a unit. An external file is always read as
// microseconds, so its nanoseconds are dropped, as Spark drops them.
func (f *File) int96Reader(leaf int, unit schema.Unit) func(dst, value []byte) ([]byte, error) {
	var oldZone *writerZone
	if f.hasJulianCalendar(leaf) {
		oldZone = f.sparkZone()
	}
	return func(dst, value []byte) ([]byte, error) {
		ticks, err := int96Ticks(value, unit, f.external)
		switch {
		case err != nil:
			return dst, errInt96Range
		case oldZone != nil:
			return oldZone.appendRebased(dst, ticks, unit)
		}
		return batch.AppendInt(dst, ticks, 8), nil
	}
}

func int96Ticks(value []byte, unit schema.Unit, dropsNanos bool) (int64, error) {
	nanos, day := batch.Int(value[:8]), batch.Int(value[8:])
	seconds := (day-julianEpochDay)*scalar.SecondsPerDay + nanos/1e9
	if nanos %= 1e9; nanos < 0 {
		seconds, nanos = seconds-1, nanos+1e9
	}
	if dropsNanos {
		nanos -= nanos % 1000
	}
	ticks, err := scalar.Ticks(seconds, nanos, unit)
	if err != nil && unit == schema.Micro && day < 0 {
		// Spark counts microseconds from Julian day 0 in an int64, which wraps
		// for the last 6,700 years of its range. Subtracting wraps it back.
		ticks, err = scalar.Ticks(seconds+julianEpochDay*scalar.SecondsPerDay, nanos, unit)
		ticks -= julianEpochDay * scalar.SecondsPerDay * 1e6
	}
	return ticks, err
}

// chooseInt96Units switches an INT96 column to microseconds if a value is outside the range of nanoseconds, as the sentinels
// 0001-01-01 and 9999-12-31 are.
func (f *File) chooseInt96Units() error {
	if !slices.ContainsFunc(f.physical, func(p physical) bool { return p.kind == format.Int96 }) {
		return nil
	}
	fields := LeafFields(nil, f.layout.Schema.Fields)
	f.noteSparkInstants()
	for i := range f.NumRowGroups() {
		g := f.RowGroup(i)
		for leaf, field := range fields {
			if !f.IsInt96(leaf) || field.Type.Unit != schema.Nano {
				continue
			}
			err := g.Pages(leaf, func(*batch.Column) error { return nil })
			if errors.Is(err, errInt96Range) {
				f.physical[leaf].normalize, field.Type.Unit = f.int96Reader(leaf, schema.Micro), schema.Micro
				f.Hints.FarYears = append(f.Hints.FarYears, f.layout.Leaves[leaf].Path)
			} else if err != nil {
				return err
			}
		}
	}
	f.layout = batch.NewLayout(f.layout.Schema)
	return nil
}
