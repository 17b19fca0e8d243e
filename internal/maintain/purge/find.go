package purge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain/inventory"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/schema"
)

// rewritten is an object without the purged rows. It has no name if no row is left.
type rewritten struct {
	manifest.File
	erased *roaring.Bitmap
}

// addKey adds a key that the user has given. Its values become terms.
func (j *job) addKey(key []byte) {
	j.keys.add(key)
	j.terms.isInconclusive = j.terms.isInconclusive || len(j.key) > 1
	for _, column := range j.key {
		var field []byte
		if field, key = scalar.CutKey(key); field[0] != scalar.KeyNull {
			t := &j.projection.Layout.Schema.Fields[column].Type
			j.terms.add(string(scalar.Format(nil, t, scalar.DecodeKey(nil, t, field))))
		}
	}
}

// find chooses the rows to purge, and returns how many stored copies of them there are.
func (j *job) find(ctx context.Context) (rows int64, err error) {
	j.held, j.erased = map[int64]*roaring.Bitmap{}, map[int64]*roaring.Bitmap{}
	if err := j.listObjects(ctx); err != nil {
		return 0, err
	}
	erase := func(id view.RowID) { positionsOf(j.erased, j.files[id.File()].Seq).Add(id.Position()) }
	if j.where == nil {
		err = j.eachKey(ctx, j.files, nil, func(key []byte, id view.RowID) {
			if j.keys.has(key) {
				erase(id)
			}
		})
	} else if err = j.selectIn(ctx, j.projection, j.files, erase); err == nil {
		err = j.selectByShadowed(ctx)
	}
	if err == nil && j.where != nil && len(j.key) > 0 {
		err = j.findKeys(ctx)
	}
	for _, positions := range j.erased {
		rows += int64(positions.GetCardinality())
	}
	return rows, err
}

// selectByShadowed also chooses the rows that the predicate selects if a name means a dropped column. In each file that has
// such columns, it tries each column alone, and all of them together.
func (j *job) selectByShadowed(ctx context.Context) error {
	type reading struct {
		shadowed []schema.Field
		files    []manifest.File
	}
	var readings []reading
	add := func(f manifest.File, shadowed ...schema.Field) {
		at := slices.IndexFunc(readings, func(r reading) bool { return slices.EqualFunc(r.shadowed, shadowed, hasSameID) })
		if at < 0 {
			at, readings = len(readings), append(readings, reading{shadowed: shadowed})
		}
		readings[at].files = append(readings[at].files, f)
	}
	if len(j.shadowed) == 0 {
		return nil
	}
	for i := range storage.Prefetching(ctx, j.txn.Pending, j.files, view.SomeColumns.File) {
		stored, err := view.StoredProjection(ctx, j.txn.Pending, j.files[i].Blob)
		if err != nil {
			return err
		}
		var has []schema.Field
		for _, column := range j.shadowed {
			if lake.FieldWithID(stored.Layout.Schema, column.ID) != nil {
				has = append(has, column)
				add(j.files[i], column)
			}
		}
		if len(has) > 1 {
			add(j.files[i], has...)
		}
	}
	for _, r := range readings {
		d := j.spanning
		d.Schema.Fields = slices.Clone(d.Schema.Fields)
		for _, f := range r.shadowed {
			d.Schema.Fields[d.Schema.Find(f.Name)] = f
		}
		projection, err := j.txn.Projection(d)
		if err != nil {
			return err
		}
		err = j.selectIn(ctx, projection, r.files, func(id view.RowID) { positionsOf(j.erased, r.files[id.File()].Seq).Add(id.Position()) })
		if errors.Is(err, storage.ErrDamaged) || storage.IsUnreachable(err) || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		} else if err != nil { // the predicate need not suit their types, and the other rows can still go
			j.purger.obstacles.add("older files of %s, whose dropped column %s could not be searched (%v); "+
				"write the predicate so that it suits that type too, as with a CAST to VARCHAR", j.txn.Table.Name, schema.Schema{Fields: r.shadowed}, err)
		}
	}
	return nil
}

func hasSameID(a, b schema.Field) bool { return a.ID == b.ID }

func positionsOf[File comparable](byFile map[File]*roaring.Bitmap, file File) *roaring.Bitmap {
	if byFile[file] == nil {
		byFile[file] = roaring.New()
	}
	return byFile[file]
}

