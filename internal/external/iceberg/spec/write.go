package spec

import (
	"bytes"
	"cmp"
	"compress/flate"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/twmb/avro/ocf"
	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/external/avroio"
	"lakefs-mount/parquetio"
)

// Manifest is what WriteManifest writes.
type Manifest struct {
	Path    string
	Schema  *Schema
	Spec    *PartitionSpec // of Identity fields
	Content Content        // Data or Deletes
	// SnapshotID and SequenceNumber are those of the snapshot that adds the manifest.
	SnapshotID, SequenceNumber int64
	Entries                    []Entry
}

// WriteManifest returns the bytes of a manifest, and its entry for a manifest list, with the counts and partition bounds. The same
// manifest has the same length every time.
func WriteManifest(m *Manifest) ([]byte, ManifestFile, error) {
	listed := ManifestFile{
		Path: m.Path, SpecID: m.Spec.ID, Content: m.Content, AddedSnapshotID: m.SnapshotID,
		SequenceNumber: m.SequenceNumber, MinSequenceNumber: m.SequenceNumber, Partitions: make([]FieldSummary, len(m.Spec.Fields)),
	}
	types := make([]Type, len(m.Spec.Fields))
	for i, p := range m.Spec.Fields {
		source := m.Schema.Field(p.SourceID)
		if source == nil || p.Transform != Identity {
			return nil, listed, fmt.Errorf("the partition field %q is not a column's identity", p.Name)
		}
		types[i] = source.Type
	}
	for i := range m.Entries {
		if err := listed.count(&m.Entries[i], types); err != nil {
			return nil, listed, err
		}
	}
	schemaText, err := json.Marshal(m.Schema)
	specText, specErr := json.Marshal(m.Spec.Fields)
	if err = cmp.Or(err, specErr); err != nil {
		return nil, listed, err
	}
	header := map[string]any{
		"schema": string(schemaText), "schema-id": m.Schema.ID, "partition-spec": string(specText), "partition-spec-id": m.Spec.ID,
		"content": map[Content]string{Data: "data", Deletes: "deletes"}[m.Content],
	}
	data, err := writeRecords(entrySchema(m.Spec, types), header, m.Entries, func(out *encoder, e *Entry) { out.entry(e, types) })
	listed.Length = int64(len(data))
	return data, listed, err
}

// count adds an entry to the manifest's counts and bounds.
func (m *ManifestFile) count(e *Entry, types []Type) error {
	switch rows := e.File.RecordCount; e.Status {
	case Added:
		m.AddedFiles, m.AddedRows = m.AddedFiles+1, m.AddedRows+rows
	case Existing:
		m.ExistingFiles, m.ExistingRows = m.ExistingFiles+1, m.ExistingRows+rows
	case Deleted:
		m.DeletedFiles, m.DeletedRows = m.DeletedFiles+1, m.DeletedRows+rows
	}
	if e.Status != Deleted && e.SequenceNumber != Inherited {
		m.MinSequenceNumber = min(m.MinSequenceNumber, e.SequenceNumber)
	}
	if len(e.File.Partition) != len(types) {
		return fmt.Errorf("%s has %d partition values for %d fields", e.File.Path, len(e.File.Partition), len(types))
	}
	for i, value := range e.File.Partition {
		s, t := &m.Partitions[i], types[i]
		if value == nil {
			s.ContainsNull = true
			continue
		}
		decoded, err := t.Decode(value)
		if err != nil {
			return fmt.Errorf("the partition of %s: %w", e.File.Path, err)
		}
		if value = t.Encode(decoded); t.IsNaN(value) {
			s.ContainsNaN = true
			continue
		}
		if s.Lower == nil || t.Compare(value, s.Lower) < 0 {
			s.Lower = value
		}
		if s.Upper == nil || t.Compare(value, s.Upper) > 0 {
			s.Upper = value
		}
	}
	return nil
}

// WriteManifestList returns the bytes of a snapshot's manifest list. It uses the snapshot's ID, ParentID and SequenceNumber.
func WriteManifestList(s *Snapshot, manifests []ManifestFile) ([]byte, error) {
	header := map[string]any{"snapshot-id": s.ID, "parent-snapshot-id": "null", "sequence-number": s.SequenceNumber}
	if s.ParentID != nil {
		header["parent-snapshot-id"] = *s.ParentID
	}
	return writeRecords(listSchema(), header, manifests, (*encoder).manifestFile)
}

