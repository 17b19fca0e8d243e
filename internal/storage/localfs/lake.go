package localfs

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// SettingsName is the file that makes a folder a lake.
const SettingsName = "lake.json"

// Lake is the path of a lake's folder, which need not be a lake yet. Its methods take paths in that folder.
// For any other path, and for the empty Lake, they act as package os does, under the umask.
type Lake string

// Exists reports whether the folder is a lake.
func (l Lake) Exists() bool {
	_, err := os.Lstat(filepath.Join(string(l), SettingsName))
	return err == nil
}

// Access returns what the lake's entries get: the folder's owner, group and permissions, less what lake.json withholds.
// Without lake.json, a sticky folder such as /tmp is not the lake's own, and isOwn is false.
func (l Lake) Access() (_ Access, isOwn bool, err error) {
	folder, err := os.Stat(string(l))
	if err != nil {
		return Access{}, false, err
	}
	settings, err := os.Lstat(filepath.Join(string(l), SettingsName))
	if errors.Is(err, fs.ErrNotExist) {
		return accessOf(folder).within(granted(folder)), folder.Mode()&fs.ModeSticky == 0, nil
	} else if err != nil {
		return Access{}, false, err
	}
	a := granted(folder).within(granted(settings))
	if a.uid == 0 { // root has provided the folder for someone
		a.uid = accessOf(settings).uid
	}
	return a, true, nil
}

func (l Lake) holds(path string) bool {
	relative, err := filepath.Rel(string(l), path)
	return l != "" && err == nil && relative != "." && relative != ".." && !strings.HasPrefix(relative, "../")
}

// place is an open folder, and the access of what is made in it.
type place struct {
	*os.File
	access Access
}

