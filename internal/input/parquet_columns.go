package input

import (
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// parquetColumns returns the columns that a file asks of a table.
func (s *Reader) parquetColumns(from *file, parquet *parquetio.File, declared schema.Schema) ([]schema.Field, error) {
	columns, err := newFrame(parquet, declared)
	if err != nil {
		return nil, err
	}
	fields := markAllNull(parquet, batch.NewLayout(columns.Schema).Columns, declared.Fields, len(s.files) > 1)
	for _, name := range columns.unnamed {
		switch known := declared.Find(name); {
		case columns.onlyCounts() && (known < 0 || !declared.Fields[known].Type.Kind.IsInteger()):
			fields = slices.DeleteFunc(fields, func(f schema.Field) bool { return f.Name == name })
		case known < 0:
			s.noticeAbout(from, textio.IndexKeptNotice(name))
		}
	}
	for i := range fields {
		column := &fields[i]
		replaceOddZones(&column.Type, func(zone string) {
			if declared.Find(column.Name) < 0 {
				s.notice("%q has the time zone %s, which some readers fail on, so it keeps its instants in UTC; "+
					"--schema can give it a zone like Asia/Kolkata", column.Name, zone)
			}
		})
	}
	return fields, nil
}

// replaceOddZones puts UTC for each zone that could not be declared.
func replaceOddZones(t *schema.Type, report func(zone string)) {
	for i := range t.Fields {
		replaceOddZones(&t.Fields[i].Type, report)
	}
	if t.Zone != "" && scalar.PortableZone(t.Zone) != t.Zone {
		report(t.Zone)
		t.Zone = scalar.PortableZone(t.Zone)
	}
}

// countMicroseconds gives that unit to the timestamp at a path. Between files, nanoseconds
// count as wider, but they cannot hold the years of every INT96 file.
func countMicroseconds(fields []schema.Field, path []string) {
	i := schema.Schema{Fields: fields}.Find(path[0])
	switch {
	case i < 0:
	case len(path) > 1:
		countMicroseconds(fields[i].Type.Fields, path[1:])
	case fields[i].Type.Kind == schema.Timestamp:
		fields[i].Type.Unit = schema.Micro
	}
}

// withZoneOf returns an input's fields, in which the timestamp at a path has a zone if the table's has one.
func withZoneOf(table, input []schema.Field, path []string) []schema.Field {
	ours, theirs := schema.Schema{Fields: table}.Find(path[0]), schema.Schema{Fields: input}.Find(path[0])
	if ours < 0 || theirs < 0 {
		return input
	}
	input = slices.Clone(input)
	if t := &input[theirs].Type; len(path) > 1 {
		t.Fields = withZoneOf(table[ours].Type.Fields, t.Fields, path[1:])
	} else {
		t.Zone = table[ours].Type.Zone
	}
	return input
}
