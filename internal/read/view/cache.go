package view

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/storage/cache"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// Cache holds the merged rows of all the tables of a lake.
type Cache struct {
	// Files holds the cache entries. It must be set, and may be replaced at any time.
	Files      *atomic.Pointer[cache.Cache]
	extentMaps base.Memo[uint64, *extentMap] // by ServedFile.ID
	footers    base.Memo[cache.Key, *cacheEntry]
}

// cacheEntry describes a file in the cache: a Parquet file with the rewritten chunks of one row group or of a
// pack, followed by its footer's checksum. Writing an entry again gives the same bytes.
type cacheEntry struct {
	entryName
	*parquetio.File
}

func (e *cacheEntry) Bytes() int {
	const leafBytes = 800 // for each leaf in the schema, and again in each row group
	return leafBytes * e.NumLeaves() * (1 + e.NumRowGroups())
}

type entryName struct {
	key      cache.Key
	group    int // the row group's number in the stored file
	checksum uint64
}

const checksumBytes = 8

func readEntry(file *os.File, name entryName) (*cacheEntry, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	var checksum [checksumBytes]byte
	size := info.Size() - checksumBytes
	if _, err := file.ReadAt(checksum[:], size); err != nil {
		return nil, err
	}
	name.checksum = binary.LittleEndian.Uint64(checksum[:])
	parquet, err := parquetio.OpenStored(file, size, name.checksum)
	return &cacheEntry{name, parquet}, err
}

// filler writes the Parquet file of a cache entry, and returns its checksum.
type filler func(io.Writer) (checksum uint64, err error)

func (fill filler) writeEntry(w io.Writer) error {
	checksum, err := fill(w)
	if err != nil {
		return err
	}
	return binary.Write(w, binary.LittleEndian, checksum)
}

// describe returns a cache entry's footer. It writes the entry unless the footer is remembered or the cache has the entry.
func (c *Cache) describe(name entryName, fill filler) (*cacheEntry, error) {
	return c.footers.Get(0, name.key, func() (described *cacheEntry, err error) {
		file, err := c.Files.Load().Open(name.key, func(file *os.File) (err error) {
			described, err = readEntry(file, name)
			return err
		}, fill.writeEntry)
		if err != nil {
			return nil, err
		}
		return described, file.Close()
	})
}

// openEntry opens a cache entry with the bytes that an extent map was built from. It writes the entry again if that is gone or damaged.
func (s *ServedFile) openEntry(ctx context.Context, name entryName) (*openedEntry, error) {
	fill := s.fillPack(ctx)
	if !s.isPack() {
		fill = func(w io.Writer) (checksum uint64, err error) {
			err = s.withRows(ctx, func(stored *storedFile, indexes *roaring.Bitmap) (err error) {
				checksum, err = s.fillGroup(ctx, stored, indexes, name.group)(w)
				return err
			})
			return checksum, err
		}
	}
	var opened *openedEntry
	_, err := s.projection.table.Cache.Files.Load().Open(name.key, func(file *os.File) error {
		opened = &openedEntry{File: file, name: name}
		return opened.verify()
	}, fill.writeEntry)
	return opened, err
}

// groupKey names a merged row group by its kept rows and by how its rewritten leaves are made. So the entry serves every version
// that needs the same, also after a commit that spares the row group, or that adds or renames a column.
func groupKey(stored *storedFile, kept *keptGroup) cache.Key {
	identity := fmt.Appendf(nil, "%s %x %d %x ", stored.blob.Object, stored.blob.Checksum, kept.number, parquetio.EncoderFingerprint())
	if stored.blob.Foreign != nil {
		identity = fmt.Appendf(identity, "f%d ", foreignRevision)
	}
	for leaf := range kept.plan {
		if kept.isRewritten(leaf) {
			identity = kept.plan[leaf].AppendIdentity(identity)
		}
	}
	for _, span := range kept.spans() {
		identity = binary.AppendUvarint(binary.AppendUvarint(identity, uint64(span.Start)), uint64(span.End))
	}
	return xxh3.Hash128(identity).Bytes()
}

