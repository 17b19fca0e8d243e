package input

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/cache"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// Object is a Parquet file that an engine has written into a store. Its columns match the table's by field id, or by name if it has no
// ids. Only Feed and Batches read it, and all the objects of a Reader must be in one store.
type Object struct {
	Store    storage.Store
	Name     string
	Skip     *roaring.Bitmap // the numbers of the rows to leave out, or nil
	FieldIDs FieldIDs
}

// FieldIDs translates the field ids of an Object to the table's.
type FieldIDs struct {
	known map[int32]int32
	last  int32 // a file's id up to this that is not known is of a dropped field
}

// NewFieldIDs pairs the fields that files have with the table's, by name. If there are none, files have the table's own ids, of which
// last is the greatest that it has ever had.
func NewFieldIDs(files, table schema.Schema, last int32) FieldIDs {
	if len(files.Fields) == 0 {
		files = table
	}
	ids := FieldIDs{map[int32]int32{}, last}
	ids.pair(files.Fields, table.Fields, schema.Struct)
	return ids
}

func (ids *FieldIDs) pair(theirs, ours []schema.Field, parent schema.Kind) {
	index := schema.Schema{Fields: ours}.Index()
	for i, f := range theirs {
		if ids.last = max(ids.last, f.ID); parent == schema.Struct {
			i = index.Find(f.Name)
		}
		if i >= 0 && i < len(ours) {
			ids.known[f.ID] = ours[i].ID
			ids.pair(f.Type.Fields, ours[i].Type.Fields, ours[i].Type.Kind)
		}
	}
}

// Of returns the table's id for a file's, or 0 if the table has no such field.
func (ids FieldIDs) Of(id int32) int32 { return ids.known[id] }

// translate returns a copy of a file's fields with the table's ids. It refuses a field that the table never had, as its values would be lost.
func (ids FieldIDs) translate(fields []schema.Field) (_ []schema.Field, err error) {
	const firstReserved = math.MaxInt32 - 200 // Iceberg's metadata columns, such as _pos
	isUsed := map[int32]bool{}
	fields = convert.MapFields(fields, func(_ int, f *schema.Field) {
		if f.ID > ids.last && f.ID < firstReserved {
			err = fmt.Errorf("its column %q has the field id %d, which the table has never had; load the table again, and write with its schema", f.Name, f.ID)
		} else if f.ID != 0 && isUsed[f.ID] {
			err = fmt.Errorf("its column %q has the field id of another; write it with the table's schema", f.Name)
		}
		isUsed[f.ID], f.ID = true, ids.Of(f.ID)
	})
	return fields, err
}

// firstRead is what the request that opens an object also fetches: all of a small file.
var firstRead = storage.Range{Size: storage.SmallBytes}

// prefetchObjects returns a context in which objects are read past the cache, as they are read once, and a prefetcher for them.
func (r *Reader) prefetchObjects(ctx context.Context) (context.Context, *storage.Prefetcher) {
	if len(r.files) == 0 || r.files[0].object == nil {
		return ctx, nil
	}
	ctx = cache.Bypass(ctx)
	return ctx, storage.NewPrefetcher(ctx, r.files[0].object.Store, len(r.files), func(i int) []storage.Want {
		return []storage.Want{{Object: r.files[i].object.Name, Range: firstRead}}
	})
}

func (o *Object) read(ctx context.Context, use func(*io.SectionReader) error) error {
	if !storage.IsRemote(o.Store) { // opening a pipe would never end
		if info, err := o.Store.Stat(ctx, o.Name); err == nil && (info.IsFolder || info.IsSpecial) {
			return errors.New("it is not a regular file")
		}
	}
	opened, err := o.Store.Open(storage.WithFirstRead(ctx, firstRead), o.Name)
	if err != nil {
		return err
	}
	defer func() { _ = opened.Close() }()
	return use(io.NewSectionReader(interruptible{ctx, opened}, 0, opened.Size()))
}

// keptRows returns the rows of a row group that are not skipped, or nil if none is.
func (o *Object) keptRows(first, rows int64) []batch.Span {
	end := uint64(first + rows)
	if o.Skip == nil || !o.Skip.IntersectsWithInterval(uint64(first), end) {
		return nil
	}
	kept, spans := roaring.New(), []batch.Span{}
	kept.AddRange(uint64(first), end)
	kept.AndNot(o.Skip)
	for from, to := range kept.Ranges() {
		spans = append(spans, batch.Span{Start: from - uint32(first), End: uint32(to - uint64(first))})
	}
	return spans
}

