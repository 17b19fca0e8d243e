package localfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Confine makes the folder dest no more open than the lake, nor than any of the named entries of the lake.
// A new dest gets that access, with the lake's owner and group. An existing dest only loses permissions.
func (l Lake) Confine(dest string, entries ...string) error {
	limit, _, err := l.Access()
	if err != nil {
		return err
	}
	for _, name := range append(entries, ".") {
		path := filepath.Join(string(l), name)
		info, err := os.Stat(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		if limit = limit.within(granted(info)); name == "." {
			limit = limit.within(accessOf(info))
		}
		if size, _ := unix.Getxattr(path, "system.posix_acl_access", nil); size > 0 {
			limit.mode &= PrivateFolder // with an ACL, the mode does not say who is let in
		}
	}
	if err := os.MkdirAll(filepath.Dir(dest), 0o777); err != nil {
		return err
	}
	flag := os.O_RDONLY | unix.O_DIRECTORY
	if err = os.Mkdir(dest, PrivateFolder); err == nil {
		flag |= unix.O_NOFOLLOW
	} else if !errors.Is(err, fs.ErrExist) {
		return err
	}
	isNew := err == nil
	folder, err := os.OpenFile(dest, flag, 0)
	if err != nil {
		return err
	}
	defer func() { _ = folder.Close() }()
	if isNew {
		limit.Apply(folder)
	}
	info, err := folder.Stat()
	if err != nil {
		return err
	}
	if mode := accessOf(info).within(limit).mode; mode != info.Mode().Perm() {
		return folder.Chmod(mode | info.Mode()&(fs.ModeSetgid|fs.ModeSticky))
	}
	return nil
}