// fillGroup returns the filler of one row group. The filler opens the group itself, so that the loaded group does not outlive the call.
func (s *ServedFile) fillGroup(ctx context.Context, stored *storedFile, indexes *roaring.Bitmap, group int) filler {
	return func(w io.Writer) (uint64, error) {
		kept, file := stored.keptGroup(indexes, group), parquetio.NewWriter(w)
		specs := kept.chunkSpecs(kept.isRewritten)
		err := stored.withinBudget(ctx, kept.RowGroup, func() error {
			chunks, err := kept.Rewrite(specs, kept.spans())
			if err != nil {
				return err
			}
			defer parquetio.Recycle(chunks)
			return file.WriteRowGroup(kept.rows, chunks)
		})
		if err == nil {
			err = stored.checkStillStored(ctx)
		}
		if err != nil {
			return 0, err
		}
		// The chunks are only ever linked into other files, so this footer need not say how they nest.
		var flat schema.Schema
		for i, spec := range specs {
			flat.Fields = append(flat.Fields, schema.Field{Name: strconv.Itoa(i), Type: spec.Leaf.Field.Type})
		}
		return file.Close(flat)
	}
}

// checkStillStored keeps a merge that began before a purge from putting its rows back in the cache.
func (s *storedFile) checkStillStored(ctx context.Context) error {
	object, err := OpenBlob(ctx, &s.blob, s.projection.table.Store)
	if err != nil {
		return err
	}
	return object.Close()
}

// packing bounds how many packs are written at once. It is separate from budget, as writing a pack also takes from budget.
var packing = make(chan struct{}, 2)

func (s *ServedFile) fillPack(ctx context.Context) filler {
	return func(w io.Writer) (uint64, error) {
		scratchDir, err := s.projection.table.Cache.Files.Load().Dir()
		if err != nil {
			return 0, err
		}
		packing <- struct{}{}
		defer func() { <-packing }()
		written, err := s.projection.writeFile(w, func(file *parquetio.Writer) error { return s.writePack(ctx, scratchDir, file) })
		return written.Checksum, err
	}
}

// openedEntry is the open file of a cache entry, with the state in which it was last verified.
type openedEntry struct {
	*os.File
	name entryName

	mutex sync.Mutex
	state fileState
}

// verify checks that the file has the bytes that the extent map was built from. It does nothing if the file is unchanged since the last check.
func (e *openedEntry) verify() error {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	state := stateOf(e.File)
	if state.isKnown() && state == e.state {
		return nil
	}
	found, err := readEntry(e.File, e.name)
	if err != nil {
		return err
	}
	if found.checksum != e.name.checksum {
		return errors.New("rows that were merged again came out as other bytes; mount the lake again")
	}
	if err = found.Verify(); err == nil {
		e.state = state
	}
	return err
}

// useEntry returns a verified cache entry. An entry that was damaged after it was opened is written again.
func (r *Reader) useEntry(i int) (use localfs.Use[*openedEntry], err error) {
	open := func() (*openedEntry, *localfs.Pool, int64, error) {
		entry, err := r.openEntry(r.extentMap.entries[i])
		if err != nil {
			return nil, nil, 0, err
		}
		var stat unix.Stat_t
		if unix.Fstat(int(entry.Fd()), &stat) == nil && stat.Nlink == 0 {
			return entry, uncachedEntries, max(stat.Size, leastUncachedBytes), nil
		}
		return entry, descriptors(), 1, nil
	}
	for range 2 {
		if use, err = r.entries[i].Use(open); err != nil {
			break
		} else if err = use.File.verify(); err == nil {
			break
		}
		use.Retire()
		use.Release()
	}
	return use, err
}

// descriptors bounds the stored objects and cache entries that all Readers hold open. It leaves most of the process's limit to other work.
var descriptors = sync.OnceValue(func() *localfs.Pool {
	limit := unix.Rlimit{Cur: 1024}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // the usual limit will do
	return &localfs.Pool{Capacity: int64(min(limit.Cur/4, 1024))}
})

// uncachedEntries bounds the bytes of the open entries that the cache had no room for. They take disk or memory until they are closed.
var uncachedEntries = &localfs.Pool{Capacity: 192 << 20}

// leastUncachedBytes is the least weight of an uncached entry, which bounds their number.
const leastUncachedBytes = 4 << 20
