// Package purge erases rows from all that a table has stored.
//
// It finds them among all the rows of all the objects that are kept, deleted ones too, and
// writes each such object again in its own schema. The other rows keep their positions, so
// bitmaps and the index stay true. Nothing changes until an Amendment is applied, and then
// no entry names an object that holds a purged row. Nobody else may change the table meanwhile.
//
// Memory follows the number of files and commits in history, and 16 bytes for each key that is purged and for each term.
package purge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/maintain/inventory"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/write/stage"
	"lakefs-mount/schema"
)

// Job is one purge.
type Job struct {
	Table inventory.Table
	// Shape shows any file of history in one set of columns, and reads from the draft of Stage.
	Shape           *view.Projection
	Stage           stage.Options
	Key, Precombine []int
	// Meanings returns each way in which the entries of a run may be read in the newest types. After a restore, it may be with or without a conversion.
	Meanings func(inventory.Run) []Meaning
	// Select gives the places of the rows to purge. If it is nil, those are the ones that have Keys.
	Select func(rows view.Relation, visit func(view.RowID)) error
	Keys   KeySet
	// Terms are erased from the messages and paths that the table has recorded.
	Terms *Terms
	// Namesakes are the columns that Shape lacks, since others have their names now. ShapeWith has some in the places of those.
	Namesakes []schema.Field
	ShapeWith func(namesakes []schema.Field) (*view.Projection, error)
	// Unsearched is told of namesakes that the predicate cannot be evaluated on.
	Unsearched func(namesakes schema.Schema, cause error)
	// OnlyCounts writes no data file, so that the amendment is good for nothing else.
	OnlyCounts bool
	Progress   func(done, total int64) // in bytes that are written again; may be nil

	files   []manifest.File // each object, with all the rows that it holds
	runs    []inventory.Run
	held    map[int64]*roaring.Bitmap // by Seq, the positions that some object holds
	erased  map[int64]*roaring.Bitmap // by Seq
	bitmaps *view.BitmapWriter
	objects map[string]*rewritten // by the old name
}

// Meaning gives an entry's key and precombine values. The bytes are valid until the next call, and nil if the newest types cannot hold them.
type Meaning struct {
	Key, Order func(old []byte) ([]byte, error)
}

// rewritten is an object without the purged rows. It has no name if that leaves none.
type rewritten struct {
	manifest.File
	erased *roaring.Bitmap
}

// AddKey adds one that the user has given, whose values are terms too.
func (j *Job) AddKey(key []byte) {
	j.Keys.Add(key)
	j.Terms.IsInconclusive = j.Terms.IsInconclusive || len(j.Key) > 1
	for _, column := range j.Key {
		var field []byte
		if field, key = scalar.CutKey(key); field[0] != scalar.KeyNull {
			t := &j.Shape.Layout.Schema.Fields[column].Type
			j.Terms.Add(string(scalar.Format(nil, t, scalar.DecodeKey(nil, t, field))))
		}
	}
}

// Find chooses the rows, and returns how many it has found in all files.
func (j *Job) Find(ctx context.Context) (rows int64, err error) {
	j.held, j.erased = map[int64]*roaring.Bitmap{}, map[int64]*roaring.Bitmap{}
	if err := j.survey(ctx); err != nil {
		return 0, err
	}
	erase := func(place view.RowID) { positionsOf(j.erased, j.files[place.File()].Seq).Add(place.Position()) }
	if j.Select == nil {
		err = j.eachKey(ctx, j.files, nil, func(key []byte, place view.RowID) {
			if j.Keys.Has(key) {
				erase(place)
			}
		})
	} else if err = j.selectIn(j.Shape, j.files, erase); err == nil {
		err = j.selectByNamesakes(ctx)
	}
	if err == nil && j.Select != nil && len(j.Key) > 0 {
		err = j.findKeys(ctx)
	}
	for _, positions := range j.erased {
		rows += int64(positions.GetCardinality())
	}
	return rows, err
}

