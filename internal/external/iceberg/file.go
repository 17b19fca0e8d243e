package iceberg

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/schema"
)

// file is a data file or a delete file of a manifest. It is immutable.
type file struct {
	content        spec.Content
	recorded, path string // the path as the manifest has it, and the whole path here
	size, rows     int64
	snapshotID     int64 // of the snapshot that added it
	sequenceNumber int64
	partitioning   *spec.PartitionSpec
	partition      [][]byte
	metrics        metrics

	equalityIDs []int32
	target      string // the recorded path of the only data file that position deletes apply to, if that is known
	// A deletion vector is a range of its file.
	vectorOffset, vectorSize int64
}

func (h *history) newFile(e *spec.Entry, partitioning *spec.PartitionSpec) (_ *file, err error) {
	d := &e.File
	f := &file{
		content: d.Content, recorded: d.Path, size: d.Size, rows: d.RecordCount, snapshotID: e.SnapshotID, sequenceNumber: e.SequenceNumber,
		partitioning: partitioning, partition: d.Partition, metrics: metricsOf(d), equalityIDs: d.EqualityIDs, target: d.ReferencedDataFile,
	}
	if least := d.LowerBounds[spec.DeleteFilePathID]; f.target == "" && bytes.Equal(least, d.UpperBounds[spec.DeleteFilePathID]) {
		f.target = string(least)
	}
	isVector := d.Content == spec.PositionDeletes && d.Format == spec.Puffin
	switch {
	case d.IsEncrypted:
		return nil, errEncrypted
	case d.Format != spec.Parquet && !isVector:
		return nil, tablelog.FeatureError(fmt.Sprintf("files in the format %.40q", d.Format))
	case len(d.Partition) != len(partitioning.Fields):
		return nil, fmt.Errorf("%.200q has %d partition values, and its partition spec has %d fields", d.Path, len(d.Partition), len(partitioning.Fields))
	case d.Content == spec.EqualityDeletes && len(d.EqualityIDs) == 0:
		return nil, fmt.Errorf("the equality delete file %.200q names no columns", d.Path)
	case isVector && (f.target == "" || d.ContentOffset <= 0 || d.ContentSize < vectorFraming || max(d.ContentOffset, d.ContentSize) > math.MaxInt32):
		return nil, fmt.Errorf("a deletion vector in %.200q has no data file, or no valid range", d.Path)
	case isVector:
		f.vectorOffset, f.vectorSize = d.ContentOffset, d.ContentSize
	}
	f.path, err = h.pathOf(d.Path)
	return f, err
}

// identity returns the single value that the file's partition gives a column, or nil for null.
func (f *file) identity(column int32) (value []byte, isGiven bool) {
	for i, p := range f.partitioning.Fields {
		if p.SourceID == column && p.Transform == spec.Identity {
			return f.partition[i], true
		}
	}
	return nil, false
}

// metrics is a file's null counts and bounds. They stay encoded, since a table may have many files and a filter asks for few columns.
type metrics []byte

func metricsOf(d *spec.DataFile) (m metrics) {
	add := func(id int32) {
		nulls, isCounted := d.NullCounts[id]
		if !isCounted || nulls < 0 || nulls == math.MaxInt64 {
			nulls = -1
		}
		m = binary.AppendUvarint(binary.AppendUvarint(m, uint64(uint32(id))), uint64(nulls+1))
		m = batch.AppendSized(batch.AppendSized(m, d.LowerBounds[id]), d.UpperBounds[id])
	}
	for id := range d.NullCounts {
		add(id)
	}
	for id := range d.UpperBounds {
		if _, isAdded := d.NullCounts[id]; !isAdded {
			add(id)
		}
	}
	return bytes.Clone(m)
}

// column returns a column's count of nulls, or -1, and its bounds as single values. A bound that is not known is empty.
func (m metrics) column(wanted int32) (nulls int64, lower, upper []byte) {
	for rest := []byte(m); len(rest) > 0; {
		var id int64
		id, rest = batch.CutNumber(rest)
		nulls, rest = batch.CutNumber(rest)
		lower, rest = batch.CutSized(rest)
		if upper, rest = batch.CutSized(rest); int32(id) == wanted {
			return nulls - 1, lower, upper
		}
	}
	return -1, nil, nil
}

// tableFile is a file under one definition. It implements manifest.Foreign.
type tableFile struct {
	*file
	definition *definition
	deletes    []*file // the delete files that apply to it
}

var (
	_ view.Bounder       = (*tableFile)(nil)
	_ view.Renamer       = (*tableFile)(nil)
	_ tablelog.Checkable = (*tableFile)(nil)
)

func (f *tableFile) Open(ctx context.Context) (storage.Object, error) {
	return f.definition.folder.Open(ctx, f.path)
}

func (f *tableFile) RequiredFiles() []string {
	names := []string{f.path}
	for _, d := range f.deletes {
		names = append(names, d.path)
	}
	return names
}

// Partition gives the values of identity partitions, which Iceberg's readers prefer to the file's own column too.
func (f *tableFile) Partition(column string, t *schema.Type) (value []byte, isGiven bool, err error) {
	id := idOf(column)
	source, isColumn := f.definition.types[id]
	if value, isGiven = f.identity(id); !isColumn || value == nil {
		return nil, isGiven && isColumn, nil
	} else if value, err = source.Decode(value); err != nil {
		return nil, true, err
	}
	// A range of changes shows the file in the types of a later version.
	own, _ := source.Own()
	if cast, isPossible := convert.CastFor(&own, t, true); !isPossible {
		err = fmt.Errorf("its type %s does not fit %s", own, t)
	} else if cast != nil {
		value, err = cast([]byte{}, value)
	}
	return value, true, err
}

// Renamed applies the table's name mapping to a file that has no field ids.
func (f *tableFile) Renamed(stored []schema.Field) []schema.Field {
	if slices.ContainsFunc(stored, func(f schema.Field) bool { return f.ID != 0 }) {
		return stored
	}
	return withMappedIDs(stored, f.definition.nameMapping)
}

// Bounds returns what the manifest says about a column.
func (f *tableFile) Bounds(column string, t *schema.Type) view.Bounds {
	id := idOf(column)
	source := f.definition.types[id]
	nulls, lower, upper := f.metrics.column(id)
	var b view.Bounds
	if own, _ := source.Own(); len(upper) > 0 && f.definition.trustsBounds(source.Kind) && convert.SameValues(&own, t) {
		least, lowerErr := source.Decode(lower)
		most, upperErr := source.Decode(upper)
		if lowerErr == nil && upperErr == nil {
			if b = view.Between(t, least, most); bytes.Compare(b.Lower, b.Upper) > 0 {
				b = view.Bounds{}
			}
		}
	}
	b.HasNulls, b.HasValues = nulls != 0, nulls != f.rows || len(upper) > 0
	return b
}

// trustsBounds reports whether all writers bound a kind of type alike. They differ on NaN, and on the order of UUIDs. The bounds of a file
// that was added as it is may count time in that file's own unit.
func (h *history) trustsBounds(kind spec.Kind) bool {
	switch kind {
	case spec.Boolean, spec.Int, spec.Long, spec.Decimal, spec.Date, spec.String, spec.Binary:
		return true
	case spec.Time, spec.Timestamp, spec.TimestampTZ, spec.TimestampNS, spec.TimestampTZNS:
		return h.nameMapping == nil
	}
	return false
}