func (r *Reader) feedObject(ctx context.Context, f *file, data *io.SectionReader, dest Destination, _ map[int][]byte, sink Sink) error {
	parquet, _, err := parquetio.OpenExternal(data, data.Size())
	if err != nil {
		return err
	} else if parquet.NumRows() > math.MaxUint32 {
		return fmt.Errorf("it has more than %d rows, which is the limit; write smaller files", uint32(math.MaxUint32))
	}
	fields, byID, err := f.object.columns(parquet.Schema().Fields, &dest)
	if err != nil {
		return err
	}
	options := convert.Options{ByID: byID, Needed: dest.Needed, AsksForTypes: dest.AsksForTypes}
	options.IsAllNull = func(n *batch.Node) bool { return isAllNull(parquet, n) }
	next := rowGroup{input: batch.NewLayout(schema.Schema{Fields: fields}), dest: dest, scratchDir: r.options.ScratchDir}
	next.reopen = func(number int, use func(*parquetio.RowGroup) error) error {
		return f.read(ctx, func(data *io.SectionReader) error { return use(parquet.On(data).RowGroup(number)) })
	}
	return r.feedGroups(f, parquet, next, options, sink)
}

// columns returns a file's fields as the table means them, and whether they have ids.
func (o *Object) columns(fields []schema.Field, dest *Destination) (_ []schema.Field, byID bool, err error) {
	if byID = convert.AnyField(func(f schema.Field) bool { return f.ID != 0 }, fields...); byID {
		if i := slices.IndexFunc(fields, lacksID); i >= 0 {
			return nil, false, fmt.Errorf("its column %q lacks a field id, although others have one; write it with the table's schema", fields[i].Name)
		}
		fields, err = o.FieldIDs.translate(fields)
	}
	fields = reinterpret(fields, dest.Layout.Schema.Fields, schema.Struct, byID)
	// A file that is added as Hive wrote it has its partition values only in the engine's metadata.
	for _, column := range slices.Concat(dest.Keyed, dest.partitionColumns()) {
		if ours := dest.Layout.Schema.Fields[column]; err == nil && slices.IndexFunc(fields, isField(&ours, byID)) < 0 {
			err = fmt.Errorf("it lacks the column %q, which every file of the table must have; load its rows with INSERT", ours.Name)
		}
	}
	return fields, byID, err
}

// lacksID reports whether a field, or a member of a struct in it, has no id. The members of a list or map are found by their position.
func lacksID(f schema.Field) bool {
	return f.ID == 0 || convert.AnyField(func(f schema.Field) bool {
		return f.Type.Kind == schema.Struct && slices.ContainsFunc(f.Type.Fields, func(member schema.Field) bool { return member.ID == 0 })
	}, f)
}

func (d *Destination) partitionColumns() (columns []int) {
	for _, leaf := range d.PartitionBy {
		columns = append(columns, d.Layout.Leaves[leaf].Column)
	}
	return columns
}

func isField(wanted *schema.Field, byID bool) func(schema.Field) bool {
	return func(f schema.Field) bool {
		return byID && f.ID == wanted.ID || !byID && strings.EqualFold(f.Name, wanted.Name)
	}
}

// reinterpret returns a copy of a file's fields in which an int64 is the duration that it counts, and a timestamp has the table's zone
// or lack of one. An engine's readers also go by the table's schema in this, and not by the file's.
func reinterpret(theirs, ours []schema.Field, parent schema.Kind, byID bool) []schema.Field {
	theirs = slices.Clone(theirs)
	for i := range theirs {
		at := i
		if parent == schema.Struct && (i >= len(ours) || !isField(&theirs[i], byID)(ours[i])) {
			at = slices.IndexFunc(ours, isField(&theirs[i], byID))
		}
		if at < 0 || at >= len(ours) {
			continue
		}
		switch t, meant := &theirs[i].Type, &ours[at].Type; {
		case t.Kind == schema.Int64 && meant.Kind == schema.Duration:
			*t = *meant
		case t.Kind == schema.Timestamp && meant.Kind == schema.Timestamp:
			t.Zone = meant.Zone
		case t.Kind == meant.Kind:
			t.Fields = reinterpret(t.Fields, meant.Fields, t.Kind, byID)
		}
	}
	return theirs
}
