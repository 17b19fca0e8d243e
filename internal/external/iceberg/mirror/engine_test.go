package mirror_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/external/iceberg/mirror"
	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/storage"
	"lakefs-mount/meta"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// engine reads a table from its metadata file by Iceberg's rules alone, and checks all that the metadata says about the files.
type engine struct {
	*testing.T
	store storage.Store
	*spec.Metadata
}

func newEngine(t *testing.T, l *lake.Lake, loaded *mirror.Table) *engine {
	e := &engine{T: t, store: l.Store}
	must(0, json.Unmarshal(e.read(loaded.MetadataLocation), &e.Metadata))
	if !bytes.Equal(must(e.MarshalJSON()), must(loaded.Metadata.MarshalJSON())) {
		t.Fatalf("%s does not hold the loaded metadata", loaded.MetadataLocation)
	}
	return e
}

func (e *engine) read(url string) []byte {
	name, isInStore := mirror.NameOf(e.store, url)
	if !isInStore {
		e.Fatalf("%s is outside the store", url)
	}
	return must(e.store.ReadFile(e.Context(), name, 1<<30)) // which finds no inline object
}

func (e *engine) snapshot(version int64) *spec.Snapshot {
	return e.Snapshot(e.Refs[fmt.Sprint("v", version)].SnapshotID)
}

// plannedFile is a data file of a snapshot.
type plannedFile struct {
	spec.Entry
	spec    *spec.PartitionSpec
	isAdded bool
	deleted *roaring.Bitmap
}

// plan returns a snapshot's data files, and the paths of all its live files and of those that it has removed.
func (e *engine) plan(s *spec.Snapshot) (files []*plannedFile, live, removed map[string]bool) {
	live, removed = map[string]bool{}, map[string]bool{}
	var deletes []spec.Entry
	counts, hasExisting := map[string]int64{}, false
	for _, listed := range must(spec.ReadManifestList(e.read(s.ManifestList))) {
		data := e.read(listed.Path)
		if int64(len(data)) != listed.Length {
			e.Fatalf("%s has another length than its list says", listed.Path)
		}
		for _, entry := range must(spec.ReadManifest(data, &listed)) {
			f, isOwn := &entry.File, entry.SnapshotID == s.ID && listed.AddedSnapshotID == s.ID
			if entry.Status == spec.Deleted {
				removed[f.Path] = isOwn
				continue
			} else if live[f.Path] || entry.SequenceNumber > s.SequenceNumber {
				e.Fatalf("%s is there twice, or is newer than its snapshot", f.Path)
			}
			live[f.Path] = true
			if counts["total-files-size"] += f.Size; f.Content != spec.Data {
				deletes = append(deletes, entry)
				counts["total-delete-files"]++
				counts["total-position-deletes"] += f.RecordCount
				continue
			}
			isAdded := isOwn && entry.Status == spec.Added
			files = append(files, &plannedFile{entry, e.Spec(listed.SpecID), isAdded, roaring.New()})
			counts["total-data-files"]++
			if counts["total-records"] += f.RecordCount; isAdded {
				counts["added-data-files"]++
				counts["added-records"] += f.RecordCount
			}
			if hasExisting = hasExisting || !isAdded; isAdded && hasExisting && s.Operation() == spec.Append {
				e.Fatalf("Spark's stream would miss %s, which follows an existing file", f.Path)
			}
		}
	}
	for key, n := range counts {
		if s.Summary[key] != fmt.Sprint(n) {
			e.Fatalf("%s is %d, and the summary is %v", key, n, s.Summary)
		}
	}
	for _, d := range deletes {
		data := e.read(d.File.Path)
		target := d.File.ReferencedDataFile
		byPath := must(spec.ReadPositionDeletes(bytes.NewReader(data), d.File.Size, ""))
		i := slices.IndexFunc(files, func(f *plannedFile) bool { return f.File.Path == target })
		if i < 0 || len(byPath) != 1 || int64(byPath[target].GetCardinality()) != d.File.RecordCount || files[i].deleted.Intersects(byPath[target]) ||
			string(d.File.LowerBounds[spec.DeleteFilePathID]) != target || string(d.File.UpperBounds[spec.DeleteFilePathID]) != target {
			e.Fatalf("%+v deletes %v", d, byPath)
		}
		if d.SequenceNumber >= files[i].SequenceNumber && e.samePartition(files[i], d.File.Partition) {
			files[i].deleted.Or(byPath[target])
		}
	}
	return files, live, removed
}

