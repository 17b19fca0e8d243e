package cache

import (
	"cmp"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

func diskBytes(info fs.FileInfo) int64 {
	const blockBytes = 4096
	return (info.Size() + blockBytes - 1) / blockBytes * blockBytes
}

// admit gives a new entry its name, if it can be made to fit. If not, it lasts while it is open.
func (c *Cache) admit(dir string, file *os.File, path string) {
	info, err := file.Stat()
	if err != nil {
		return
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	size := diskBytes(info)
	if c.room < size {
		entries := list(dir)
		limit := min(c.limit, (available(dir, entries)+size)/2) // the disk may be the lake's, and commits need it too
		if size > limit {
			return
		}
		// Measuring again after each sixteenth bounds what other processes can add unseen.
		c.room = max(size, limit/16)
		evict(dir, entries, limit-c.room)
	}
	c.room -= size
	_ = os.Rename(file.Name(), path)
}

// available returns the bytes that the disk would have free without some entries.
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

// list returns the entries, most recently used first, and removes what dead processes
// left half-made. It does its best, since other processes remove files too.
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
	return filepath.Ext(name) == entrySuffix && len(name) == 2*len(Key{})+len(entrySuffix)
}

// Clear removes the entries of a cache's folder, also those that are being made, unless they have been used since some time.
func Clear(dir string, before time.Time) (err error) {
	for range 2 { // one that was being made may have got its name meanwhile
		names, failure := os.ReadDir(dir)
		for _, name := range names {
			if info, err := name.Info(); err != nil || info.ModTime().After(before) {
				continue
			}
			if isEntry(name.Name()) || filepath.Ext(name.Name()) == partialSuffix {
				failure = cmp.Or(failure, ignoreAbsence(os.Remove(filepath.Join(dir, name.Name()))))
			}
		}
		err = ignoreAbsence(failure)
	}
	return err
}

func ignoreAbsence(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// evict removes the entries beyond the first keep bytes, and reports whether there were any.
func evict(dir string, entries []fs.FileInfo, keep int64) bool {
	for _, info := range entries {
		if keep -= diskBytes(info); keep < 0 {
			_ = os.Remove(filepath.Join(dir, info.Name()))
		}
	}
	return keep < 0
}
