package hudi

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/cache"
)

// mergedSlice is a slice with log blocks. As a view.Foreign, it is the rows that these add to its base file, in columns that go by their aliases.
//
// Its entry in the cache has a Parquet file of those rows, a bitmap of the positions
// that they or deletes supersede, the size of the first, and a checksum of all that.
type mergedSlice struct {
	*reader
	*config
	*definition
	partition
	promotions
	fileSlice
	baseContent baseFile
	blockNames  []writtenNames // for each of the blocks
	name        string         // stands for all that decides its bytes
}

func (m *mergedSlice) Open(ctx context.Context) (storage.Object, error) {
	file, rows, _, err := m.openEntry(ctx)
	if err != nil {
		return nil, err
	}
	return section{rows.in(file), file}, nil
}

func (m *mergedSlice) superseded(ctx context.Context) (*roaring.Bitmap, error) {
	file, _, bitmap, err := m.openEntry(ctx)
	if err != nil {
		return nil, err
	}
	positions := roaring.New()
	_, err = positions.ReadFrom(bitmap.in(file))
	return positions, errors.Join(err, file.Close())
}

// merges bounds the memory of those that run at once.
var merges = make(chan struct{}, 2)

func (m *mergedSlice) openEntry(ctx context.Context) (file *os.File, rows, bitmap extent, _ error) {
	key, err := m.cacheKey(ctx)
	if err != nil {
		return nil, rows, bitmap, err
	}
	files := m.Cache.Files.Load()
	check := func(file *os.File) (err error) {
		rows, bitmap, err = checkEntry(file)
		return err
	}
	file, err = files.Open(key, check, func(w io.Writer) error {
		scratchDir, err := files.Dir()
		if err != nil {
			return err
		}
		select {
		case merges <- struct{}{}:
			defer func() { <-merges }()
			return m.writeEntry(ctx, w, scratchDir)
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	return file, rows, bitmap, err
}

// cacheKey has the state of each file, so that what was merged from a damaged one does not outlast its repair.
func (m *mergedSlice) cacheKey(ctx context.Context) (cache.Key, error) {
	identity, last := []byte(m.folder.Path(m.name)), ""
	names := []string{m.base.path}
	for _, b := range m.blocks {
		names = append(names, b.file)
	}
	for _, name := range names {
		if name == last {
			continue
		}
		state, err := m.stateOf(ctx, name)
		if err != nil {
			return cache.Key{}, err
		}
		identity, last = fmt.Append(identity, state), name
	}
	return xxh3.Hash128(identity).Bytes(), nil
}

func (m *mergedSlice) writeEntry(ctx context.Context, w io.Writer, scratchDir string) error {
	var digest xxh3.Hasher
	out := io.MultiWriter(w, &digest)
	size, positions, err := m.merge(ctx, out, scratchDir)
	if err != nil {
		return err
	}
	positions.RunOptimize()
	if _, err := positions.WriteTo(out); err != nil {
		return err
	} else if err := binary.Write(out, binary.LittleEndian, size); err != nil {
		return err
	}
	return binary.Write(w, binary.LittleEndian, digest.Sum64())
}

func checkEntry(file *os.File) (rows, bitmap extent, _ error) {
	info, err := file.Stat()
	if err != nil {
		return rows, bitmap, err
	}
	var trailer [16]byte
	var digest xxh3.Hasher
	bitmap.end = info.Size() - int64(len(trailer))
	if _, err := file.ReadAt(trailer[:], bitmap.end); err != nil {
		return rows, bitmap, err
	} else if _, err := io.Copy(&digest, io.NewSectionReader(file, 0, info.Size()-8)); err != nil {
		return rows, bitmap, err
	} else if digest.Sum64() != binary.LittleEndian.Uint64(trailer[8:]) {
		return rows, bitmap, errors.New("merged rows in the cache do not match their checksum")
	}
	rows.end = int64(binary.LittleEndian.Uint64(trailer[:]))
	bitmap.start = rows.end
	return rows, bitmap, nil
}