func (e *engine) samePartition(f *plannedFile, other [][]byte) bool {
	for i, field := range f.spec.Fields {
		t, a, b := e.CurrentSchema().Field(field.SourceID).Type, f.File.Partition[i], other[i]
		if (a == nil) != (b == nil) || a != nil && !bytes.Equal(must(t.Decode(a)), must(t.Decode(b))) {
			return false
		}
	}
	return true
}

// rows returns all rows that a data file holds, as JSON.
func (e *engine) rows(s *spec.Snapshot, f *plannedFile) (lines []string) {
	data := e.read(f.File.Path)
	file := must(parquetio.Open(bytes.NewReader(data), f.File.Size)) // as pyarrow, with the footer's entry for Arrow
	hinted := parquetio.LeafFields(nil, file.Schema().Fields)
	file, _, _ = parquetio.OpenExternal(bytes.NewReader(data), f.File.Size)
	shown := e.Schema(*s.SchemaID)
	for i, leaf := range parquetio.LeafFields(nil, file.Schema().Fields) {
		stored, as := hinted[i].Type, shown.Field(leaf.ID)
		own := must(mirror.TypeOf(stored).Own())
		if own.String() != stored.String() && stored.Kind != schema.Int8 && stored.Kind != schema.Int16 || as != nil && !promotes(mirror.TypeOf(stored), as.Type) {
			e.Fatalf("%s has %s, which cannot be read as %v", f.File.Path, hinted[i], as)
		}
	}
	for was := range shown.All() { // engines bind filters and streams to the newest schema
		if is := e.CurrentSchema().Field(was.ID); is != nil && (is.Required && !was.Required || len(is.Type.Fields) == 0 && !promotes(was.Type, is.Type)) {
			e.Fatalf("%+v would be taken for %+v", was, is)
		}
	}
	layout := batch.NewLayout(must(shown.Own()))
	plan := must(convert.History{}.NewPlan(batch.NewLayout(file.Schema()), layout, nil))
	nulls, splits := map[int32]int64{}, f.File.SplitOffsets
	for group := range file.NumRowGroups() {
		if _, offset := file.Outline(group, 0); len(splits) > 0 && splits[0] == offset {
			splits = splits[1:]
		} else if group == 0 && len(splits) > 0 {
			e.Fatalf("no split of %+v has the first row group", f.File)
		}
		must(0, file.RowGroup(group).Scan("", func(b *batch.Batch) error {
			b = must(plan.Apply(b, 0))
			for i, column := range layout.Columns {
				if values := &b.Columns[column.First]; !column.Field.Type.Kind.IsNested() {
					nulls[column.Field.ID] += int64(b.Rows - values.Values())
					e.checkValues(f, &shown.Fields[i], values)
				}
			}
			lines = appendJSON(lines, layout, b)
			return nil
		}))
	}
	for id, n := range nulls {
		if count, has := f.File.NullCounts[id]; has && (count != n || f.File.ValueCounts[id] != int64(len(lines))) {
			e.Fatalf("field %d has %d nulls in %+v", id, n, f.File)
		}
	}
	if int64(len(lines)) != f.File.RecordCount || int64(len(data)) != f.File.Size || len(splits) > 0 {
		e.Fatalf("%+v has %d rows, %d bytes, and no row groups at %v", f.File, len(lines), len(data), splits)
	}
	return lines
}

func promotes(from, to spec.Type) bool {
	return from.String() == to.String() || from.Kind == spec.Int && to.Kind == spec.Long || from.Kind == spec.Float && to.Kind == spec.Double ||
		from.Kind == spec.Decimal && to.Kind == spec.Decimal && from.Scale == to.Scale && from.Precision < to.Precision
}

