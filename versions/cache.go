package versions

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"lakefs-mount/internal/cache"
	"lakefs-mount/internal/storage"
)

// DefaultCacheSize is the size of a lake's cache, in bytes, unless SetCache gives another.
const DefaultCacheSize = 8 << 30

// SetCache says where the files of FS keep the rows that they have merged, and how many bytes
// of them. An empty dir means _cache in the lake, or if that cannot be written, a
// folder of the user's own. A size of 0 means DefaultCacheSize.
func (l *Lake) SetCache(dir string, size int64) (err error) {
	if size < 0 {
		return fmt.Errorf("a cache cannot have %d bytes", size)
	}
	find := l.defaultCacheDir
	if dir != "" {
		if dir, err = filepath.Abs(dir); err == nil {
			err = storage.MakeWritableFolder(dir)
		}
		if err != nil {
			return fmt.Errorf("cannot keep the cache in %s: %w; choose another folder", dir, err)
		}
		find = func() (string, error) { return dir, nil }
	}
	l.cache.Files.Store(cache.New(find, cmp.Or(size, DefaultCacheSize)))
	return nil
}

func (l *Lake) defaultCacheDir() (string, error) {
	inLake := filepath.Join(l.dir, cacheName)
	err := storage.MakeWritableFolder(inLake)
	if err == nil {
		return inLake, nil
	}
	home, _ := os.UserCacheDir() // without one, the next will do
	for _, parent := range []string{home, os.TempDir()} {
		var stat unix.Stat_t
		dir := filepath.Join(parent, fmt.Sprint("lakefs-mount-", os.Getuid()))
		if parent != "" && os.MkdirAll(dir, 0o700) == nil && unix.Lstat(dir, &stat) == nil && int(stat.Uid) == os.Getuid() {
			return dir, nil
		}
	}
	return "", fmt.Errorf("cannot keep the cache in %s: %w; choose another folder with --cache-dir", inLake, err)
}