// placeOf opens the folder of path, or returns nil if the umask decides there.
func (l Lake) placeOf(path string) (*place, error) {
	if !l.holds(path) {
		return nil, nil
	}
	a, isOwn, err := l.Access()
	if err != nil || !isOwn {
		return nil, err
	}
	folder, err := os.OpenFile(filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	info, err := folder.Stat()
	if err != nil {
		return nil, errors.Join(err, folder.Close())
	}
	if l.holds(folder.Name()) {
		a = a.in(info)
	}
	return &place{folder, a}, nil
}

// in limits the access to that of a folder in the lake. It may be a link, by which root must not give the lake's owner a file elsewhere.
func (a Access) in(folder fs.FileInfo) Access {
	a = a.within(granted(folder))
	a.uid = accessOf(folder).uid
	return a
}

// GiveToWriters is for a private folder that this process has just made in one of the lake's. At worst, it stays private.
func (l Lake) GiveToWriters(folder *os.File) {
	a, _, err := l.Access()
	parent, parentErr := os.Stat(fmt.Sprintf("/proc/self/fd/%d/..", folder.Fd())) // its path may lead elsewhere by now
	if err == nil && parentErr == nil {
		a.in(parent).ForWriters().Apply(folder)
	}
}

func (p *place) open(name, path string, flag int) (*os.File, error) {
	for {
		fd, err := unix.Openat(int(p.Fd()), name, flag|unix.O_NOFOLLOW|unix.O_CLOEXEC, uint32(PrivateFile))
		if err == nil {
			return os.NewFile(uintptr(fd), path), nil
		} else if !errors.Is(err, unix.EINTR) {
			return nil, err
		}
	}
}

func (p *place) make(name, path string, flag int) (file *os.File, err error) {
	if flag&unix.O_DIRECTORY == 0 {
		flag |= os.O_CREATE | os.O_EXCL
	} else if err = unix.Mkdirat(int(p.Fd()), name, uint32(PrivateFolder)); err != nil {
		return nil, err
	}
	if file, err = p.open(name, path, flag); err == nil {
		p.access.Apply(file)
	}
	return file, err
}

// publish is make for an entry that others use as soon as it has its name. In a lake that has other writers,
// it gets that name last, so that neither a race nor a kill leaves them one which they cannot open.
func (p *place) publish(name, path string, flag int) (*os.File, error) {
	if p.access.uid == os.Geteuid() && p.access.mode&writeBits&^PrivateFolder == 0 {
		return p.make(name, path, flag)
	}
	hidden := ".partial-" + rand.Text()
	file, err := p.make(hidden, path, flag)
	if err != nil {
		return nil, err
	}
	if err = unix.Renameat2(int(p.Fd()), hidden, int(p.Fd()), name, unix.RENAME_NOREPLACE); err == nil {
		return file, nil
	}
	_, _ = file.Close(), os.Remove(filepath.Join(p.Name(), hidden))
	if errors.Is(err, unix.EINVAL) { // the filesystem lacks the flag
		return p.make(name, path, flag)
	}
	return nil, err
}

func (l Lake) create(path string, flag int, how func(p *place, name, path string, flag int) (*os.File, error)) (*os.File, error) {
	p, err := l.placeOf(path)
	switch {
	case err != nil:
		return nil, err
	case p == nil && flag&unix.O_DIRECTORY != 0:
		return nil, os.Mkdir(path, 0o777)
	case p == nil:
		return os.OpenFile(path, flag|os.O_CREATE|os.O_EXCL, 0o666)
	}
	defer func() { _ = p.Close() }()
	file, err := how(p, filepath.Base(path), path, flag)
	if err != nil {
		return nil, &fs.PathError{Op: "create", Path: path, Err: err}
	}
	return file, nil
}

// Create makes and opens a file that must not exist yet.
func (l Lake) Create(path string, flag int) (*os.File, error) {
	return l.create(path, flag, (*place).make)
}

// OpenOrCreate opens a file that processes share, such as a lock or a log, and makes it if there is none.
func (l Lake) OpenOrCreate(path string, flag int) (*os.File, error) {
	file, err := os.OpenFile(path, flag, 0)
	if errors.Is(err, fs.ErrNotExist) {
		if file, err = l.create(path, flag, (*place).publish); errors.Is(err, fs.ErrExist) {
			return os.OpenFile(path, flag, 0)
		}
	}
	return file, err
}

// MakeFolder is os.MkdirAll. The lake's own folder, if it is new, gets its permissions from the umask.
func (l Lake) MakeFolder(dir string) error {
	if !l.holds(dir) {
		return os.MkdirAll(dir, 0o777)
	}
	if info, err := os.Stat(dir); err == nil && info.IsDir() {
		return nil
	} else if err == nil {
		return &fs.PathError{Op: "mkdir", Path: dir, Err: unix.ENOTDIR}
	}
	if err := l.MakeFolder(filepath.Dir(dir)); err != nil {
		return err
	}
	folder, err := l.create(dir, unix.O_DIRECTORY, (*place).publish)
	if folder != nil {
		return folder.Close()
	} else if info, statErr := os.Stat(dir); statErr == nil && info.IsDir() { // another process may have made it
		return nil
	}
	return err
}

// PrepareReplacement gives a private file the lake's access, less what the file at path withholds, whose place it is about to take.
// It fails with fs.ErrPermission if that file's owner could then no longer write it.
func (l Lake) PrepareReplacement(file *os.File, path string) error {
	a, isOwn, err := l.Access()
	if err != nil {
		return err
	}
	old, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && isOwn:
	case errors.Is(err, fs.ErrNotExist):
		if old, err = os.Stat(filepath.Dir(path)); err != nil {
			return err
		}
		a = accessOf(old) // which the umask has decided
	case err != nil:
		return err
	default:
		a = a.within(granted(old))
	}
	p, err := l.placeOf(path)
	if p != nil {
		a.uid, err = p.access.uid, p.Close()
	}
	if err != nil {
		return err
	}
	a.Apply(file)
	info, err := file.Stat()
	if err != nil || old == nil {
		return err
	}
	if has := accessOf(info); has.uid != a.uid && has.uid != accessOf(old).uid && has.mode&writeBits&^PrivateFolder == 0 {
		return &fs.PathError{Op: "keep the owner of", Path: path, Err: unix.EPERM}
	}
	return nil
}
