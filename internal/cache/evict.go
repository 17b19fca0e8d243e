package cache

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

func diskBytes(info fs.FileInfo) int64 {
	const blockBytes = 4096
	return (info.Size() + blockBytes - 1) / blockBytes * blockBytes
}

// admit gives a new entry its name, if it can be made to fit. If not, it lasts while it is open.
func (c *Cache) admit(dir string, file *os.File, path string) {
	info, err := file.Stat()
	if err != nil || diskBytes(info) > c.limit {
		return
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.room < diskBytes(info) {
		// Measuring again after each sixteenth bounds what other processes can add unseen.
		c.room = max(diskBytes(info), c.limit/16)
		evict(dir, c.limit-c.room)
	}
	c.room -= diskBytes(info)
	_ = os.Rename(file.Name(), path)
}

// evict removes the entries that were used longest ago until at most keep bytes are left.
// It does its best, since other processes remove files too.
func evict(dir string, keep int64) {
	const abandonedAfter = time.Hour
	names, _ := os.ReadDir(dir)
	var entries []fs.FileInfo
	for _, name := range names {
		switch info, err := name.Info(); {
		case err != nil:
		case filepath.Ext(name.Name()) == entrySuffix && len(name.Name()) == 2*len(Key{})+len(entrySuffix):
			entries = append(entries, info)
		case filepath.Ext(name.Name()) == partialSuffix && time.Since(info.ModTime()) > abandonedAfter:
			_ = os.Remove(filepath.Join(dir, name.Name()))
		}
	}
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, info := range entries {
		if keep -= diskBytes(info); keep < 0 {
			_ = os.Remove(filepath.Join(dir, info.Name()))
		}
	}
}
