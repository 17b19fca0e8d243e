package mirror

import (
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/google/uuid"

	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/lake"
	"lakefs-mount/meta"
)

// defaultProperties make engines write what the lake takes in at the least cost. A table's own properties replace them.
var defaultProperties = map[string]string{
	"write.delete.mode": "merge-on-read", "write.update.mode": "merge-on-read", "write.merge.mode": "merge-on-read",
	"write.parquet.compression-codec":    "zstd",
	"write.parquet.row-group-size-bytes": "16777216", // the chunks of a much larger row group would be encoded again
	"commit.manifest-merge.enabled":      "false",    // a commit would have to read the merged manifests
}

// The properties that name a table's key and precombine columns, with commas between them.
const (
	KeyProperty        = "key"
	PrecombineProperty = "precombine"
)

// PropertiesOf returns the table properties of a definition. They have the table's options under their own names.
func PropertiesOf(d meta.Definition) map[string]string {
	properties := maps.Clone(defaultProperties)
	maps.Copy(properties, d.Properties)
	maps.Copy(properties, lake.OptionsOf(d))
	for name, ids := range map[string][]int32{KeyProperty: d.Key, PrecombineProperty: d.Precombine} {
		if len(ids) > 0 {
			properties[name] = strings.Join(d.NamesOf(ids), ",")
		}
	}
	properties["gc.enabled"] = "false" // or else an engine's DROP TABLE PURGE and expire_snapshots would delete the lake's files
	return properties
}

// Staged returns the metadata of a table that has an id and a definition, and no version yet.
func Staged(l *lake.Lake, id string, d meta.Definition) *spec.Metadata {
	partitions := SpecOf(d)
	tableUUID, _ := uuid.Parse(id) // an id has 32 hex digits
	return &spec.Metadata{
		FormatVersion: spec.FormatVersion, TableUUID: tableUUID.String(), Location: URL(l.Store, lake.LocationOf(id)),
		LastUpdatedMS: millis(d.Time), LastColumnID: d.LastFieldID, CurrentSchemaID: int32(d.Version), Schemas: []spec.Schema{SchemaOf(d)},
		DefaultSpecID: partitions.ID, PartitionSpecs: []spec.PartitionSpec{partitions},
		LastPartitionID: spec.FirstPartitionFieldID + int32(len(d.Partitioning)) - 1,
		Properties:      PropertiesOf(d), CurrentSnapshotID: spec.NoSnapshot, Refs: map[string]spec.Ref{},
	}
}

// millis rounds down, so that time travel to a commit's exact time finds it.
func millis(micros int64) int64 { return time.UnixMicro(micros).UnixMilli() }

// metadataOf returns the metadata with some snapshots, the last of which is the newest version's.
func (g *generator) metadataOf(snapshots []spec.Snapshot) *spec.Metadata {
	m, newest := Staged(g.lake, g.entry.ID, g.definition), &snapshots[len(snapshots)-1]
	m.Snapshots, m.Schemas = snapshots, nil
	m.CurrentSnapshotID, m.LastSequenceNumber, m.LastUpdatedMS = newest.ID, newest.SequenceNumber, newest.TimestampMS
	for i := range snapshots {
		s := &snapshots[i]
		m.Refs[fmt.Sprint("v", versionOf(s))] = spec.Ref{SnapshotID: s.ID, Type: spec.Tag}
		if i == 0 || *s.SchemaID != *snapshots[i-1].SchemaID {
			m.Schemas = append(m.Schemas, g.forms[int64(*s.SchemaID)].schema)
		}
		// Time travel finds the last entry that is not later than a time, so the log must have no gap, nor one millisecond twice.
		if i > 0 && versionOf(s) != versionOf(&snapshots[i-1])+1 {
			m.SnapshotLog = nil
		} else if i > 0 && s.TimestampMS == snapshots[i-1].TimestampMS {
			m.SnapshotLog = m.SnapshotLog[:len(m.SnapshotLog)-1]
		}
		m.SnapshotLog = append(m.SnapshotLog, spec.SnapshotLogEntry{SnapshotID: s.ID, TimestampMS: s.TimestampMS})
	}
	for _, tag := range g.tags {
		if ref, isShown := m.Refs[fmt.Sprint("v", tag.Version)]; isShown {
			m.Refs[tag.Name] = ref
		}
	}
	m.Refs[spec.MainBranch] = spec.Ref{SnapshotID: newest.ID, Type: spec.Branch}
	return m
}