// listObjects lists the data files and index runs that any kept version or change needs.
func (j *job) listObjects(ctx context.Context) error {
	type showing struct {
		object      string
		conversions int // after a restore, one object may be read with and without a conversion
	}
	seen := map[showing]bool{}
	note := func(f manifest.File, version int64) {
		if as := (showing{f.Object, j.projection.Conversions(&f)}); !seen[as] && version <= j.table.Entry.Head { // a dry run lets others commit
			seen[as], j.files = true, append(j.files, f)
		}
	}
	err := j.table.Scan(ctx, inventory.Visitor{
		File:   func(r manifest.Entry) error { note(r.File, r.From); return nil },
		Change: func(change manifest.Selection) error { note(change.File, change.Version); return nil },
		Run: func(run inventory.Run) error {
			if run.Entries > 0 && run.Number <= j.table.Entry.LastRun {
				j.runs = append(j.runs, run)
			}
			return nil
		},
	})
	if err != nil {
		return err
	}
	for i := range storage.Prefetching(ctx, j.txn.Pending, j.files, view.Bitmaps.File) {
		if err := j.includeDeleted(ctx, &j.files[i]); err != nil {
			return err
		}
	}
	return nil
}

// includeDeleted makes a file show all the rows that its object holds, and notes their positions.
func (j *job) includeDeleted(ctx context.Context, f *manifest.File) error {
	deleted, err := view.ReadBitmap(ctx, f.Bitmap, j.txn.Pending)
	if err != nil {
		return err
	}
	dropped, err := view.ReadBitmap(ctx, f.Dropped, j.txn.Pending)
	if err != nil {
		return err
	}
	f.Rows, f.Bitmap = f.Rows+int64(roaring.AndNot(deleted, dropped).GetCardinality()), nil
	positionsOf(j.held, f.Seq).Or(roaring.Flip(dropped, 0, uint64(f.Rows)+dropped.GetCardinality()))
	return nil
}

// findKeys collects the keys of the purged rows, and of the index entries that the predicate selects.
func (j *job) findKeys(ctx context.Context) error {
	only := map[int]*roaring.Bitmap{}
	for i, f := range j.files {
		if j.erased[f.Seq] != nil {
			only[i] = j.erased[f.Seq]
		}
	}
	if err := j.eachKey(ctx, j.files, only, func(key []byte, _ view.RowID) { j.keys.add(key) }); err != nil {
		return err
	}
	return j.findRowless(ctx)
}

// countSurvivors counts the rows that have a purged row's key but were not chosen. It stops at a key that does not fit the
// newest types.
func (j *job) countSurvivors(ctx context.Context) (rows int64, err error) {
	if j.where == nil || len(j.key) == 0 || len(j.erased) == 0 {
		return 0, nil
	}
	found := map[int64]*roaring.Bitmap{}
	err = j.eachKey(ctx, j.files, nil, func(key []byte, id view.RowID) {
		if seq := j.files[id.File()].Seq; j.keys.has(key) && !j.isErased(seq, id.Position()) && positionsOf(found, seq).CheckedAdd(id.Position()) {
			rows++
		}
	})
	if isValueError(err) {
		return rows, nil
	}
	return rows, err
}

func (j *job) isErased(seq int64, position uint32) bool {
	return j.erased[seq] != nil && j.erased[seq].Contains(position)
}

// rewriteFiles rewrites each object that holds a purged row, in that object's own schema. A dry run only counts the rows.
func (j *job) rewriteFiles(ctx context.Context) error {
	j.objects = map[string]*rewritten{}
	var files []manifest.File
	var total int64
	for _, f := range j.files {
		if j.erased[f.Seq] != nil {
			files, total = append(files, f), total+f.Size
		}
	}
	advance := base.CountProgress(j.txn.Options.Progress, total)
	for _, f := range storage.Prefetching(ctx, j.txn.Pending, files, view.AllColumns.File) {
		if err := j.rewriteFile(ctx, f); err != nil {
			return fmt.Errorf("nothing was purged: %w", err)
		}
		advance(f.Size)
	}
	return nil
}

func (j *job) rewriteFile(ctx context.Context, f manifest.File) error {
	dropped, err := view.ReadBitmap(ctx, f.Dropped, j.txn.Pending)
	if err != nil {
		return err
	}
	r := &rewritten{erased: roaring.AndNot(j.erased[f.Seq], dropped)}
	if r.erased.IsEmpty() || j.objects[f.Object] != nil {
		return nil
	}
	if j.objects[f.Object] = r; int64(r.erased.GetCardinality()) == f.Rows || j.txn.Options.DryRun {
		return nil
	}
	projection, err := view.StoredProjection(ctx, j.txn.Pending, f.Blob)
	if err != nil {
		return err
	}
	r.File, r.Partition = f, nil
	return j.bitmaps.Rewrite(ctx, projection, &r.File, roaring.Or(dropped, r.erased))
}