func writeRecords[T any](schemaText string, header map[string]any, records []T, encode func(*encoder, *T)) ([]byte, error) {
	parsed, err := avroio.Compile(schemaText)
	if err != nil {
		return nil, err
	}
	metadata := map[string][]byte{"format-version": fmt.Append(nil, FormatVersion)}
	for key, value := range header {
		metadata[key] = fmt.Append(nil, value)
	}
	var out bytes.Buffer
	file, err := ocf.NewWriter(&out, parsed, ocf.WithMetadata(metadata), ocf.WithCodec(ocf.DeflateCodec(flate.BestSpeed)),
		ocf.WithSyncMarker(xxh3.HashString128(schemaText).Bytes()))
	if err != nil {
		return nil, err
	}
	var record encoder
	for i := 0; i < len(records) && err == nil; i++ {
		record = record[:0]
		encode(&record, &records[i])
		_, err = file.Write(record)
	}
	err = errors.Join(err, file.Close())
	return out.Bytes(), err
}

// encoder is the bytes of an Avro record. Its methods follow the schemas in avro_schema.go.
type encoder []byte

func (out *encoder) long(values ...int64) {
	for _, n := range values {
		*out = binary.AppendVarint(*out, n)
	}
}

func (out *encoder) bytes(value []byte) {
	out.long(int64(len(value)))
	*out = append(*out, value...)
}

func (out *encoder) bool(value bool) {
	if *out = append(*out, 0); value {
		(*out)[len(*out)-1] = 1
	}
}

// optional writes the branch of a union with null, and returns isSet.
func (out *encoder) optional(isSet bool) bool {
	if isSet {
		out.long(1)
	} else {
		out.long(0)
	}
	return isSet
}

// writeArray writes an optional array, which is null if it has no items.
func writeArray[T any](out *encoder, items []T, write func(T)) {
	if out.optional(len(items) > 0) {
		out.long(int64(len(items)))
		for _, item := range items {
			write(item)
		}
		out.long(0)
	}
}

func writeMetric[V any](out *encoder, metric map[int32]V, write func(V)) {
	writeArray(out, slices.Sorted(maps.Keys(metric)), func(id int32) {
		out.long(int64(id))
		write(metric[id])
	})
}

func (out *encoder) manifestFile(m *ManifestFile) {
	out.bytes([]byte(m.Path))
	out.long(m.Length, int64(m.SpecID), int64(m.Content), m.SequenceNumber, m.MinSequenceNumber, m.AddedSnapshotID)
	out.long(int64(m.AddedFiles), int64(m.ExistingFiles), int64(m.DeletedFiles), m.AddedRows, m.ExistingRows, m.DeletedRows)
	// The array is never null, because Java's pruning of manifests indexes it.
	out.optional(true)
	for _, s := range m.Partitions {
		out.long(1)
		out.bool(s.ContainsNull)
		out.optional(true)
		out.bool(s.ContainsNaN)
		for _, bound := range [][]byte{s.Lower, s.Upper} {
			if out.optional(bound != nil) {
				out.bytes(bound)
			}
		}
	}
	out.long(0)
}

func (out *encoder) entry(e *Entry, partition []Type) {
	f, long := &e.File, func(n int64) { out.long(n) }
	out.long(int64(e.Status))
	for _, n := range []int64{e.SnapshotID, e.SequenceNumber, e.FileSequenceNumber} {
		if out.optional(n != Inherited) {
			out.long(n)
		}
	}
	out.long(int64(f.Content))
	out.bytes([]byte(f.Path))
	out.bytes([]byte(cmp.Or(f.Format, Parquet)))
	for i, value := range f.Partition {
		if out.optional(value != nil) {
			out.single(partition[i], value)
		}
	}
	out.long(f.RecordCount, f.Size)
	for _, counts := range []map[int32]int64{f.ColumnSizes, f.ValueCounts, f.NullCounts, f.NaNCounts} {
		writeMetric(out, counts, long)
	}
	writeMetric(out, f.LowerBounds, out.bytes)
	writeMetric(out, f.UpperBounds, out.bytes)
	out.optional(false) // key_metadata
	writeArray(out, f.SplitOffsets, long)
	writeArray(out, f.EqualityIDs, func(id int32) { out.long(int64(id)) })
	out.optional(false) // sort_order_id
	if out.optional(f.ReferencedDataFile != "") {
		out.bytes([]byte(f.ReferencedDataFile))
	}
}

// single writes a single value that count has checked.
func (out *encoder) single(t Type, single []byte) {
	value, _ := t.Decode(single)
	switch t.Kind {
	case Boolean, Float, Double, UUID, Fixed:
		*out = append(*out, value...)
	case String, Binary:
		out.bytes(value)
	case Decimal:
		value, _ = parquetio.AppendDecimal(nil, single, 16)
		*out = append(*out, value[16-decimalBytes(t.Precision):]...)
	default:
		out.long(batch.Int(value))
	}
}
