package cache

import (
	"errors"
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// maxInMemory is the size of the largest entry that is built in memory.
const maxInMemory = 256 << 20

var errCannotWrite = errors.New("cannot write to the cache")

// lacksRoom reports whether an entry could not be built only because the disk would not take it.
func lacksRoom(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, errCannotWrite)
}

// makeInMemory builds an entry that the disk has refused with diskErr. The entry has no name, and lasts while it is open.
func makeInMemory(check func(*os.File) error, fill func(io.Writer) error, diskErr error) (*os.File, error) {
	fd, err := unix.MemfdCreate("entry"+entrySuffix, unix.MFD_CLOEXEC)
	if err != nil {
		return nil, diskErr
	}
	file := os.NewFile(uintptr(fd), "an entry in memory")
	return filled(file, &bounded{file, maxInMemory, diskErr}, check, fill)
}

// bounded is a writer that fails with err once more than room bytes have been written.
type bounded struct {
	to   io.Writer
	room int
	err  error
}

func (b *bounded) Write(data []byte) (int, error) {
	if b.room -= len(data); b.room < 0 {
		return 0, b.err
	}
	return b.to.Write(data)
}