// selectByNamesakes also erases the rows that the predicate selects if names mean earlier columns, in the files
// that have those: each of a file's namesakes alone, and all of them together.
func (j *Job) selectByNamesakes(ctx context.Context) error {
	type reading struct {
		namesakes []schema.Field
		files     []manifest.File
	}
	var readings []reading
	add := func(f manifest.File, namesakes ...schema.Field) {
		at := slices.IndexFunc(readings, func(r reading) bool { return slices.EqualFunc(r.namesakes, namesakes, hasSameID) })
		if at < 0 {
			at, readings = len(readings), append(readings, reading{namesakes: namesakes})
		}
		readings[at].files = append(readings[at].files, f)
	}
	for i := 0; i < len(j.files) && len(j.Namesakes) > 0; i++ {
		stored, err := view.StoredProjection(ctx, j.Stage.Pending, j.files[i].Blob)
		if err != nil {
			return err
		}
		var has []schema.Field
		for _, namesake := range j.Namesakes {
			if slices.ContainsFunc(stored.Layout.Schema.Fields, func(f schema.Field) bool { return hasSameID(f, namesake) }) {
				has = append(has, namesake)
				add(j.files[i], namesake)
			}
		}
		if len(has) > 1 {
			add(j.files[i], has...)
		}
	}
	for _, r := range readings {
		shape, err := j.ShapeWith(r.namesakes)
		if err != nil {
			return err
		}
		err = j.selectIn(shape, r.files, func(place view.RowID) { positionsOf(j.erased, r.files[place.File()].Seq).Add(place.Position()) })
		if errors.Is(err, storage.ErrDamaged) || storage.IsUnreachable(err) || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		} else if err != nil { // the predicate need not suit their types, and the other rows can still go
			j.Unsearched(schema.Schema{Fields: r.namesakes}, err)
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

func (j *Job) survey(ctx context.Context) error {
	type showing struct {
		object      string
		conversions int // after a restore, one object has two meanings
	}
	seen := map[showing]bool{}
	note := func(f manifest.File, version int64) error {
		as := showing{f.Object, j.Shape.Conversions(&f)}
		if seen[as] || version > j.Table.Entry.Head { // a dry run lets others commit
			return nil
		}
		seen[as] = true
		deleted, err := view.ReadBitmap(ctx, f.Bitmap, j.Stage.Pending)
		if err != nil {
			return err
		}
		dropped, err := view.ReadBitmap(ctx, f.Dropped, j.Stage.Pending)
		if err != nil {
			return err
		}
		f.Rows, f.Bitmap = f.Rows+int64(roaring.AndNot(deleted, dropped).GetCardinality()), nil
		positionsOf(j.held, f.Seq).Or(roaring.Flip(dropped, 0, uint64(f.Rows)+dropped.GetCardinality()))
		j.files = append(j.files, f)
		return nil
	}
	return j.Table.Survey(ctx, inventory.Visitor{
		Record: func(r manifest.Entry) error { return note(r.File, r.From) },
		Change: func(change manifest.Selection) error { return note(change.File, change.Version) },
		Run: func(run inventory.Run) error {
			if run.Entries > 0 && run.Number <= j.Table.Entry.LastRun {
				j.runs = append(j.runs, run)
			}
			return nil
		},
	})
}

// findKeys adds those of the purged rows, and of the entries of the index that the predicate selects.
func (j *Job) findKeys(ctx context.Context) error {
	only := map[int]*roaring.Bitmap{}
	for part, f := range j.files {
		if j.erased[f.Seq] != nil {
			only[part] = j.erased[f.Seq]
		}
	}
	if err := j.eachKey(ctx, j.files, only, func(key []byte, _ view.RowID) { j.Keys.Add(key) }); err != nil {
		return err
	}
	return j.findRowless(ctx)
}

// Survivors counts the rows that have the key of a purged one, but were not chosen, as far as their keys fit the newest types.
func (j *Job) Survivors(ctx context.Context) (rows int64, err error) {
	if j.Select == nil || len(j.Key) == 0 || len(j.erased) == 0 {
		return 0, nil
	}
	found := map[int64]*roaring.Bitmap{}
	err = j.eachKey(ctx, j.files, nil, func(key []byte, place view.RowID) {
		if seq := j.files[place.File()].Seq; j.Keys.Has(key) && !j.isErased(seq, place.Position()) && positionsOf(found, seq).CheckedAdd(place.Position()) {
			rows++
		}
	})
	if isMisfit(err) {
		return rows, nil
	}
	return rows, err
}

func (j *Job) isErased(seq int64, position uint32) bool {
	return j.erased[seq] != nil && j.erased[seq].Contains(position)
}

// rewriteFiles writes each object that holds a purged row again.
func (j *Job) rewriteFiles(ctx context.Context) error {
	j.objects = map[string]*rewritten{}
	var done, total int64
	for _, f := range j.files {
		if j.erased[f.Seq] != nil {
			total += f.Size
		}
	}
	for _, f := range j.files {
		if j.erased[f.Seq] == nil {
			continue
		}
		if err := j.rewriteFile(ctx, f); err != nil {
			return fmt.Errorf("nothing was purged: %w", err)
		}
		if done += f.Size; j.Progress != nil {
			j.Progress(done, total)
		}
	}
	return nil
}

func (j *Job) rewriteFile(ctx context.Context, f manifest.File) error {
	dropped, err := view.ReadBitmap(ctx, f.Dropped, j.Stage.Pending)
	if err != nil {
		return err
	}
	r := &rewritten{erased: roaring.AndNot(j.erased[f.Seq], dropped)}
	if r.erased.IsEmpty() || j.objects[f.Object] != nil {
		return nil
	}
	if j.objects[f.Object] = r; int64(r.erased.GetCardinality()) == f.Rows || j.OnlyCounts {
		return nil
	}
	shape, err := view.StoredProjection(ctx, j.Stage.Pending, f.Blob)
	if err != nil {
		return err
	}
	r.File, r.Partition = f, nil
	return j.bitmaps.Rewrite(ctx, shape, &r.File, roaring.Or(dropped, r.erased))
}
