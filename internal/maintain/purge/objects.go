package purge

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/maintain/inventory"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
)

// object is a stored data file of a family.
type object struct {
	file manifest.File   // shows all the rows that the object holds, deleted or not
	held *roaring.Bitmap // their positions
	rows *fileRows
	// rest is the object without the purged rows, and lost has their positions. Both are nil if it has none. rest has no
	// name if no row is left.
	rest *manifest.File
	lost *roaring.Bitmap
}

// fileRows is shared by the objects that have the same row at each position: a file and its rewrites, in all members.
// A Seq does not identify them, since forks give the same Seq to different files, and a merge gives a file another.
type fileRows struct {
	held, erased roaring.Bitmap // the positions that some object holds, and those to purge
	mergedInto   *fileRows
}

func (r *fileRows) root() *fileRows {
	for r.mergedInto != nil {
		r.mergedInto, r = cmp.Or(r.mergedInto.mergedInto, r.mergedInto), r.mergedInto
	}
	return r
}

func (r *fileRows) merge(other *fileRows) {
	if r, other = r.root(), other.root(); r != other {
		other.mergedInto = r
	}
}

// erasedIn returns the positions to purge from a file. The caller must not change them.
func (f *family) erasedIn(file *manifest.File) *roaring.Bitmap {
	if o := f.objects[file.Object]; o != nil {
		return &o.rows.erased
	}
	return roaring.New() // a dry run lets others commit
}

// withDeleted returns a file that shows all the rows that its object holds.
func (f *family) withDeleted(file manifest.File) manifest.File {
	file.Rows, file.Bitmap = f.objects[file.Object].file.Rows, nil
	return file
}

// isRewritten reports whether a file's object has a purged row.
func (f *family) isRewritten(file *manifest.File) bool {
	return f.objects[file.Object] != nil && f.objects[file.Object].rest != nil
}

// listObjects lists the data files and index runs that any kept version or change of a member needs.
func (f *family) listObjects(ctx context.Context) error {
	f.objects = map[string]*object{}
	byIdentity := map[string]*fileRows{}
	for _, m := range f.members {
		type showing struct {
			object      string
			conversions int // after a restore, one object may be read with and without a conversion
		}
		seen := map[showing]bool{}
		m.bySeq = map[int64]*object{}
		if err := m.readDefinitions(ctx); err != nil {
			return err
		}
		note := func(file manifest.File, version int64) {
			if version > m.Entry.Head { // a dry run lets others commit
				return
			}
			o := f.objects[file.Object]
			if o == nil {
				byIdentity[file.Identity()] = cmp.Or(byIdentity[file.Identity()], new(fileRows))
				o = &object{file: file, rows: byIdentity[file.Identity()]}
				f.objects[file.Object] = o
			}
			m.bySeq[file.Seq] = cmp.Or(m.bySeq[file.Seq], o)
			m.bySeq[file.Seq].rows.merge(o.rows)
			if as := (showing{file.Object, len(m.newest.Conversions.After(max(file.Written, file.Revised)))}); !seen[as] {
				seen[as], m.files = true, append(m.files, file)
			}
		}
		err := m.Scan(ctx, inventory.Visitor{
			File: func(r manifest.Entry) error {
				note(r.File, r.From)
				return nil
			},
			Change: func(change manifest.Selection) error {
				note(change.File, change.Version)
				return nil
			},
			Run: func(run inventory.Run) error {
				if run.Entries > 0 && run.Number <= m.Entry.LastRun {
					m.runs = append(m.runs, run)
				}
				return nil
			},
		})
		if err != nil {
			return err
		}
	}
	for _, o := range f.prefetched(ctx, view.Bitmaps.File, func(*object) bool { return true }) {
		if err := o.includeDeleted(ctx, f.txn.Pending); err != nil {
			return err
		}
		o.rows = o.rows.root()
		o.rows.held.Or(o.held)
	}
	return nil
}

