package cache

import (
	"bytes"
	"context"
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

// makeSparse creates the file of a mirror, with the blocks that its first request brings. It returns no file if the cache cannot
// be written to. A file larger than the cache gets no name, and lasts only while it is open.
func (c *Cache) makeSparse(ctx context.Context, dir string, remote remoteFile) (sparse, error) {
	file, err := newPartial(dir) // before the request, so that a purge which clears the cache meanwhile removes it
	if err != nil {
		return sparse{}, nil //nolint:nilerr // reading needs no cache
	}
	first, err := remote.open(ctx)
	s, key := sparse{file, first.size}, remote.key()
	isMade := err == nil && s.begin(key, first) == nil
	if !isMade || s.size > c.limit || os.Rename(file.Name(), key.path(dir, mirrorSuffix)) != nil {
		_ = os.Remove(file.Name())
	}
	if !isMade {
		_ = file.Close()
		return sparse{}, err
	}
	c.grown(dir, int64(len(first.data)))
	return s, nil
}

// begin writes the first blocks of a new file, and its tail unless they are all its blocks.
func (s sparse) begin(key Key, first opening) error {
	if _, err := s.file.WriteAt(first.data, first.offset); err != nil || int64(len(first.data)) == s.size {
		return err
	}
	marks := make([]byte, blocksIn(s.size))
	for i := range blocksIn(int64(len(first.data))) {
		marks[int(first.offset/blockBytes)+i] = 1
	}
	_, err := s.file.WriteAt(slices.Concat(marks, binary.BigEndian.AppendUint64(nil, uint64(s.size)), key[:]), s.size)
	return err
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
