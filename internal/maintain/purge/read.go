package purge

import (
	"context"
	"errors"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write/keyed"
)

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