// prefetched yields the objects that pass a test, while parts of the next ones are fetched.
func (f *family) prefetched(ctx context.Context, parts func(manifest.File) []storage.Want, test func(*object) bool) iter.Seq2[int, *object] {
	objects := slices.DeleteFunc(slices.Collect(maps.Values(f.objects)), func(o *object) bool { return !test(o) })
	slices.SortFunc(objects, func(a, b *object) int { return cmp.Compare(a.file.Object, b.file.Object) })
	return storage.Prefetching(ctx, f.txn.Pending, objects, func(o *object) []storage.Want { return parts(o.file) })
}

// includeDeleted makes the object's file show all the rows that it holds, and notes their positions.
func (o *object) includeDeleted(ctx context.Context, store storage.Store) error {
	f := &o.file
	deleted, err := view.ReadBitmap(ctx, f.Bitmap, store)
	if err != nil {
		return err
	}
	dropped, err := view.ReadBitmap(ctx, f.Dropped, store)
	if err != nil {
		return err
	}
	f.Rows, f.Bitmap = f.Rows+int64(roaring.AndNot(deleted, dropped).GetCardinality()), nil
	o.held = roaring.Flip(dropped, 0, uint64(f.Rows)+dropped.GetCardinality())
	return nil
}

// rewriteFiles rewrites each object that holds a purged row, once, in that object's own schema. A dry run only counts the rows.
func (f *family) rewriteFiles(ctx context.Context) error {
	hasErased := func(o *object) bool { return o.held.Intersects(&o.rows.erased) }
	var total int64
	for _, o := range f.objects {
		if hasErased(o) {
			total += o.file.Size
		}
	}
	advance := base.CountProgress(f.txn.Options.Progress, total)
	for _, o := range f.prefetched(ctx, view.AllColumns.File, hasErased) {
		if err := f.rewriteFile(ctx, o); err != nil {
			return fmt.Errorf("nothing was purged: %w", err)
		}
		advance(o.file.Size)
	}
	return nil
}

func (f *family) rewriteFile(ctx context.Context, o *object) error {
	o.rest, o.lost = new(manifest.File), roaring.And(o.held, &o.rows.erased)
	if int64(o.lost.GetCardinality()) == o.file.Rows || f.txn.Options.DryRun {
		return nil
	}
	dropped, err := view.ReadBitmap(ctx, o.file.Dropped, f.txn.Pending)
	if err != nil {
		return err
	}
	projection, err := view.StoredProjection(ctx, f.txn.Pending, o.file.Blob)
	if err != nil {
		return err
	}
	*o.rest = o.file
	o.rest.Partition = nil
	return f.bitmaps.Rewrite(ctx, projection, o.rest, roaring.Or(dropped, o.lost))
}

// without returns the state of a file once the purged rows are gone.
func (f *family) without(ctx context.Context, file manifest.File) (manifest.File, error) {
	if !f.isRewritten(&file) {
		return file, nil
	}
	gone, err := view.DeletedPositions(ctx, &file, f.txn.Pending)
	if err != nil {
		return file, err
	}
	o := f.objects[file.Object]
	file.Rows -= int64(o.lost.GetCardinality() - o.lost.AndCardinality(gone))
	file.TakeObject(o.rest)
	return file, nil
}

// countLost counts the rows that some members' objects lose. A row counts once in a file and its rewrites.
func (f *family) countLost(members ...*member) (rows int64) {
	lost := map[*fileRows]*roaring.Bitmap{}
	for _, m := range members {
		for i := range m.files {
			if o := f.objects[m.files[i].Object]; o.lost != nil {
				positionsOf(lost, o.rows).Or(o.lost)
			}
		}
	}
	for _, positions := range lost {
		rows += int64(positions.GetCardinality())
	}
	return rows
}

func positionsOf[File comparable](byFile map[File]*roaring.Bitmap, file File) *roaring.Bitmap {
	if byFile[file] == nil {
		byFile[file] = roaring.New()
	}
	return byFile[file]
}
