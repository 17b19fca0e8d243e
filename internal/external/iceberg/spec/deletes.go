package spec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/parquetio"
)

// maxDeletePathBytes limits the memory for the different paths of one position delete file.
const maxDeletePathBytes = 64 << 20

// ReadPositionDeletes reads a position delete file in Parquet, and returns the deleted positions by the path of their data file. The rows
// may be in any order. scratchDir is as for parquetio's Scan.
func ReadPositionDeletes(r io.ReaderAt, size int64, scratchDir string) (map[string]*roaring.Bitmap, error) {
	file, _, err := parquetio.OpenExternal(r, size)
	if err != nil {
		return nil, err
	}
	layout := batch.NewLayout(file.Schema())
	var leaves []int
	for _, wanted := range PositionDeleteSchema().Fields {
		i := slices.IndexFunc(layout.Columns, func(n batch.Node) bool {
			f := &n.Field
			return (f.ID == wanted.ID || f.ID == 0 && f.Name == wanted.Name) && f.Type.Kind == wanted.Type.Kind
		})
		if i < 0 {
			return nil, fmt.Errorf("it is no position delete file, as it has no column %s", wanted)
		}
		leaves = append(leaves, layout.Columns[i].First)
	}
	deleted, pathBytes := map[string]*roaring.Bitmap{}, 0
	add := func(rows *batch.Batch) error {
		paths, positions := &rows.Columns[leaves[0]], &rows.Columns[leaves[1]]
		if paths.Values() != rows.Rows || positions.Values() != rows.Rows {
			return errors.New("a position delete has a null")
		}
		var bitmap *roaring.Bitmap
		for i := range rows.Rows {
			if path := paths.Value(i); i == 0 || !bytes.Equal(path, paths.Value(i-1)) {
				if bitmap = deleted[string(path)]; bitmap == nil {
					const overhead = 128
					if pathBytes += len(path) + overhead; pathBytes > maxDeletePathBytes {
						return fmt.Errorf("the paths of its data files take more than %d MiB, which is the limit", maxDeletePathBytes>>20)
					}
					bitmap = roaring.New()
					deleted[string(path)] = bitmap
				}
			}
			position := batch.Int(positions.Value(i))
			if position < 0 || position > math.MaxUint32 {
				return fmt.Errorf("it deletes the position %d, which is out of range", position)
			}
			bitmap.Add(uint32(position))
		}
		return nil
	}
	for group := range file.NumRowGroups() {
		if err := file.RowGroup(group).ScanLeaves(scratchDir, slices.Sorted(slices.Values(leaves)), add); err != nil {
			return nil, err
		}
	}
	return deleted, nil
}
