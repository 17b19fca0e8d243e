package iceberg

import (
	"fmt"
	"strings"
	"testing"

	"lakefs-mount/internal/external/iceberg/spec"
)

// metadataOf takes snapshots as "ID<PARENT", and the snapshot log as "ID@MILLISECONDS", whose last entry is current. Snapshot N was
// written at N milliseconds.
func metadataOf(snapshots, log string) *metadataFile {
	m := &metadataFile{snapshots: map[int64]*spec.Snapshot{}}
	m.CurrentSnapshotID, m.Schemas = spec.NoSnapshot, []spec.Schema{{}}
	for text := range strings.FieldsSeq(snapshots) {
		s := &spec.Snapshot{ParentID: new(int64), SchemaID: new(int32), Summary: map[string]string{"operation": "append"}}
		must(fmt.Sscanf(text, "%d<%d", &s.ID, s.ParentID))
		s.TimestampMS, m.snapshots[s.ID] = s.ID, s
	}
	for text := range strings.FieldsSeq(log) {
		must(fmt.Sscanf(text, "%d@%d", &m.CurrentSnapshotID, &m.LastUpdatedMS))
		m.SnapshotLog = append(m.SnapshotLog, spec.SnapshotLogEntry{SnapshotID: m.CurrentSnapshotID, TimestampMS: m.LastUpdatedMS})
	}
	return m
}

func TestEachStateOfMainIsNumberedOnce(t *testing.T) {
	var entries []indexEntry
	see := func(m *metadataFile, want string) {
		t.Helper()
		var lines, added []string
		for _, e := range entries {
			lines = append(lines, e.String())
		}
		entries = extendIndex(must(parseEntries(lines)), m)
		for _, e := range entries[len(lines):] {
			added = append(added, fmt.Sprintf("%s %d@%d", e.operation, e.snapshot, e.time))
		}
		if got := strings.Join(added, ", "); got != want || len(extendIndex(entries, m)) != len(entries) {
			t.Errorf("got %q, want %q and then nothing", got, want)
		}
	}
	see(metadataOf("", ""), "create -1@1000")
	see(metadataOf("2<0 3<2 4<3", "3@3 4@4"), "append 2@2000, append 3@3000, append 4@4000")
	// Main is rolled back, and then fast-forwarded to a branch. Snapshot 9 is on another branch.
	see(metadataOf("2<0 3<2 4<3 5<3 6<5 9<6", "3@3 4@4 3@10 6@11"), "rollback 3@10000, append 5@10999, append 6@11000")
	// The writer's clock is behind.
	see(metadataOf("6<5 7<6 8<7", "6@11 7@7 8@8"), "append 7@7999, append 8@8000")
	// Snapshots have come and expired unseen.
	m := metadataOf("21<20", "21@21")
	see(m, "append 21@21000")
	m.Schemas, m.CurrentSchemaID, m.LastUpdatedMS = append(m.Schemas, spec.Schema{ID: 1}), 1, 22
	see(m, "alter 21@22000")
	m.CurrentSnapshotID, m.SnapshotLog, m.LastUpdatedMS = spec.NoSnapshot, nil, 23
	see(m, "create -1@23000")
	// The clock of the writer that changes the schema is behind.
	m = metadataOf("30<0 31<30", "30@30 31@31")
	m.Schemas, m.CurrentSchemaID, m.LastUpdatedMS = append(m.Schemas, spec.Schema{ID: 1}), 1, 29
	see(m, "append 30@30000, append 31@31000, alter 31@31000")
	m = metadataOf("21<0", "21@21")
	m.TableUUID = "another"
	see(m, "append 21@21000")
}
