package iceberg

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"lakefs-mount/internal/external/iceberg/spec"
)

// indexEntry is one version's line in the instant index. Its text is part of the lake's stored format.
type indexEntry struct {
	table     string // the table's UUID, as another table may take over the folder
	snapshot  int64  // or spec.NoSnapshot
	schema    int32
	time      int64 // in microseconds
	operation string
}

// The operations of the versions that are not a new snapshot.
const (
	opCreate   = "create"
	opAlter    = "alter"
	opRollback = "rollback"
)

const entryFormat = "%q %d %d %d %q"

func (e indexEntry) String() string {
	return fmt.Sprintf(entryFormat, e.table, e.snapshot, e.schema, e.time, e.operation)
}

func parseEntries(lines []string) ([]indexEntry, error) {
	entries := make([]indexEntry, len(lines))
	for i, line := range lines {
		e := &entries[i]
		if _, err := fmt.Sscanf(line, entryFormat, &e.table, &e.snapshot, &e.schema, &e.time, &e.operation); err != nil {
			return nil, fmt.Errorf("the lake's instant index has %[2]q for v%[1]d, which is not an Iceberg snapshot; attach the table again", i, line)
		}
	}
	return entries, nil
}

func (m *metadataFile) tableID() string { return fmt.Sprintf("%.36s", m.TableUUID) }

// indexer brings the instant index up to date with a metadata file.
type indexer struct {
	*metadataFile
	entries    []indexEntry
	isNumbered map[int64]bool
}

// extendIndex returns the index with an entry for each state of the main branch that is newer than its last entry. It follows the snapshot
// log, by which Iceberg travels in time, and numbers the ancestors that the log leaves out too. The last entry is then the current
// snapshot in the current schema.
func extendIndex(known []indexEntry, m *metadataFile) []indexEntry {
	x := indexer{metadataFile: m, entries: known, isNumbered: map[int64]bool{}}
	for _, e := range known {
		if e.table == m.tableID() {
			x.isNumbered[e.snapshot] = true
		}
	}
	last, hasLast := x.last()
	unseen := len(m.SnapshotLog)
	for unseen > 0 && (!hasLast || micros(m.SnapshotLog[unseen-1].TimestampMS) > last.time) {
		unseen--
	}
	for _, logged := range m.SnapshotLog[unseen:] {
		if s := m.snapshots[logged.SnapshotID]; s != nil {
			x.advanceTo(s, micros(logged.TimestampMS))
		}
	}
	now := micros(m.LastUpdatedMS)
	if current := m.snapshots[m.CurrentSnapshotID]; current != nil && x.isNumbered[current.ID] {
		x.advanceTo(current, now)
	} else if current != nil {
		x.advanceTo(current, micros(current.TimestampMS))
	}
	last, hasLast = x.last()
	now = max(now, last.time) // or the next read would take the end of the snapshot log for rollbacks
	switch {
	case !hasLast || last.snapshot != m.CurrentSnapshotID: // the table is new, or has been replaced by an empty one
		x.add(spec.NoSnapshot, m.CurrentSchemaID, now, opCreate)
	case last.schema != m.CurrentSchemaID:
		x.add(last.snapshot, m.CurrentSchemaID, now, opAlter)
	}
	return x.entries
}

func micros(millis int64) int64 {
	const mostMillis = 253402300799999 // the end of the year 9999
	return min(max(millis, 1), mostMillis) * 1000
}

// last returns the last entry, and whether it is of this table.
func (x *indexer) last() (e indexEntry, ok bool) {
	if len(x.entries) == 0 {
		return e, false
	}
	e = x.entries[len(x.entries)-1]
	return e, e.table == x.tableID()
}

func (x *indexer) add(snapshot int64, schema int32, time int64, operation string) {
	x.entries, x.isNumbered[snapshot] = append(x.entries, indexEntry{x.tableID(), snapshot, schema, time, operation}), true
}

// advanceTo adds the entries that lead to a snapshot which became the current one at a time.
func (x *indexer) advanceTo(s *spec.Snapshot, time int64) {
	var fresh []*spec.Snapshot // s and its ancestors, up to one that has a number
	for ; s != nil && !x.isNumbered[s.ID]; s = x.parentOf(s) {
		fresh, x.isNumbered[s.ID] = append(fresh, s), true
	}
	last, hasLast := x.last()
	// The steps of one move have consecutive times, so that no time leads to a state that readers never saw.
	if s != nil && s.ID != last.snapshot && !slices.Contains(fresh, s) {
		x.add(s.ID, max(last.schema, x.schemaOf(s)), time-int64(len(fresh)), opRollback)
	}
	for i, next := range slices.Backward(fresh) {
		at := time - int64(i)
		if i > 0 && (s == nil || !hasLast) { // the log has been cut, so only the snapshot knows its time
			at = min(at, micros(next.TimestampMS))
		}
		x.add(next.ID, x.schemaOf(next), at, fmt.Sprintf("%.40s", strings.ToLower(cmp.Or(next.Operation(), "unknown"))))
	}
}

func (m *metadataFile) parentOf(s *spec.Snapshot) *spec.Snapshot {
	if s.ParentID == nil {
		return nil
	}
	return m.snapshots[*s.ParentID]
}

// schemaOf returns the id of a snapshot's schema. An early writer did not record it.
func (m *metadataFile) schemaOf(s *spec.Snapshot) int32 {
	if s.SchemaID == nil || m.Schema(*s.SchemaID) == nil {
		return m.CurrentSchemaID
	}
	return *s.SchemaID
}
