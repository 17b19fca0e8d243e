package caller

import (
	"slices"

	"golang.org/x/sys/unix"
)

// relays are programs that pass on whatever they read, and succeed even if the program before them has died in the middle of a line.
var relays = []string{"cat", "tee", "dd", "pv", "head", "tail", "tr", "sed", "iconv", "gzip", "pigz", "zstd"}

// RelaysPipe reports whether the caller, which is waiting for a write, copies its standard input from a pipe.
func (c Caller) RelaysPipe() bool {
	process, _ := statusOf(c.Thread)
	if !slices.Contains(relays, process.name) || typeOf(process.pid, 0) != unix.S_IFIFO {
		return false
	}
	descriptors, _ := numberedEntries(procPath(process.pid, "fd"))
	return !slices.ContainsFunc(descriptors, func(fd uint32) bool { // as in cat FILE, which only inherits the pipe
		info, _ := readLabelled(procPath(process.pid, "fdinfo/"+decimal(fd)))
		return typeOf(process.pid, fd) == unix.S_IFREG && number(info["flags"], 8)&unix.O_ACCMODE == unix.O_RDONLY
	})
}

// typeOf returns the type of an open file, or 0 if it is hidden.
func typeOf(pid, fd uint32) uint16 {
	var stat unix.Statx_t
	_ = unix.Statx(unix.AT_FDCWD, procPath(pid, "fd/"+decimal(fd)), unix.AT_STATX_DONT_SYNC, unix.STATX_TYPE, &stat)
	return stat.Mode & unix.S_IFMT
}
