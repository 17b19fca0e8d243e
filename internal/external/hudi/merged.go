package hudi

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/zeebo/xxh3"
	"golang.org/x/sync/semaphore"

	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/cache"
)

// mergedSlice is a file slice with log blocks. As a manifest.Foreign, it is a Parquet file of the rows that the blocks add to the base
// file, with columns named by alias.
//
// Its cache entry has that file, then a bitmap of the base file's superseded rows, then the size of the Parquet file.
type mergedSlice struct {
	*reader
	*config
	*definition
	partition
	promotions
	fileSlice
	baseContent baseFile
	blockNames  []writtenNames // for each of the blocks
	name        string         // includes a hash of everything that decides the merged bytes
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

// merges limits how many merges run at once, which bounds memory.
var merges = semaphore.NewWeighted(2)

// openEntry opens the slice's cache entry, and merges the slice first if there is none.
func (m *mergedSlice) openEntry(ctx context.Context) (file *os.File, rows, bitmap extent, _ error) {
	key, err := m.cacheKey(ctx)
	if err != nil {
		return nil, rows, bitmap, err
	}
	file, size, err := m.openCached(key, func(w io.Writer) error { return m.writeEntry(ctx, w) })
	if err != nil {
		return nil, rows, bitmap, err
	} else if err := binary.Read(extent{size - 8, size}.in(file), binary.LittleEndian, &rows.end); err != nil {
		return nil, rows, bitmap, errors.Join(err, file.Close())
	}
	return file, rows, extent{rows.end, size - 8}, nil
}

// openCached opens a cache entry, which fill writes if it is missing or damaged. A checksum follows the entry's size bytes.
func (r *reader) openCached(key cache.Key, fill func(io.Writer) error) (file *os.File, size int64, err error) {
	check := func(file *os.File) error {
		info, err := file.Stat()
		if err != nil {
			return err
		}
		var digest xxh3.Hasher
		var stored uint64
		size = info.Size() - 8
		if _, err := io.Copy(&digest, extent{0, size}.in(file)); err != nil {
			return err
		} else if binary.Read(extent{size, size + 8}.in(file), binary.LittleEndian, &stored) != nil || stored != digest.Sum64() {
			return errors.New("an entry in the cache does not match its checksum")
		}
		return nil
	}
	file, err = r.Cache.Files.Load().Open(key, check, func(w io.Writer) error {
		var digest xxh3.Hasher
		if err := fill(io.MultiWriter(w, &digest)); err != nil {
			return err
		}
		return binary.Write(w, binary.LittleEndian, digest.Sum64())
	})
	return file, size, err
}

// cacheKey includes the state of each input file, so that rows merged from a damaged file are not used after its repair.
func (m *mergedSlice) cacheKey(ctx context.Context) (cache.Key, error) {
	identity, names := []byte(m.folder.Path(m.name)), []string{m.base.path}
	for _, b := range m.blocks {
		names = append(names, b.file)
	}
	for _, name := range slices.Compact(slices.DeleteFunc(names, func(name string) bool { return name == "" })) {
		state, err := m.stateOf(ctx, name)
		if err != nil {
			return cache.Key{}, err
		}
		identity = fmt.Append(identity, state)
	}
	return xxh3.Hash128(identity).Bytes(), nil
}

func (m *mergedSlice) writeEntry(ctx context.Context, w io.Writer) error {
	if err := merges.Acquire(ctx, 1); err != nil {
		return err
	}
	defer merges.Release(1)
	size, positions, err := m.merge(ctx, w)
	if err != nil {
		return err
	}
	positions.RunOptimize()
	if _, err := positions.WriteTo(w); err != nil {
		return err
	}
	return binary.Write(w, binary.LittleEndian, size)
}
