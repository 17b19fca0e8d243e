package delta

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/external/tablefolder"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/schema"
)

// file is a validated Add. It is immutable.
type file struct {
	*Add
	path       string // the full path, as one file may be named in several ways
	rows       int64  // the rows that are not deleted, or manifest.Uncounted
	nullCounts string // a JSON object, or empty
}

func newFile(folder tablefolder.Folder, add *Add) (*file, error) {
	name, err := nameOf(folder, add.Path)
	if err == nil {
		err = add.DeletionVector.check(folder)
	}
	f := &file{Add: add, path: folder.Path(name), rows: manifest.Uncounted}
	for key, value := range jsonMembers(string(add.Stats)) {
		switch key {
		case "numRecords":
			if rows, err := strconv.ParseInt(value, 10, 64); err == nil && rows >= add.DeletionVector.rows() {
				f.rows = rows - add.DeletionVector.rows()
			}
		case "nullCount":
			f.nullCounts = value
		}
	}
	return f, err
}

// tableFile is a file with the table definition of one version. It implements manifest.Foreign and tablelog.Checkable.
type tableFile struct {
	*file
	table *table
}

func (f *tableFile) Open(ctx context.Context) (storage.Object, error) {
	return f.table.folder.Open(ctx, f.path)
}

func (f *tableFile) RequiredFiles() []string {
	if vector := f.DeletionVector; vector != nil && vector.StorageType != inlineStorage {
		name, _ := vector.name(f.table.folder) // newFile has checked it
		return []string{f.path, name}
	}
	return []string{f.path}
}

func (f *tableFile) Partition(column string, t *schema.Type) (value []byte, isGiven bool, err error) {
	if !slices.ContainsFunc(f.table.partitions, func(name string) bool { return strings.EqualFold(name, column) }) {
		return nil, false, nil
	}
	value, err = parsePartition(t, f.partitionText(column))
	return value, true, err
}

// partitionText returns a partition value as the log has it, or "" for null.
func (f *file) partitionText(column string) string {
	text, found := f.PartitionValues[column]
	if !found {
		for name, other := range f.PartitionValues {
			if strings.EqualFold(name, column) {
				text = other
			}
		}
	}
	if text == nil {
		return ""
	}
	return *text
}

func (t *table) viewFiles(files []*file) []manifest.File {
	const mostMillis = 1 << 47 // keeps a bogus time from overflowing
	described := make([]manifest.File, len(files))
	for i, f := range files {
		millis := min(max(f.ModificationTime, 1), mostMillis)
		described[i] = manifest.File{
			Blob: manifest.Blob{Object: f.path, Size: max(f.Size, 0), Foreign: &tableFile{f, t}}, Seq: millis, Time: millis * 1000, Rows: f.rows,
		}
		if vector := f.DeletionVector; vector != nil {
			described[i].Bitmap = view.GivenBitmap(vector.id(), func(ctx context.Context) (*roaring.Bitmap, error) {
				return vector.read(ctx, t.folder, f.path)
			})
		}
	}
	return described
}

// maskedFields returns the table's fields, with Masked set on each integer column unless the statistics show that no file has a null in
// it. pandas reads a masked column with a nullable dtype.
func (t *table) maskedFields(files []*file) []schema.Field {
	fields, counted := slices.Clone(t.Schema.Fields), map[string]*schema.Field{}
	for i := range fields {
		f := &fields[i]
		switch name := t.Naming.Of(f).Name; {
		case !f.Type.Kind.IsInteger() || f.Required:
		case slices.Contains(t.partitions, name):
			f.Masked = slices.ContainsFunc(files, func(f *file) bool { return f.partitionText(name) == "" })
		default:
			counted[name] = f
		}
	}
	filled := map[*schema.Field]int{} // how many files, from the first on, have no null in the column
	for i := 0; i < len(files) && len(counted) > 0; i++ {
		for name, nulls := range jsonMembers(files[i].nullCounts) {
			if f := counted[name]; f != nil && nulls == "0" && filled[f] == i {
				filled[f]++
			}
		}
	}
	for _, f := range counted {
		f.Masked = filled[f] < len(files)
	}
	return fields
}
