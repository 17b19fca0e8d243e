package localfs

import (
	"errors"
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

// Access returns the access of the lake's files: the folder's owner, group and permissions, less what lake.json withholds.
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

// parentFolder is an open folder, with the access of the entries that are created in it.
type parentFolder struct {
	*os.File
	access Access
}

// parentOf opens the folder that holds path. It returns nil outside the lake, where the umask decides.
func (l Lake) parentOf(path string) (*parentFolder, error) {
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
	return &parentFolder{folder, a}, nil
}

// in limits the access to that of a folder in the lake, and takes that folder's owner.
// The folder may be reached by a link, through which root must not give the lake's owner a file elsewhere.
func (a Access) in(folder fs.FileInfo) Access {
	a = a.within(granted(folder))
	a.uid = accessOf(folder).uid
	return a
}

// giveToWriters opens a new private folder, inside a folder of the lake, to the lake's writers. After an error it stays private.
func (l Lake) giveToWriters(folder *os.File) {
	a, _, err := l.Access()
	parent, parentErr := os.Stat(DescriptorPath(folder) + "/..") // its path may lead elsewhere by now
	if err == nil && parentErr == nil {
		a.in(parent).ForWriters().Apply(folder)
	}
}

// make creates and opens a file, or with O_DIRECTORY a folder, and gives it its access.
func (p *parentFolder) make(name, path string, flag int) (file *os.File, err error) {
	if flag&unix.O_DIRECTORY == 0 {
		flag |= os.O_CREATE | os.O_EXCL
	} else if err = unix.Mkdirat(int(p.Fd()), name, uint32(PrivateFolder)); err != nil {
		return nil, err
	}
	fd, err := ignoringEINTR(func() (int, error) {
		return unix.Openat(int(p.Fd()), name, flag|unix.O_NOFOLLOW|unix.O_CLOEXEC, uint32(PrivateFile))
	})
	if err == nil {
		file = os.NewFile(uintptr(fd), path)
		p.access.Apply(file)
	}
	return file, err
}

// publish is make for an entry that other processes use as soon as it has its name. In a lake with several writers,
// the entry gets its name after its permissions, so that neither a race nor a kill leaves an entry that they cannot open.
func (p *parentFolder) publish(name, path string, flag int) (*os.File, error) {
	if p.access.uid == os.Geteuid() && p.access.mode&writeBits&^PrivateFolder == 0 {
		return p.make(name, path, flag)
	}
	hidden := TemporaryPath("")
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

func (l Lake) create(path string, flag int, how func(p *parentFolder, name, path string, flag int) (*os.File, error)) (*os.File, error) {
	p, err := l.parentOf(path)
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
	return l.create(path, flag, (*parentFolder).make)
}

// OpenOrCreate opens a file that processes share, such as a lock or a log, and creates it if it is missing.
func (l Lake) OpenOrCreate(path string, flag int) (*os.File, error) {
	file, err := os.OpenFile(path, flag, 0)
	if errors.Is(err, fs.ErrNotExist) {
		if file, err = l.create(path, flag, (*parentFolder).publish); errors.Is(err, fs.ErrExist) {
			return os.OpenFile(path, flag, 0)
		}
	}
	return file, err
}

// MakeFolder is os.MkdirAll with the lake's access. If the lake's own folder is new, the umask decides its permissions.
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
	folder, err := l.create(dir, unix.O_DIRECTORY, (*parentFolder).publish)
	if folder != nil {
		return folder.Close()
	} else if info, statErr := os.Stat(dir); statErr == nil && info.IsDir() { // another process may have made it
		return nil
	}
	return err
}

// PrepareReplacement is for a private file that is about to replace the file at path. It gives the new file the lake's access,
// less what the old file withholds, and the old file's ACL. It fails with fs.ErrPermission if the old file's owner could not write the new file.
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
	p, err := l.parentOf(path)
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
	return copyACL(path, file, info.Mode())
}
