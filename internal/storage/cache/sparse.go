package cache

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// blockBytes is the least that is fetched.
const blockBytes = 64 << 10

// sparse is the file of a mirror, which several processes may fill. While blocks are missing, a tail follows
// the bytes: a mark for each block, the size and the key. Once all are there, the tail is cut off, so the file is the origin.
type sparse struct {
	file *os.File
	size int64
}

const trailerBytes = 8 + len(Key{})

func blocksIn(size int64) int { return int((size + blockBytes - 1) / blockBytes) }

func newSparse(file *os.File, key Key, size int64) (sparse, error) {
	if size == 0 {
		return sparse{file: file}, nil
	}
	tail := slices.Concat(make([]byte, blocksIn(size)), binary.BigEndian.AppendUint64(nil, uint64(size)), key[:])
	_, err := file.WriteAt(tail, size)
	return sparse{file, size}, err
}

func openSparse(file *os.File, key Key) (s sparse, err error) {
	s.file = file
	err = s.locked(unix.LOCK_SH, func(length int64) error {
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
	return s, err
}

// locked gives use the length of the file, which no other process changes meanwhile.
func (s sparse) locked(how int, use func(length int64) error) error {
	fd := int(s.file.Fd())
	if err := unix.Flock(fd, how); err != nil {
		return err
	}
	defer func() { _ = unix.Flock(fd, unix.LOCK_UN) }()
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	return use(stat.Size)
}

// share makes the marks in the file and in has the union of both. It reports whether the file is now the origin.
func (s sparse) share(has []bool) (isWhole bool, err error) {
	err = s.locked(unix.LOCK_EX, func(length int64) error {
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

// hasName reports whether the file has been spared by eviction and purges.
func (s sparse) hasName() bool {
	var stat unix.Stat_t
	return unix.Fstat(int(s.file.Fd()), &stat) == nil && stat.Nlink > 0
}
