package purge

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/dustin/go-humanize/english"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/maintain/inventory"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// job is a purge's work on one table.
type job struct {
	purger *purger
	txn    *write.Txn
	where  *edit.Predicate // nil if the rows are given by their keys
	terms  *terms
	keys   digestSet // of the rows to purge

	// start sets these.
	table       inventory.Table
	newest      meta.Definition
	definitions map[int64]meta.Definition // by version
	// spanning is a definition that holds rows of any age, and projection shows any file of history in its columns.
	spanning        meta.Definition
	projection      *view.Projection
	key, precombine []int
	shadowed        []schema.Field // dropped columns that spanning lacks, since other columns have their names now

	files   []manifest.File // each stored object, with all the rows that it holds
	runs    []inventory.Run
	held    map[int64]*roaring.Bitmap // by Seq, the positions that some object holds
	erased  map[int64]*roaring.Bitmap // by Seq, the positions to purge
	bitmaps *view.BitmapWriter
	objects map[string]*rewritten // by the old name
}

// eraseHistory erases the rows from the table's versions, in one commit.
func (j *job) eraseHistory(ctx context.Context) (_ write.Result, err error) {
	commit := func(keys *keyed.Writer) (write.Result, error) {
		return j.txn.Commit(ctx, write.NoFiles, func(h write.Head) (write.Effect, error) { return j.effect(ctx, h, keys) })
	}
	if err := j.txn.KeepDryRunFiles(ctx); err != nil {
		return write.Result{}, err
	} else if j.where != nil {
		return commit(nil)
	} else if len(j.txn.Start.Definition.Key) == 0 {
		return write.Result{}, fmt.Errorf("%s has no key; say which rows to purge with --where", j.txn.Table.Name)
	}
	if p := j.purger; p.keyInputs == nil {
		if p.keyInputs, err = write.Gather(ctx, j.txn, p.Keys); err != nil {
			return write.Result{}, err
		}
	}
	return write.WithKeys(ctx, j.txn, j.purger.keyInputs, commit)
}

// start prepares to read all of the table's history in one set of columns.
func (j *job) start(ctx context.Context, s write.State) error {
	db, err := j.txn.Table.Lake.Readable(ctx)
	if err == nil {
		j.table, err = inventory.Load(ctx, db, s.Entry)
	}
	if err != nil {
		return err
	}
	j.table.Entry = s.Entry // a dry run has no lock, so the table may have moved on
	j.newest, j.definitions = s.Definition, map[int64]meta.Definition{}
	err = j.table.Definitions(ctx, func(d meta.Definition) error {
		j.definitions[d.Version] = d
		return nil
	})
	if err != nil {
		return err
	}
	j.spanning, j.shadowed = spanning(s.Definition, j.definitions)
	j.key, j.precombine = j.spanning.ColumnsOf(j.spanning.Key), j.spanning.ColumnsOf(j.spanning.Precombine)
	j.projection, err = j.txn.Projection(j.spanning)
	return err
}

// spanning returns the newest definition, changed to hold rows of any age. No column is "not null", each has the widest
// type that it has had, and dropped columns are back. It also returns the dropped columns whose names other columns have
// taken.
func spanning(d meta.Definition, all map[int64]meta.Definition) (_ meta.Definition, shadowed []schema.Field) {
	columns := slices.Clone(d.Schema.Fields)
	for _, version := range slices.Backward(slices.Sorted(maps.Keys(all))) {
		for _, was := range all[version].Schema.Fields {
			i := slices.IndexFunc(columns, func(f schema.Field) bool { return f.ID == was.ID })
			if i < 0 {
				columns = append(columns, was)
			} else if now := &columns[i].Type; !now.Kind.IsNested() && convert.Widens(now, &was.Type) && !convert.Widens(&was.Type, now) &&
				(!slices.Contains(d.Key, was.ID) || convert.KeepsNumbers(now, &was.Type)) { // the keys to purge must keep their encoding
				*now = was.Type
			}
		}
	}
	d.Schema.Fields = nil
	for _, f := range read.WithOldRows(columns, &d, true) {
		if f.Required = false; d.Schema.Find(f.Name) < 0 {
			d.Schema.Fields = append(d.Schema.Fields, f)
		} else if !f.Untyped { // an untyped column has no values to search
			shadowed = append(shadowed, f)
		}
	}
	slices.SortFunc(d.Schema.Fields, func(a, b schema.Field) int { return int(a.ID - b.ID) })
	return d, shadowed
}

