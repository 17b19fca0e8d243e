package inbox

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"syscall"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/storage/localfs"
)

// disk is the lake's folder. No name and no symbolic link can lead out of it.
type disk struct{ *os.Root }

// adopt gives a new entry to the lake's owner and its other writers. If that fails, the entry stays private.
func (d *disk) adopt(entry *os.File) {
	if lake, _, err := localfs.Lake(d.Name()).Access(); err == nil {
		lake.ForWriters().Apply(entry)
	}
}

func (d *disk) makeFolder(name string) error {
	if err := d.Mkdir(name, localfs.PrivateFolder); err != nil {
		return err
	}
	folder, err := d.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	d.adopt(folder)
	return folder.Close()
}

// ensureFolder durably creates a folder and its parents, if they are missing.
func (d *disk) ensureFolder(name string) error {
	if _, err := d.Lstat(name); !errors.Is(err, fs.ErrNotExist) || name == "." {
		return err
	}
	if err := d.ensureFolder(path.Dir(name)); err != nil {
		return err
	}
	if err := d.makeFolder(name); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return d.sync(path.Dir(name))
}

// openFile is OpenFile for regular files only.
func (d *disk) openFile(name string, flags int) (*os.File, error) {
	flags |= syscall.O_NONBLOCK // opening a pipe would block
	if flags&os.O_CREATE != 0 {
		file, err := d.OpenFile(name, flags|os.O_EXCL, localfs.PrivateFile)
		if err == nil {
			d.adopt(file)
		}
		if !errors.Is(err, fs.ErrExist) || flags&os.O_EXCL != 0 {
			return file, err
		}
	}
	file, err := d.OpenFile(name, flags&^os.O_CREATE, 0)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(err, file.Close(), &fs.PathError{Op: "open", Path: name, Err: syscall.ENOENT})
	}
	return file, nil
}

// writeNew creates a file with some text. It fails with fs.ErrExist if the name is taken, and leaves no file after any other error.
func (d *disk) writeNew(name string, text []byte) error {
	file, err := d.openFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = d.Remove(name)
	}
	return err
}

// sync makes files, or the entries of folders, durable.
func (d *disk) sync(names ...string) error {
	for _, name := range names {
		file, err := d.Open(name)
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// lock holds a folder until the returned file is closed, or the process dies.
func (d *disk) lock(name string, mode localfs.LockMode) (*os.File, error) {
	folder, err := d.Open(name)
	if err != nil {
		return nil, err
	}
	if err := localfs.Lock(folder, mode); err != nil {
		return nil, errors.Join(err, folder.Close())
	}
	return folder, nil
}

func (d *disk) has(name string) bool {
	_, err := d.Lstat(name)
	return !errors.Is(err, fs.ErrNotExist)
}

// list returns no entries and no error for a missing folder.
func (d *disk) list(name string) ([]fs.DirEntry, error) {
	folder, err := d.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, localfs.IgnoreMissing(err)
	}
	defer func() { _ = folder.Close() }()
	return folder.ReadDir(-1)
}

// setUnfinished sets or clears the unfinished mark of an open file.
func setUnfinished(file *os.File, isUnfinished bool) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	mode := info.Mode().Perm()
	if isUnfinished {
		mode |= lake.Unfinished
	}
	return file.Chmod(mode)
}
