package purge

import (
	"context"
	"errors"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write/keyed"
)

func isMisfit(err error) bool { return errors.As(err, new(*view.ValueError)) }

// readAll calls read until it has been through all the files, some perhaps twice. first is the number of the relation's first part.
// A file whose values do not get through the conversions since it was written is read without those, as a restore may have undone them.
func (j *Job) readAll(shape *view.Projection, files []manifest.File, first int, read func(rows view.Relation, first int) error) error {
	err := read(shape.RelationOfFiles(files), first)
	switch half := len(files) / 2; {
	case !isMisfit(err):
		return err
	case half == 0:
		return read(shape.RelationOfFiles([]manifest.File{j.unconverted(files[0])}), first)
	default:
		if err := j.readAll(shape, files[:half], first, read); err != nil {
			return err
		}
		return j.readAll(shape, files[half:], first+half, read)
	}
}

func (j *Job) unconverted(f manifest.File) manifest.File {
	f.Revised = j.Table.Entry.Head + 1
	return f
}

// selectIn visits the rows of some files that the predicate selects, at least once.
func (j *Job) selectIn(shape *view.Projection, files []manifest.File, visit func(view.RowID)) error {
	return j.readAll(shape, files, 0, func(rows view.Relation, first int) error {
		return j.Select(rows, func(place view.RowID) { visit(place + view.NewRowID(first, 0)) })
	})
}

// eachKey visits the rows at some positions, by file, or all of them for nil, at least once.
func (j *Job) eachKey(ctx context.Context, files []manifest.File, only map[int]*roaring.Bitmap, visit func(key []byte, place view.RowID)) error {
	return j.readAll(j.Shape, files, 0, func(rows view.Relation, first int) error {
		scan := rows.NewScan(ctx, j.Key)
		if only != nil {
			positions := map[int]*roaring.Bitmap{}
			for part := range rows.Files {
				positions[part] = only[first+part]
			}
			scan.Only(positions)
		}
		keys := keyed.NewKeyEncoder(scan.Node, j.Key, nil)
		return scan.EachWithIDs(func(b *batch.Batch, places []view.RowID) error {
			keys.Index(b)
			for row, place := range places {
				visit(keys.Key(row), place+view.NewRowID(first, 0))
			}
			return nil
		})
	})
}