// effect finds the rows, and writes the objects that replace theirs. keys is nil if the predicate selects the rows.
func (j *job) effect(ctx context.Context, h write.Head, keys *keyed.Writer) (e write.Effect, err error) {
	txn := j.txn
	if err := j.start(ctx, h.State); err != nil {
		return e, err
	}
	if keys != nil {
		err = keys.EachKey(j.addKey)
	} else {
		j.terms.isInconclusive = !j.where.IsLookup
		for _, literal := range j.where.Literals {
			j.terms.add(literal)
		}
	}
	txn.Options.Message = j.terms.erase(txn.Options.Message)
	var purged int64
	if e = h.NoEffect(); err == nil {
		purged, err = j.find(ctx)
	}
	if misfit, is := errors.AsType[*view.ValueError](err); is {
		err = fmt.Errorf("nothing was purged, since a row of an older version does not fit the newest columns (%w); "+
			"vacuum the versions in which that column has another type, and purge again", misfit)
	}
	if err != nil {
		return e, err
	}
	survivors, err := j.countSurvivors(ctx)
	if err != nil {
		return e, err
	} else if survivors > 0 {
		txn.Options.Noticef("the keys of these rows have %s that the predicate does not select; to erase those too, purge by key",
			english.Plural(int(survivors), "other row", ""))
	}
	if e.Erasure, err = j.amend(ctx); err != nil {
		return e, err
	}
	e.Erasure.Rows, e.Touches = purged, len(e.Erasure.Updates) > 0
	e.Erasure.Updates = append(e.Erasure.Updates, func(tx *meta.Tx) error {
		return markPurge(tx, "", false, txn.Table.ID) // no log position, as this commit moves it on
	})
	if e.Touches && purged == 0 {
		txn.Options.Noticef("no row was found, but there are tombstones, entries of the index or recorded values to erase")
	}
	if e.Touches {
		err = txn.Persist(ctx, h, &e, nil)
		e.Runs = h.Runs // the rewritten runs keep their numbers
	}
	return e, err
}

func isValueError(err error) bool { return errors.As(err, new(*view.ValueError)) }

// readAll calls read until all the files have been read, some perhaps twice. first is the index of the relation's first
// file. If a file's values fail the conversions since it was written, it is read without them, as a restore may have undone
// them.
func (j *job) readAll(projection *view.Projection, files []manifest.File, first int, read func(rows view.Relation, first int) error) error {
	err := read(projection.RelationOfFiles(files), first)
	switch half := len(files) / 2; {
	case !isValueError(err):
		return err
	case half == 0:
		return read(projection.RelationOfFiles([]manifest.File{j.unconverted(files[0])}), first)
	default:
		if err := j.readAll(projection, files[:half], first, read); err != nil {
			return err
		}
		return j.readAll(projection, files[half:], first+half, read)
	}
}

// unconverted returns a file that no conversion applies to.
func (j *job) unconverted(f manifest.File) manifest.File {
	f.Revised = j.table.Entry.Head + 1
	return f
}

// selectRows visits the rows that the predicate selects.
func (j *job) selectRows(ctx context.Context, rows view.Relation, visit func(view.RowID)) error {
	return j.where.Select(ctx, rows, false, func(ids []view.RowID) error {
		for _, id := range ids {
			visit(id)
		}
		return nil
	})
}

// selectIn visits the rows of some files that the predicate selects, at least once.
func (j *job) selectIn(ctx context.Context, projection *view.Projection, files []manifest.File, visit func(view.RowID)) error {
	return j.readAll(projection, files, 0, func(rows view.Relation, first int) error {
		return j.selectRows(ctx, rows, func(id view.RowID) { visit(id + view.NewRowID(first, 0)) })
	})
}

// eachKey visits the key of each row at some positions, by file, at least once. If only is nil, it visits all rows.
func (j *job) eachKey(ctx context.Context, files []manifest.File, only map[int]*roaring.Bitmap, visit func(key []byte, id view.RowID)) error {
	return j.readAll(j.projection, files, 0, func(rows view.Relation, first int) error {
		scan := rows.NewScan(ctx, j.key)
		if only != nil {
			positions := map[int]*roaring.Bitmap{}
			for i := range rows.Files {
				positions[i] = only[first+i]
			}
			scan.Only(positions)
		}
		return keyed.EachKey(scan, j.key, nil, func(id view.RowID, key, _ []byte) error {
			visit(key, id+view.NewRowID(first, 0))
			return nil
		})
	})
}