// checkValues compares a column with the file's bounds and partition. As Java does, it decodes those by the newest schema.
func (e *engine) checkValues(f *plannedFile, field *spec.Field, values *batch.Column) {
	id, newest := field.ID, cmp.Or(e.CurrentSchema().Field(field.ID), field).Type
	lower, upper := f.File.LowerBounds[id], f.File.UpperBounds[id]
	partition := slices.IndexFunc(f.spec.Fields, func(p spec.PartitionField) bool { return p.SourceID == id })
	compare := func(a, b []byte) int {
		return newest.Compare(newest.Encode(must(newest.Decode(a))), newest.Encode(must(newest.Decode(b))))
	}
	if partition >= 0 && f.File.Partition[partition] != nil && values.Values() < len(values.Def) {
		e.Fatalf("%+v has a null in %s", f.File, field.Name)
	}
	for i := range values.Values() {
		value := field.Type.Encode(values.Value(i))
		if nans, isCounted := f.File.NaNCounts[id]; field.Type.IsNaN(value) && (lower != nil || isCounted && nans == 0) ||
			lower != nil && (compare(value, lower) < 0 || compare(value, upper) > 0) ||
			partition >= 0 && (f.File.Partition[partition] == nil || compare(value, f.File.Partition[partition]) != 0) {
			e.Fatalf("%+v has the value %x in %s", f.File, value, field.Name)
		}
	}
}

// scan returns a snapshot's rows, and those that an incremental read of it gives, both sorted.
func (e *engine) scan(s *spec.Snapshot) (live, added []string) {
	files, _, _ := e.plan(s)
	for _, f := range files {
		for i, row := range e.rows(s, f) {
			if !f.deleted.ContainsInt(i) {
				live = append(live, row)
			}
			if f.isAdded {
				added = append(added, row)
			}
		}
	}
	slices.Sort(live)
	slices.Sort(added)
	return live, added
}

func appendJSON(lines []string, layout *batch.Layout, b *batch.Batch) []string {
	rows := textio.NewJSONRows(layout, b)
	for range b.Rows {
		lines = append(lines, string(rows.Next(nil)))
	}
	return lines
}

// ownRows returns the rows of one of the lake's folders, sorted, in the columns and types of a snapshot.
func (e *engine) ownRows(tree *read.Tree, folder string, s *spec.Snapshot) (lines []string) {
	rows := must(tree.Rows(e.Context(), folder)).Relation
	layout := batch.NewLayout(must(e.Schema(*s.SchemaID).Own()))
	own := convert.MapFields(rows.Projection.Layout.Schema.Fields, func(_ int, f *schema.Field) {
		if f.Type.Kind == schema.Duration {
			f.Type = schema.Type{Kind: schema.Int64}
		}
	})
	plan := must(convert.History{}.NewPlan(batch.NewLayout(schema.Schema{Fields: own}), layout, nil))
	must(0, rows.ScanAll(e.Context()).Each(func(b *batch.Batch) error {
		lines = appendJSON(lines, layout, must(plan.Apply(b, 0)))
		return nil
	}))
	slices.Sort(lines)
	return lines
}

// checkSnapshot compares a snapshot with its version, and with its parent.
func (e *engine) checkSnapshot(tree *read.Tree, table string, s *spec.Snapshot) {
	version := s.SequenceNumber - 1
	live, added := e.scan(s)
	if want := e.ownRows(tree, fmt.Sprintf("%s/v%d", table, version), s); !slices.Equal(live, want) {
		e.Fatalf("v%d has\n%s\nand its snapshot\n%s", version, want, live)
	}
	parent := e.snapshot(version - 1)
	if parent == nil {
		return
	} else if *s.ParentID != parent.ID {
		e.Fatalf("v%d has the parent %d", version, *s.ParentID)
	}
	if operation := s.Operation(); operation == spec.Append || operation == spec.Replace {
		if operation == spec.Replace {
			added = nil
		}
		c := must(meta.Query(e.Context(), tree, func(tx *meta.Tx) (meta.Commit, error) { return tx.Commit(must(tree.FindTable(tx, table)), version) }))
		want := e.ownRows(tree, fmt.Sprintf("%s/changes/%d..%d", table, version-1, version), s)
		if c.Updated+c.Deleted > 0 || !slices.Equal(added, want) {
			e.Fatalf("v%d, the %s %+v, adds\n%s\nand has inserted\n%s", version, operation, c, added, want)
		}
	}
}

// checkRemovals expects a snapshot that has just been made from its parent to list the files that it no longer has.
func (e *engine) checkRemovals(s, parent *spec.Snapshot) {
	_, is, removed := e.plan(s)
	_, was, _ := e.plan(parent)
	for path := range was {
		if !is[path] && !removed[path] {
			e.Fatalf("v%d does not say that it removes %s", s.SequenceNumber-1, path)
		}
	}
}
