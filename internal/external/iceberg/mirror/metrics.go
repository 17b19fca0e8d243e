package mirror

import (
	"bytes"
	"fmt"
	"math"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// splitBytes is the least distance between split offsets. Trino reads the footer again for each, and a row group may be far smaller.
// It is a variable for tests.
var splitBytes int64 = 64 << 20

// describeOpened describes a stored file or its copy by the footer.
func (in *form) describeOpened(f *manifest.File, url string, size int64, opened *parquetio.File) (spec.DataFile, error) {
	file := spec.DataFile{Path: url, Size: size, RecordCount: opened.NumRows()}
	for group := range opened.NumRowGroups() {
		if _, offset := opened.Outline(group, 0); group == 0 || offset-file.SplitOffsets[len(file.SplitOffsets)-1] >= splitBytes {
			file.SplitOffsets = append(file.SplitOffsets, offset)
		}
	}
	return in.describe(f, file, manifest.BoundsOf(opened.Schema(), opened.Bounds))
}

// describe gives a data file its partition and its metrics. The bounds must be those of just the rows that the file holds, since
// Spark answers min, max and count from them.
func (in *form) describe(f *manifest.File, file spec.DataFile, bounds manifest.Bounds) (_ spec.DataFile, err error) {
	file.Format = spec.Parquet
	file.ValueCounts, file.NullCounts, file.NaNCounts = map[int32]int64{}, map[int32]int64{}, map[int32]int64{}
	file.LowerBounds, file.UpperBounds = map[int32][]byte{}, map[int32][]byte{}
	for i, column := range in.Schema.Fields {
		if column.Type.Kind.IsNested() {
			continue
		}
		c, found := bounds.Column(column.ID)
		if !found {
			continue
		} else if !c.HasValues {
			c.Nulls = file.RecordCount
		}
		file.ValueCounts[column.ID], file.NullCounts[column.ID] = file.RecordCount, c.Nulls
		if column.Type.Kind.IsFloat() && (c.Lower != nil || !c.HasValues) { // a file with a NaN has no bounds
			file.NaNCounts[column.ID] = 0
		}
		if lower, upper := boundsOf(&c, column.Type, in.schema.Fields[i].Type); lower != nil && upper != nil {
			file.LowerBounds[column.ID], file.UpperBounds[column.ID] = lower, upper
		}
	}
	file.Partition, err = in.partitionOf(f)
	return file, err
}

// boundsOf returns a column's bounds as single values of a type, or nil. Java orders uuids as signed numbers, and Trino 434
// fails on the bounds of a fixed column whenever it plans by statistics.
func boundsOf(c *manifest.ColumnBounds, column schema.Type, shown spec.Type) (lower, upper []byte) {
	if c.Lower == nil || shown.Kind == spec.Fixed || shown.Kind == spec.UUID && !bytes.Equal(c.Lower, c.Upper) {
		return nil, nil
	}
	single := func(key []byte, zero float64) []byte {
		value, err := shownValue(nil, 0, c.Type, column, scalar.DecodeKey(nil, &c.Type, key))
		if err != nil {
			return nil
		} else if column.Kind.IsFloat() && scalar.Float(value) == 0 { // a key has one zero, and Iceberg puts -0.0 before 0.0
			value = scalar.AppendFloat(nil, zero, len(value))
		}
		return shown.Encode(value)
	}
	return single(c.Lower, math.Copysign(0, -1)), single(c.Upper, 0)
}

// shownValue converts a value of a column, which is stored in some type, to the type in which the column is shown. It goes through
// the conversions that a history has for a field id.
func shownValue(history convert.History, id int32, stored, column schema.Type, value []byte) ([]byte, error) {
	shown := schema.Field{ID: id, Type: ShownType(column)}
	if column.Kind == schema.Duration && !stored.Kind.IsInteger() { // a copy has the count
		shown.Type = column
	}
	switch cast, possible := history.Cast(&stored, &shown); {
	case !possible:
		return nil, fmt.Errorf("%s cannot be shown as %s", stored, shown.Type)
	case cast != nil:
		return cast(nil, value)
	}
	return value, nil
}

func (in *form) partitionOf(f *manifest.File) ([][]byte, error) {
	texts, values := in.own.Partition(f), make([][]byte, len(in.spec.Fields))
	for i, field := range in.spec.Fields {
		text := texts[field.FieldID-spec.FirstPartitionFieldID]
		if text == nil {
			continue
		}
		own, t := lake.FieldWithID(in.own.Layout.Schema, field.SourceID).Type, lake.FieldWithID(in.Schema, field.SourceID).Type
		value, err := scalar.Parse(nil, &own, []byte(*text))
		if err == nil {
			value, err = shownValue(convert.History{in.ofText}, field.SourceID, own, t, value)
		}
		if err != nil {
			return nil, fmt.Errorf("the partition value %q of %s cannot be shown: %w", *text, f.Object, err)
		}
		values[i] = TypeOf(t).Encode(value)
	}
	return values, nil
}
