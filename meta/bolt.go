package meta

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"

	"github.com/zeebo/xxh3"
	"go.etcd.io/bbolt"
	"golang.org/x/sys/unix"

	"lakefs-mount/internal/filelock"
	"lakefs-mount/internal/kv"
	"lakefs-mount/internal/storage"
)

const pageBytes = 4096

var bucketName = []byte("lake")

// boltStore opens its file for each transaction, because bbolt locks it and
// other processes need their turn. bbolt polls for its own lock, so a blocking one comes first.
type boltStore struct {
	path string
	lock filelock.Lock
}

func newBoltStore(dir string) *boltStore {
	return &boltStore{
		path: filepath.Join(dir, "meta.db"),
		lock: filelock.Lock{Gate: filepath.Join(dir, "gate.lock"), Room: filepath.Join(dir, "meta.lock")},
	}
}

// refuseNetworkDisk refuses filesystems whose locks and mapped files are not coherent between machines.
func refuseNetworkDisk(dir string) error {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return fmt.Errorf("cannot reach the lake's metadata, %s: %w; if it is lost, restore it from a copy", dir, err)
	}
	switch uint32(stat.Type) {
	case unix.NFS_SUPER_MAGIC, unix.SMB_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC:
		return fmt.Errorf("%s is on a network filesystem, where the metadata could be corrupted; keep the lake on a local disk", dir)
	}
	return nil
}

// create makes an empty database unless there is one. A crash leaves none, or a whole one.
func (s *boltStore) create(ctx context.Context) error {
	release, err := s.lock.Acquire(ctx, true)
	if err != nil {
		return err
	}
	defer release()
	if _, err := os.Stat(s.path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	temporary := s.path + ".new"
	if err := os.RemoveAll(temporary); err != nil {
		return err
	}
	db, err := bbolt.Open(temporary, 0o666, &bbolt.Options{PageSize: pageBytes})
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bbolt.Tx) error {
		_, err := tx.CreateBucket(bucketName)
		return err
	})
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	if err := os.Rename(temporary, s.path); err != nil {
		return err
	}
	return storage.SyncFolder(filepath.Dir(s.path))
}

// readRoots reads bbolt's two meta pages. Every commit ends by rewriting the older one.
func (s *boltStore) readRoots(pages *[2 * pageBytes]byte) error {
	fd, err := unix.Open(s.path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err == nil {
		_, err = unix.Pread(fd, pages[:], 0)
		_ = unix.Close(fd)
	}
	if err != nil {
		return fmt.Errorf("cannot read the lake's metadata, %s: %w", s.path, err)
	}
	return nil
}

// checkRoots refuses what bbolt would accept in silence: it takes a missing or empty
// file for a new database, and passes over a bad meta page, and so over the last commit.
// A crash cannot tear that page, whose contents lie within one sector.
func (s *boltStore) checkRoots() error {
	const start, end = 16, 72 // of the fields that the checksum after them covers
	var pages [2 * pageBytes]byte
	if err := s.readRoots(&pages); err != nil {
		return err
	}
	for page := range slices.Chunk(pages[:], pageBytes) {
		hash := fnv.New64a()
		if _, _ = hash.Write(page[start:end]); hash.Sum64() != binary.NativeEndian.Uint64(page[end:]) {
			return fmt.Errorf("%w: the start of %s does not match its checksum", errDamaged, s.path)
		}
	}
	return nil
}

// Revision takes no lock.
func (s *boltStore) Revision(context.Context) (uint64, error) {
	var pages [2 * pageBytes]byte
	err := s.readRoots(&pages)
	return xxh3.Hash(pages[:]), err
}

func (s *boltStore) Turn(ctx context.Context, name string) (end func(), err error) {
	path := filepath.Join(filepath.Dir(s.path), name)
	return filelock.Lock{Gate: path + ".gate", Room: path + ".turn"}.Acquire(ctx, true)
}

func (s *boltStore) View(ctx context.Context, fn func(kv.Tx) error) error {
	return s.transact(ctx, false, fn)
}

func (s *boltStore) Update(ctx context.Context, fn func(kv.Tx) error) error {
	return s.transact(ctx, true, fn)
}

func (s *boltStore) transact(ctx context.Context, writable bool, fn func(kv.Tx) error) (err error) {
	release, err := s.lock.Acquire(ctx, writable)
	if err != nil {
		return err
	}
	defer release()
	if err := ctx.Err(); err != nil && writable {
		return err
	}
	if err := s.checkRoots(); err != nil {
		return err
	}

	// bbolt meets a damaged page with a panic, or with a fault in its mapping.
	var file *os.File
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			// If bbolt.Open panicked, nothing else frees its lock.
			_ = unix.Flock(int(file.Fd()), unix.LOCK_UN)
			_ = file.Close()
			err = fmt.Errorf("%w, or this is a bug: %s: %v", errDamaged, s.path, cause)
		}
	}()
	db, err := bbolt.Open(s.path, 0, &bbolt.Options{
		ReadOnly: !writable, NoStatistics: true,
		OpenFile: func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
			file, err = os.OpenFile(name, flag, mode)
			return file, err
		},
	})
	if err != nil {
		return fmt.Errorf("cannot open the lake's metadata, %s: %w", s.path, err)
	}
	defer func() { _ = db.Close() }() // a commit has synced by now
	return runBolt(db, writable, fn)
}

func runBolt(db *bbolt.DB, writable bool, fn func(kv.Tx) error) error {
	tx, err := db.Begin(writable)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	bucket := tx.Bucket(bucketName)
	if bucket == nil {
		return fmt.Errorf("%w: its bucket is missing", errDamaged)
	}
	wrapped := &boltTx{bucket: bucket}
	if err := fn(wrapped); err != nil || !wrapped.changed {
		return err
	}
	if err := tx.Commit(); err != nil {
		return fmt.Errorf("%w: %w", kv.ErrInDoubt, err)
	}
	return nil
}

type boltTx struct {
	bucket  *bbolt.Bucket
	changed bool
}

func (t *boltTx) Get(key []byte) ([]byte, error) { return t.bucket.Get(key), nil }

func (t *boltTx) Scan(from, to []byte, visit func(key, value []byte) error) error {
	cursor := t.bucket.Cursor()
	for key, value := cursor.Seek(from); key != nil && bytes.Compare(key, to) < 0; key, value = cursor.Next() {
		if err := visit(key, value); err != nil {
			return err
		}
	}
	return nil
}

func (t *boltTx) Put(key, value []byte) error {
	t.changed = true
	return t.bucket.Put(key, value)
}

func (t *boltTx) Delete(key []byte) error {
	t.changed = true
	return t.bucket.Delete(key)
}
