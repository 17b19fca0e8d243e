package cache

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"lakefs-mount/internal/storage/localfs"
)

// blockBytes is the unit in which a mirror is fetched.
const blockBytes = 64 << 10

// sparse is the file of a mirror, which several processes may fill. While blocks are missing, a tail follows
// the bytes: a mark for each block, the size and the key. Once all blocks are there, the tail is cut off, and the file equals the remote file.
type sparse struct {
	file *os.File
	size int64
}

const trailerBytes = 8 + len(Key{})

func blocksIn(size int64) int { return int((size + blockBytes - 1) / blockBytes) }

// makeSparse creates the file of a mirror. A file larger than the cache gets no name, and lasts only while it is open.
func (c *Cache) makeSparse(dir string, key Key, size int64) (_ sparse, isMade bool) {
	file, err := newPartial(dir)
	if err != nil {
		return sparse{}, false
	}
	if size > 0 {
		_, err = file.WriteAt(slices.Concat(make([]byte, blocksIn(size)), binary.BigEndian.AppendUint64(nil, uint64(size)), key[:]), size)
	}
	if err != nil || size > c.limit || os.Rename(file.Name(), key.path(dir, mirrorSuffix)) != nil {
		_ = os.Remove(file.Name())
	}
	if err != nil {
		_ = file.Close()
	}
	return sparse{file, size}, err == nil
}

// findSparse opens the file of a mirror, unless it is missing or its tail is damaged.
func findSparse(path string, key Key) (s sparse, isFound bool) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return s, false
	}
	s.file = file
	err = s.locked(localfs.LockShared, func(length int64) error {
		var trailer [trailerBytes]byte
		if s.size = length; length < int64(trailerBytes) {
			return nil
		}
		if _, err := file.ReadAt(trailer[:], length-int64(trailerBytes)); err != nil || !bytes.Equal(trailer[8:], key[:]) {
			return err
		}
		if s.size = int64(binary.BigEndian.Uint64(trailer[:])); s.size <= 0 || s.size+int64(blocksIn(s.size)+trailerBytes) != length {
			return errors.New("its tail is damaged")
		}
		return nil
	})
	if err != nil {
		_ = file.Close()
	}
	return s, err == nil
}

// locked calls use with the file's length, while holding the file's lock.
func (s sparse) locked(mode localfs.LockMode, use func(length int64) error) error {
	if err := localfs.Lock(s.file, mode); err != nil {
		return err
	}
	defer localfs.Unlock(s.file)
	var stat unix.Stat_t
	if err := unix.Fstat(int(s.file.Fd()), &stat); err != nil {
		return err
	}
	return use(stat.Size)
}

// share merges the marks in the file with the marks in has, both ways. It reports whether the file is now whole.
func (s sparse) share(has []bool) (isWhole bool, err error) {
	err = s.locked(localfs.LockExclusive, func(length int64) error {
		marks := bytes.Repeat([]byte{1}, len(has))
		if isWhole = length == s.size; !isWhole {
			if _, err := s.file.ReadAt(marks, s.size); err != nil {
				return err
			}
		}
		isStale := false
		for block, mark := range marks {
			if has[block] && mark == 0 {
				marks[block], isStale = 1, true
			}
			has[block] = marks[block] != 0
		}
		var err error
		if !isWhole && !slices.Contains(has, false) {
			err = s.file.Truncate(s.size)
			isWhole = err == nil
		} else if isStale {
			_, err = s.file.WriteAt(marks, s.size)
		}
		return err
	})
	return isWhole, err
}

// hasName reports whether the file is still in the cache's folder, and not evicted or purged.
func (s sparse) hasName() bool {
	var stat unix.Stat_t
	return unix.Fstat(int(s.file.Fd()), &stat) == nil && stat.Nlink > 0
}
