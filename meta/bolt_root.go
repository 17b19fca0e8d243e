package meta

import (
	"crypto/rand"
	"fmt"
	"hash/fnv"
	"os"
	"slices"
)

// The offsets of the fields in each of bbolt's two meta pages.
const (
	rootBucketsAt  = 32
	rootSequenceAt = 40
	rootFreelistAt = 48
	rootPagesAt    = 56
	rootCommitAt   = 64
	rootChecksumAt = 72
)

// root is what one of bbolt's meta pages says about the file.
type root struct {
	buckets  uint64 // the page that lists the buckets
	freelist uint64 // the page that lists the free pages
	pages    uint64 // the number of pages, used or free
	commit   uint64
}

func rootChecksum(page []byte) uint64 {
	hash := fnv.New64a()
	_, _ = hash.Write(page[headerBytes:rootChecksumAt])
	return hash.Sum64()
}

// newestRoot parses the newer meta page. It refuses two kinds of damage that bbolt would accept in silence.
// bbolt takes an empty file for a new database, and it skips a bad meta page, which drops the last commit. A
// crash cannot tear a meta page, as its contents lie within one sector.
func newestRoot(pages *[2 * pageBytes]byte) (newest root, err error) {
	for page := range slices.Chunk(pages[:], pageBytes) {
		if rootChecksum(page) != native.Uint64(page[rootChecksumAt:]) {
			return root{}, fmt.Errorf("%w: the start of meta.db does not match its checksum", errDamaged)
		}
		if commit := native.Uint64(page[rootCommitAt:]); commit >= newest.commit {
			newest = root{
				buckets: native.Uint64(page[rootBucketsAt:]), freelist: native.Uint64(page[rootFreelistAt:]),
				pages: native.Uint64(page[rootPagesAt:]), commit: commit,
			}
		}
	}
	return newest, nil
}

// checkFile must run before bbolt.Open, which for a writer allocates as much as the freelist's header says.
func (r root) checkFile(file *os.File, writable bool) error {
	info, err := file.Stat()
	switch {
	case err != nil:
		return err
	case r.pages > uint64(info.Size())/pageBytes:
		return fmt.Errorf("%w: meta.db is cut short", errDamaged)
	case r.freelist >= r.pages:
		return badPage(r.freelist, "is outside the file")
	case !writable:
		return nil
	}
	start := make(page, headerBytes+idBytes)
	if _, err := file.ReadAt(start, int64(r.freelist)*pageBytes); err != nil {
		return err
	}
	_, _, err = r.freeExtent(start)
	return err
}

// randomizeRoots makes a new file's revisions differ from those of every other file, so that a mount notices the replacement. The random
// number goes in the sequence field of the list of buckets, which bbolt never uses and each commit preserves.
func randomizeRoots(file *os.File) error {
	var pages [2 * pageBytes]byte
	if _, err := file.ReadAt(pages[:], 0); err != nil {
		return err
	}
	for page := range slices.Chunk(pages[:], pageBytes) {
		_, _ = rand.Read(page[rootSequenceAt:rootFreelistAt])
		native.PutUint64(page[rootChecksumAt:], rootChecksum(page))
	}
	_, err := file.WriteAt(pages[:], 0)
	return err
}
