package cache

import (
	"cmp"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"lakefs-mount/internal/storage/localfs"
)

func diskBytes(info fs.FileInfo) int64 {
	const pageBytes, sectorBytes = 4096, 512
	size := info.Size()
	if filepath.Ext(info.Name()) == mirrorSuffix { // it has holes
		size = min(size, info.Sys().(*syscall.Stat_t).Blocks*sectorBytes)
	}
	return (size + pageBytes - 1) / pageBytes * pageBytes
}

// admit gives a new entry its name, if room can be made for it. Otherwise the entry lasts only while it is open.
func (c *Cache) admit(dir string, file *os.File, path string) {
	info, err := file.Stat()
	if err != nil {
		return
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.makeRoom(dir, diskBytes(info)) {
		_ = os.Rename(file.Name(), path)
	}
}

// makeRoom evicts entries for size bytes that have just been written, and reports whether they fit. The caller holds the mutex.
func (c *Cache) makeRoom(dir string, size int64) bool {
	if c.room < size {
		entries := list(dir)
		limit := min(c.limit, (available(dir, entries)+size)/2) // the disk may be the lake's, and commits need it too
		if size > limit {
			return false
		}
		// Measuring again after each sixteenth bounds what other processes can add unseen.
		c.room, c.hasRoom = max(size, limit/16), true
		evict(dir, entries, limit-c.room)
	}
	c.room -= size
	return true
}

// guessRoom starts a process with a random allowance, so that most short commands need not measure a large folder.
// Together they still measure it about as often as one long process would. The caller holds the mutex.
func (c *Cache) guessRoom(dir string) {
	if !c.hasRoom {
		c.room, c.hasRoom = rand.Int64N(min(c.limit, 1<<30, available(dir, nil)/2)/16+1), true
	}
}

// available returns the bytes that the disk would have free without the given entries.
func available(dir string, entries []fs.FileInfo) int64 {
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) != nil || stat.Blocks == 0 {
		return math.MaxInt64 / 2
	}
	total := int64(stat.Bavail) * int64(stat.Bsize) //nolint:unconvert // its type depends on the processor
	for _, info := range entries {
		total += diskBytes(info)
	}
	return total
}

// list returns the entries, most recently used first, and removes the partial entries of
// dead processes. It ignores errors, since other processes remove files too.
func list(dir string) (entries []fs.FileInfo) {
	const abandonedAfter = time.Hour
	names, _ := os.ReadDir(dir)
	for _, name := range names {
		switch info, err := name.Info(); {
		case err != nil:
		case isEntry(name.Name()):
			entries = append(entries, info)
		case filepath.Ext(name.Name()) == partialSuffix && time.Since(info.ModTime()) > abandonedAfter:
			_ = os.Remove(filepath.Join(dir, name.Name()))
		}
	}
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	return entries
}

func isEntry(name string) bool {
	suffix := filepath.Ext(name)
	return (suffix == entrySuffix || suffix == mirrorSuffix) && len(name) == 2*len(Key{})+len(suffix)
}

// Clear removes the entries of a cache folder, including partial entries, that were last used before a time.
func Clear(dir string, before time.Time) (err error) {
	for range 2 { // a partial entry may have got its final name meanwhile
		names, failure := os.ReadDir(dir)
		for _, name := range names {
			isOurs := isEntry(name.Name()) || filepath.Ext(name.Name()) == partialSuffix
			if info, err := name.Info(); isOurs && err == nil && !info.ModTime().After(before) {
				failure = cmp.Or(failure, localfs.IgnoreMissing(os.Remove(filepath.Join(dir, name.Name()))))
			}
		}
		err = localfs.IgnoreMissing(failure)
	}
	return err
}

// evict removes the entries beyond the first keep bytes, and reports whether there were any.
func evict(dir string, entries []fs.FileInfo, keep int64) bool {
	for _, info := range entries {
		if keep -= diskBytes(info); keep < 0 {
			_ = os.Remove(filepath.Join(dir, info.Name()))
			evictedBytes.Add(diskBytes(info))
		}
	}
	return keep < 0
}

// grown makes room for the bytes that a mirror has gained.
func (c *Cache) grown(dir string, size int64) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.guessRoom(dir)
	c.makeRoom(dir, size)
}
