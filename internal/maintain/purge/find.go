package purge

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/dustin/go-humanize/english"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/schema"
)

// addGivenKey adds a key that the user has given. Its values become terms.
func (j *job) addGivenKey(key []byte) {
	j.addKey(key)
	j.terms.isInconclusive = j.terms.isInconclusive || len(j.key) > 1
	for _, column := range j.key {
		var field []byte
		if field, key = scalar.CutKey(key); field[0] != scalar.KeyNull {
			t := &j.projection.Layout.Schema.Fields[column].Type
			j.terms.add(string(scalar.Format(nil, t, scalar.DecodeKey(nil, t, field))))
		}
	}
}

// find chooses the rows and the keys to purge. A row that one job finds may be in another's files, so all rows come first.
func (f *family) find(ctx context.Context) error {
	if f.where == nil {
		return f.eachJob(ctx, (*job).findByKeys)
	}
	err := f.eachJob(ctx, (*job).findByPredicate)
	if err == nil {
		err = f.findCopies(ctx)
	}
	if err == nil {
		err = f.eachJob(ctx, (*job).findKeys)
	}
	if err != nil {
		return err
	}
	return f.eachJob(ctx, (*job).findRowless)
}

// eachJob runs a step of the search in all jobs. If it does not suit a relative's columns, the others can still lose their rows.
func (f *family) eachJob(ctx context.Context, step func(*job, context.Context) error) error {
	for i, j := range f.jobs {
		if err := step(j, ctx); err != nil && (i == 0 || ctx.Err() != nil || !mayBeSchemaMismatch(err)) {
			return err
		} else if err != nil {
			j.leave(err)
		}
	}
	return nil
}

// leave makes an obstacle of a job whose columns do not suit the predicate, or whose old rows do not fit its columns.
func (j *job) leave(err error) {
	advice := "write the predicate so that it suits its types too, as with a CAST to VARCHAR"
	if isValueError(err) {
		advice = "vacuum its versions in which that column has another type"
	}
	for _, m := range j.members {
		if m.job == j {
			j.purger.obstacles.add("%s, which could not be searched (%v); %s", m.describe(), err, advice)
		}
	}
}

// eraser returns a function that chooses a row of some files.
func (f *family) eraser(files []manifest.File) func(view.RowID) {
	return func(id view.RowID) { f.erasedIn(&files[id.File()]).Add(id.Position()) }
}

func (j *job) findByKeys(ctx context.Context) error {
	erase := j.eraser(j.files)
	return j.eachKey(ctx, j.files, nil, func(key []byte, id view.RowID) {
		if j.keys.has(key) {
			erase(id)
		}
	})
}

func (j *job) findByPredicate(ctx context.Context) error {
	if err := j.selectIn(ctx, j.projection, j.files, j.eraser(j.files)); err != nil {
		return err
	}
	return j.selectByShadowed(ctx)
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
		d.Key, d.Partitioning, d.Schema.Fields = nil, nil, replacing(d.Schema.Fields, r.shadowed...)
		projection, err := j.txn.Projection(d)
		if err != nil {
			return err
		}
		err = j.selectIn(ctx, projection, r.files, j.eraser(r.files))
		if errors.Is(err, storage.ErrDamaged) || storage.IsUnreachable(err) || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		} else if err != nil { // the predicate need not suit their types, and the other rows can still go
			j.purger.obstacles.add("older files of %s, whose dropped column %s could not be searched (%v); "+
				"write the predicate so that it suits that type too, as with a CAST to VARCHAR", j.first.describe(), schema.Schema{Fields: r.shadowed}, err)
		}
	}
	return nil
}

// replacing returns some columns, with others in the place of those of the same names.
func replacing(columns []schema.Field, others ...schema.Field) []schema.Field {
	s := schema.Schema{Fields: slices.Clone(columns)}
	for _, f := range others {
		s.Fields[s.Find(f.Name)] = f
	}
	return s.Fields
}

func hasSameID(a, b schema.Field) bool { return a.ID == b.ID }

// erasedByFile returns the chosen positions of those of some files that have any.
func (f *family) erasedByFile(files []manifest.File) map[int]*roaring.Bitmap {
	only := map[int]*roaring.Bitmap{}
	for i := range files {
		if erased := f.erasedIn(&files[i]); !erased.IsEmpty() {
			only[i] = erased
		}
	}
	return only
}

// findKeys collects the keys of the purged rows.
func (j *job) findKeys(ctx context.Context) error {
	only := j.erasedByFile(j.files)
	if len(j.key) == 0 || len(only) == 0 {
		return nil
	}
	return j.eachKey(ctx, j.files, only, func(key []byte, _ view.RowID) { j.addKey(key) })
}

// noticeSurvivors counts the rows that have a purged row's key but were not chosen. A job stops at a key that does not fit
// its types.
func (f *family) noticeSurvivors(ctx context.Context) error {
	var rows int
	found := map[*fileRows]*roaring.Bitmap{}
	for _, j := range f.jobs {
		if f.where == nil || len(j.keys.digests) == 0 {
			continue
		}
		err := j.eachKey(ctx, j.files, nil, func(key []byte, id view.RowID) {
			if !j.keys.has(key) {
				return
			}
			if file := f.objects[j.files[id.File()].Object].rows; !file.erased.Contains(id.Position()) && positionsOf(found, file).CheckedAdd(id.Position()) {
				rows++
			}
		})
		if err != nil && !isValueError(err) {
			return err
		}
	}
	if rows > 0 {
		f.txn.Options.Noticef("the keys of these rows have %s that the predicate does not select; to erase those too, purge by key",
			english.Plural(rows, "other row", ""))
	}
	return nil
}
