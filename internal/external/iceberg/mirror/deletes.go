package mirror

import (
	"bufio"
	"context"
	"fmt"
	"io"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/parquetio"
)

// deletesName returns the name of a position delete file for the data file at a URL. by is the object that says which rows.
func (s *shower) deletesName(f *manifest.File, by, url string, details ...any) string {
	return s.derivedName(f.Object, by, digest(url, details), fmt.Sprintf(".%d%s", f.Seq, deletesSuffix))
}

// seqOfDeletes returns the Seq in the name of a position delete file.
func seqOfDeletes(name string) int64 { return numberOf(name, 4) }

// rowsOf returns the numbers, in a file's object, of the rows in one layer of its deletion vector.
func (s *shower) rowsOf(ctx context.Context, f *manifest.File, layer *manifest.Bitmap) (*roaring.Bitmap, error) {
	positions, err := view.ReadBitmap(ctx, &manifest.Bitmap{Slice: layer.Slice}, s.store)
	if err != nil {
		return nil, err
	}
	dropped, err := view.ReadBitmap(ctx, f.Dropped, s.store)
	if err != nil {
		return nil, err
	}
	return view.IndexesOf(positions, dropped), nil
}

// deleteFile returns the position delete file for some rows of a data file. Its bounds make every engine apply it to that file alone.
func (s *shower) deleteFile(ctx context.Context, name string, data *spec.DataFile, rows *roaring.Bitmap) (spec.DataFile, error) {
	info, err := s.ensure(ctx, name, func(w io.Writer) error { return writeDeletes(w, data.Path, rows) })
	bound := func(row uint32) map[int32][]byte {
		return map[int32][]byte{spec.DeleteFilePathID: []byte(data.Path), spec.DeletePosID: batch.AppendInt(nil, int64(row), 8)}
	}
	return spec.DataFile{
		Content: spec.PositionDeletes, Path: s.url(name), Format: spec.Parquet, Partition: data.Partition, ReferencedDataFile: data.Path,
		RecordCount: int64(rows.GetCardinality()), Size: info.Size, LowerBounds: bound(rows.Minimum()), UpperBounds: bound(rows.Maximum()),
	}, err
}

func writeDeletes(w io.Writer, url string, rows *roaring.Bitmap) error {
	const groupRows = 1 << 18
	layout, buffered := batch.NewLayout(spec.PositionDeleteSchema()), bufio.NewWriter(w)
	file, numbers := parquetio.NewWriter(buffered), make([]uint32, min(groupRows, rows.GetCardinality()))
	for each := rows.ManyIterator(); ; {
		count := each.NextMany(numbers)
		if count == 0 {
			break
		}
		positions := layout.Leaves[1].NewColumn()
		var value [8]byte
		for _, row := range numbers[:count] {
			positions.AppendEntry(0, 0)
			positions.AppendValue(batch.AppendInt(value[:0], int64(row), len(value)))
		}
		first, err := parquetio.EncodeConstant(&layout.Leaves[0], []byte(url), int64(count))
		if err != nil {
			return err
		}
		second, err := parquetio.Encode(&layout.Leaves[1], &positions)
		if err != nil {
			return err
		} else if err := file.WriteRowGroup(int64(count), []*parquetio.Chunk{first, second}); err != nil {
			return err
		}
	}
	if _, err := file.Close(layout.Schema); err != nil {
		return err
	}
	return buffered.Flush()
}
