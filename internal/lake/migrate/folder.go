package migrate

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"lakefs-mount/internal/storage/localfs"
)

// The names in a lake's folder, as formats 7 and 8 have them.
const (
	metaFolder         = "_meta"
	oldMaintenanceLock = "upkeep"
	oldLockSuffix      = ".turn"
	oldSubmissions     = "_write/_claims"
	submissions        = "_write/_submissions"
)

// migrateFolder updates the files beside the metadata. Each machine of a shared lake migrates its own folder. Every step can be repeated.
func migrateFolder(dir string) error {
	lake, err := os.OpenRoot(dir) // so that no link leads root out of a user's lake
	if err != nil {
		return err
	}
	defer func() { _ = lake.Close() }()

	// The mount's inputs and log were once open to the lake's readers. Only a file's owner can change that.
	for _, name := range []string{"_write", "mount.log"} {
		if info, err := lake.Lstat(name); err == nil && (info.IsDir() || info.Mode().IsRegular()) {
			_ = lake.Chmod(name, localfs.WithoutReaders(info.Mode()))
		}
	}
	oldLocks, _ := fs.Glob(lake.FS(), path.Join(metaFolder, "*"+oldLockSuffix))
	for _, name := range append(oldLocks, path.Join(metaFolder, oldMaintenanceLock+".gate")) {
		_ = lake.Remove(name) // an empty file that stays does no harm
	}

	err = lake.Rename(oldSubmissions, submissions)
	if errors.Is(err, fs.ErrExist) { // a mount of each release has used the folder
		var entries []fs.DirEntry
		entries, err = fs.ReadDir(lake.FS(), oldSubmissions)
		for _, e := range entries {
			err = cmp.Or(err, lake.Rename(path.Join(oldSubmissions, e.Name()), path.Join(submissions, e.Name())))
		}
		err = cmp.Or(err, lake.Remove(oldSubmissions))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return localfs.SyncFolder(filepath.Join(dir, path.Dir(submissions)))
}
