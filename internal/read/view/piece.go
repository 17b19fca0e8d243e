package view

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"strconv"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/storage/cache"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// Cache holds what has been merged, for all the tables of a lake.
type Cache struct {
	// Files holds the pieces. It must be set, and may be replaced at any time.
	Files      *atomic.Pointer[cache.Cache]
	extentMaps base.Memo[uint64, *extentMap] // by Part.ID
	footers    base.Memo[cache.Key, *cacheEntry]
}

// A cacheEntry is an entry of the cache: a Parquet file of the remade chunks of one row group or of a
// pack, and then its footer's checksum. Made again, it has the same bytes.
type cacheEntry struct {
	entryName
	*parquetio.File
}

// Bytes implements memo.Heavy.
func (p *cacheEntry) Bytes() int {
	const leafBytes = 800 // in the schema, and again in each row group
	return leafBytes * p.NumLeaves() * (1 + p.NumRowGroups())
}

type entryName struct {
	key      cache.Key
	group    int // of the stored file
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

// filler writes a piece's Parquet file, and returns its checksum.
type filler func(io.Writer) (checksum uint64, err error)

func (fill filler) writeEntry(w io.Writer) error {
	checksum, err := fill(w)
	if err != nil {
		return err
	}
	return binary.Write(w, binary.LittleEndian, checksum)
}

// describe returns a piece's footer, making the piece unless that is remembered or cached.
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

// openEntry returns the very bytes that a layout was made with, making them again if they are gone or damaged.
func (p *ServedFile) openEntry(ctx context.Context, name entryName) (*openedEntry, error) {
	fill := p.fillPack(ctx)
	if !p.isPack() {
		fill = func(w io.Writer) (checksum uint64, err error) {
			err = p.withRows(ctx, func(src *storedFile, indexes *roaring.Bitmap) (err error) {
				checksum, err = p.fillGroup(ctx, src, indexes, name.group)(w)
				return err
			})
			return checksum, err
		}
	}
	var opened *openedEntry
	_, err := p.shape.table.Cache.Files.Load().Open(name.key, func(file *os.File) error {
		opened = &openedEntry{File: file, name: name}
		return opened.verify()
	}, fill.writeEntry)
	return opened, err
}

// groupKey leaves out the bitmap's identity and the leaves that are not remade, so that
// a row group is not merged again for a commit that spares it, or adds or renames a column.
func groupKey(src *storedFile, kept *keptGroup) cache.Key {
	identity := fmt.Appendf(nil, "%s %x %d %x ", src.blob.Object, src.blob.Checksum, kept.number, parquetio.EncoderFingerprint())
	if src.blob.Foreign != nil {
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

func (p *ServedFile) packKey() cache.Key { return xxh3.Hash128(p.identity()).Bytes() }

// fillGroup takes a share of its own, so that the loaded row group does not outlive the call.
func (p *ServedFile) fillGroup(ctx context.Context, src *storedFile, indexes *roaring.Bitmap, group int) filler {
	return func(w io.Writer) (uint64, error) {
		kept, file := src.keptGroup(indexes, group), parquetio.NewWriter(w)
		recipes := kept.chunkSpecs(kept.isRewritten)
		err := src.withinBudget(ctx, kept.RowGroup, func() error {
			chunks, err := kept.Rewrite(recipes, kept.spans())
			if err != nil {
				return err
			}
			defer parquetio.Recycle(chunks)
			return file.WriteRowGroup(kept.rows, chunks)
		})
		if err == nil {
			err = src.checkStillStored(ctx)
		}
		if err != nil {
			return 0, err
		}
		// The chunks are only ever linked, so their footer need not say how they nest.
		var flat schema.Schema
		for i, recipe := range recipes {
			flat.Fields = append(flat.Fields, schema.Field{Name: strconv.Itoa(i), Type: recipe.Leaf.Field.Type})
		}
		return file.Close(flat)
	}
}

// checkStillStored keeps a merge that began before a purge from putting its rows back in the cache.
func (s *storedFile) checkStillStored(ctx context.Context) error {
	object, err := OpenBlob(ctx, &s.blob, s.shape.table.Store)
	if err != nil {
		return err
	}
	return object.Close()
}

// packing bounds the memory of the packs that are being made. It is apart from budget, which their fetching takes.
var packing = make(chan struct{}, 2)

func (p *ServedFile) fillPack(ctx context.Context) filler {
	return func(w io.Writer) (uint64, error) {
		scratchDir, err := p.shape.table.Cache.Files.Load().Dir()
		if err != nil {
			return 0, err
		}
		packing <- struct{}{}
		defer func() { <-packing }()
		written, err := p.shape.writeFile(w, func(file *parquetio.Writer) error { return p.writePack(ctx, scratchDir, file) })
		return written.Checksum, err
	}
}
