package localfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// Access is an owner, a group and the permissions of a folder. A file gets the same without the x bits.
// The zero value gives access only to the file's creator.
type Access struct {
	uid, gid int
	mode     fs.FileMode
}

// The modes with which a file or folder is created, before Apply.
const (
	PrivateFile   fs.FileMode = 0o600
	PrivateFolder fs.FileMode = 0o700
)

const (
	groupBits, otherBits         fs.FileMode = 0o070, 0o007
	readBits, writeBits, runBits fs.FileMode = 0o444, 0o222, 0o111
)

func accessOf(info fs.FileInfo) Access {
	stat := info.Sys().(*syscall.Stat_t)
	return Access{int(stat.Uid), int(stat.Gid), info.Mode().Perm()}
}

// granted returns the access that an existing file or folder gives to its contents. Whoever may enter a folder may read in it.
func granted(info fs.FileInfo) Access {
	a := accessOf(info)
	if !info.IsDir() {
		a.mode |= a.mode & readBits >> 2
	}
	entering := a.mode & runBits
	a.mode = entering | entering<<2 | entering<<1&a.mode
	return a
}

// within removes the permissions of the group and of others that limit does not give them.
func (a Access) within(limit Access) Access {
	if limit.gid != a.gid { // a member of either group may count as "other" under the other access
		common := limit.mode & otherBits & (limit.mode >> 3)
		limit.mode = common<<3 | common
	}
	a.mode &= limit.mode | PrivateFolder
	return a
}

// ForWriters returns the access without the users who may only read.
func (a Access) ForWriters() Access {
	a.mode = WithoutReaders(a.mode)
	return a
}

// WithoutReaders takes all permissions from the group and from others, unless they may write.
func WithoutReaders(mode fs.FileMode) fs.FileMode {
	for _, class := range []fs.FileMode{groupBits, otherBits} {
		if mode&class&writeBits == 0 {
			mode &^= class
		}
	}
	return mode
}

// Apply gives the access to a file or folder that this process has just created with a private mode. Only root can set
// the owner, and only a member can set the group. On a filesystem without permissions, Apply does nothing.
func (a Access) Apply(file *os.File) {
	info, err := file.Stat()
	if err != nil || a == (Access{}) {
		return
	}
	has := accessOf(info)
	if has.gid != a.gid && file.Chown(-1, a.gid) == nil {
		has.gid = a.gid
	}
	has.mode = fs.ModePerm
	mode := has.within(a).mode
	if !info.IsDir() {
		mode &^= runBits
	}
	_ = file.Chmod(mode | info.Mode()&(fs.ModeSetgid|fs.ModeSticky))
	if has.uid != a.uid {
		_ = file.Chown(a.uid, -1)
	}
}

// The attributes that hold a file's ACL, and the ACL that a folder gives to its new files.
const accessACL, defaultACL = "system.posix_acl_access", "system.posix_acl_default"

// hasACL reports whether a file has an ACL, in which case modes do not say who is let in.
func hasACL(path, attribute string) bool {
	size, _ := unix.Getxattr(path, attribute, nil)
	return size > 0
}

// copyACL gives a file the ACL of another, if that has one. The file keeps its mode, which limits the ACL.
func copyACL(from string, to *os.File, mode fs.FileMode) error {
	if !hasACL(from, accessACL) {
		return nil
	}
	const mostBytes = 64 << 10 // of any attribute
	acl := make([]byte, mostBytes)
	size, err := unix.Getxattr(from, accessACL, acl)
	if err == nil {
		err = unix.Fsetxattr(int(to.Fd()), accessACL, acl[:size], 0)
	}
	if err != nil {
		return &fs.PathError{Op: "keep the ACL of", Path: from, Err: err}
	}
	return to.Chmod(mode)
}

// IsAsPrivate reports whether bytes are as private in a file of the lake as in a new file in the last of some nested folders.
// The folders must also be on the file's disk, and not be links. They need not exist yet. In doubt, the answer is false.
func (l Lake) IsAsPrivate(file string, folders ...string) bool {
	limit, _, err := l.Access()
	file = filepath.Join(string(l), file)
	info, fileErr := os.Lstat(file)
	if err != nil || fileErr != nil || !info.Mode().IsRegular() || hasACL(file, accessACL) {
		return false
	}
	for _, name := range folders {
		path := filepath.Join(string(l), name)
		folder, err := os.Lstat(path)
		if errors.Is(err, fs.ErrNotExist) {
			break
		} else if err != nil || !folder.IsDir() || folder.Sys().(*syscall.Stat_t).Dev != info.Sys().(*syscall.Stat_t).Dev ||
			hasACL(path, accessACL) || hasACL(path, defaultACL) {
			return false
		}
		limit = limit.in(folder)
	}
	has := accessOf(info)
	isOwnerLetIn := has.uid == limit.uid || limit.mode&otherBits != 0 || has.gid == limit.gid && limit.mode&groupBits != 0
	return isOwnerLetIn && has.within(limit).mode&readBits == has.mode&readBits
}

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
		if hasACL(path, accessACL) {
			limit.mode &= PrivateFolder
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
