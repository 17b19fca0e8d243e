package purge

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"syscall"

	"golang.org/x/sys/unix"

	"lakefs-mount/internal/storage/localfs"
)

var errChanged = errors.New("it has changed meanwhile")

// replacement is a new file that will take an input's place. The lake's writers can put links in the scratch folder, so it
// works through descriptors, and a purge run by root cannot be led to a file elsewhere.
type replacement struct {
	*os.File
	folder *os.File
}

func newReplacement(scratch localfs.SpillFolder, name string) (r replacement, err error) {
	root, err := os.OpenRoot(localfs.DescriptorPath(scratch.File))
	if err != nil {
		return r, err
	}
	defer func() { _ = root.Close() }()
	if err = root.MkdirAll(path.Dir(name), 0o700); err == nil {
		r.folder, err = root.Open(path.Dir(name))
	}
	if err == nil {
		r.File, err = root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	}
	if err != nil {
		r.close()
	}
	return r, err
}

func (r replacement) close() { _, _ = r.Close(), r.folder.Close() }

// replace exchanges the two names, since a rename would bring back a file that a mount has just taken away.
func (r replacement) replace(lake *os.Root, input string, was fs.FileInfo) error {
	owner, name := was.Sys().(*syscall.Stat_t), path.Base(input)
	if r.Chown(int(owner.Uid), int(owner.Gid)) != nil { // only root can give it away
		_ = r.Chown(-1, int(owner.Gid))
	}
	folder, err := lake.Open(path.Dir(input))
	if err != nil {
		return err
	}
	defer func() { _ = folder.Close() }()
	exchange := func() error {
		return unix.Renameat2(int(r.folder.Fd()), name, int(folder.Fd()), name, unix.RENAME_EXCHANGE)
	}
	if err := cmp.Or(r.Chmod(was.Mode()), r.Sync()); err != nil {
		return err
	}
	if err := exchange(); err != nil {
		return err
	}
	if old, err := os.Lstat(localfs.DescriptorPath(r.folder) + "/" + name); err != nil || !isSame(old, was) {
		return cmp.Or(exchange(), errChanged)
	}
	return folder.Sync()
}
