package meta

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/zeebo/xxh3"
	"go.etcd.io/bbolt"
	"golang.org/x/sys/unix"

	"lakefs-mount/internal/storage/localfs"
)

// fileState tells one file from another, and one commit from the next.
type fileState struct {
	device, inode uint64
	size          int64
	revision      uint64
}

// readState reads bbolt's two meta pages. Every commit ends by rewriting the older one.
func readState(fd int, pages *[2 * pageBytes]byte) (fileState, error) {
	var stat unix.Stat_t
	_, err := unix.Pread(fd, pages[:], 0)
	if err == nil {
		err = unix.Fstat(fd, &stat)
	}
	return fileState{stat.Dev, stat.Ino, stat.Size, xxh3.Hash(pages[:])}, err
}

func (s *BoltStore) readState(pages *[2 * pageBytes]byte) (state fileState, err error) {
	fd, err := unix.Open(s.path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err == nil {
		state, err = readState(fd, pages)
		_ = unix.Close(fd)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return state, fmt.Errorf("%w: %s: %w", errDamaged, s.path, err)
	} else if err != nil {
		return state, fmt.Errorf("cannot read the lake's metadata, %s: %w", s.path, err)
	}
	return state, nil
}

// handle is the open file. What bbolt has cached is valid only while the file is in the recorded state.
type handle struct {
	db    *bbolt.DB
	file  *os.File
	state fileState
	since time.Time
}

func (h *handle) open(path string, root root, writable bool) (err error) {
	h.db, err = bbolt.Open(path, 0, &bbolt.Options{
		ReadOnly: !writable, NoStatistics: true,
		OpenFile: func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
			if h.file, err = os.OpenFile(name, flag, mode); err != nil {
				return nil, err
			}
			return h.file, root.checkFile(h.file, writable) // bbolt closes it after an error
		},
	})
	if err != nil {
		return fmt.Errorf("cannot open the lake's metadata, %s: %w", path, err)
	}
	localfs.Unlock(h.file) // bbolt's own lock is needless, since the store's lock protects the file
	return nil
}

func (h *handle) close() {
	switch {
	case h == nil:
	case h.db != nil:
		_ = h.db.Close() // a commit has synced by now
	case h.file != nil: // bbolt.Open may have panicked
		localfs.Unlock(h.file)
		_ = h.file.Close()
	}
}

// idleHandle keeps the last handle for a moment, since opening and mapping the file takes longer than most transactions.
type idleHandle struct {
	mutex  sync.Mutex
	handle *handle
	timer  *time.Timer
}

// idleTime is how long a handle is kept. It also bounds how long a handle is reused, since its mapped pages count as the process's memory.
const idleTime = 50 * time.Millisecond

// swap keeps h, and returns the previous handle or nil.
func (s *idleHandle) swap(h *handle) *handle {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	switch {
	case h == nil:
	case s.timer == nil:
		s.timer = time.AfterFunc(idleTime, s.close)
	default:
		s.timer.Reset(idleTime)
	}
	h, s.handle = s.handle, h
	return h
}

func (s *idleHandle) close() { s.swap(nil).close() }

// take returns the kept handle if it matches the file's state, or else a handle that has yet to be opened.
func (s *idleHandle) take(state fileState, writable bool) *handle {
	h := s.swap(nil)
	if h != nil && h.state == state && time.Since(h.since) < idleTime && (!writable || !h.db.IsReadOnly()) {
		return h
	}
	h.close()
	return &handle{state: state, since: time.Now()}
}

// networkFilesystems names, by their statfs magic, the filesystems whose locks and mapped files may not be coherent
// between machines. FUSE is listed because the kernel cannot tell what is behind a FUSE mount.
var networkFilesystems = map[uint32]string{
	unix.AFS_FS_MAGIC:      "AFS",
	unix.AFS_SUPER_MAGIC:   "AFS",
	unix.CEPH_SUPER_MAGIC:  "Ceph",
	unix.CIFS_SUPER_MAGIC:  "SMB",
	unix.CODA_SUPER_MAGIC:  "Coda",
	unix.FUSE_SUPER_MAGIC:  "FUSE or virtiofs",
	unix.NCP_SUPER_MAGIC:   "NCP",
	unix.NFS_SUPER_MAGIC:   "NFS",
	unix.OCFS2_SUPER_MAGIC: "OCFS2",
	unix.SMB_SUPER_MAGIC:   "SMB",
	unix.SMB2_SUPER_MAGIC:  "SMB",
	unix.V9FS_MAGIC:        "9p",
	0x01161970:             "GFS2",
	0x013111a8:             "IBRIX",
	0x0bd00bd0:             "Lustre",
	0x19830326:             "BeeGFS",
	0x20030528:             "OrangeFS",
	0x47504653:             "GPFS",
	0x61636673:             "ACFS",
	0x786f4256:             "VirtualBox shared folder",
	0x7c7c6673:             "Parallels shared folder",
	0xaad7aaea:             "PanFS",
	0xbacbacbc:             "VMware shared folder",
	0xbeefdead:             "StorNext",
}

// refuseNetworkDisk fails if dir is on one of the networkFilesystems. Readers are refused
// too, since they could not keep another machine's writer out.
func refuseNetworkDisk(dir string) error {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return fmt.Errorf("cannot reach the lake's metadata, %s: %w; if it is lost, restore it from a copy", dir, err)
	}
	if name, is := networkFilesystems[uint32(stat.Type)]; is {
		return fmt.Errorf("%s is on a network or user-space filesystem (%s), where the metadata could be corrupted; keep the lake on a local disk, "+
			"or its metadata in PostgreSQL with: lakefs-mount init --meta; to move a lake that is there already, copy its folder to a local disk with cp -a while nothing uses it", dir, name)
	}
	return nil
}
