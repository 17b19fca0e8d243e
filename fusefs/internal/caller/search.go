package caller

import (
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// search looks for a process that can still write to a file. FUSE reports every close, but reports the release of
// the last descriptor only when nobody waits for the answer, which is too late to return an error. Only a process
// that has handled the file, or has started since it was opened, can have a descriptor.
type search struct {
	inode, since uint64
	handlers     []uint32 // the pids of the file's openers and writers
	ancestors    []uint32 // of the writers
	closer       status
	isFirstClose bool // since the first write
}

// run gives up after two seconds. The close then succeeds, and the commit follows a moment later, when the file is released.
func (s search) run() Verdict {
	const patience = 2 * time.Second // another process's files may be on a server that hangs
	found := make(chan Verdict, 1)
	go func() { found <- s.look() }()
	select {
	case verdict := <-found:
		return verdict
	case <-time.After(patience):
		return Unsure
	}
}

func (s search) look() Verdict {
	verdict := Last
	for _, pid := range s.handlers {
		switch holds, isHidden := s.holds(pid, true); {
		case holds:
			return StillOpen
		// A hidden program's first close is taken as its last. A shell, however, copies and closes the descriptor for each command.
		case isHidden && (pid != s.closer.pid || !s.isFirstClose || isShell(pid)):
			verdict = Unsure
		}
	}
	looked := map[uint32]bool{}
	for range 2 { // a process can start a child and close its own copy during one round
		pids, err := numberedEntries("/proc")
		if err != nil {
			return Unsure
		}
		for _, pid := range pids {
			if looked[pid] || slices.Contains(s.handlers, pid) {
				continue
			}
			looked[pid] = true
			field := statOf(pid)
			if field(fieldStarted) < s.since {
				continue
			}
			switch holds, isHidden := s.holds(pid, false); {
			case holds:
				return StillOpen
			case isHidden && slices.Contains(s.handlers, uint32(field(fieldParent))):
				verdict = Unsure
			}
		}
	}
	// A process gives up its descriptors before it closes them, and its close may yet report a failure.
	for _, pid := range slices.Concat(s.handlers, s.ancestors) {
		if process, _ := statusOf(pid); process.isExiting && !process.isDead {
			return StillOpen
		}
	}
	return verdict
}

// holds reports whether a process has the file open for writing. In a process that has not
// handled the file, a descriptor that closes on exec is only a by-product of fork.
func (s search) holds(pid uint32, isHandler bool) (holds, isHidden bool) {
	descriptors, err := numberedEntries(procPath(pid, "fd"))
	if os.IsPermission(err) || !isOurs(pid) {
		process, isSeen := statusOf(pid)
		return false, isSeen && !process.isExiting
	}
	for _, fd := range descriptors {
		if statOpenFile(pid, fd).Ino != s.inode {
			continue
		}
		if flags := openFlags(pid, fd); flags&unix.O_ACCMODE != unix.O_RDONLY && (isHandler || flags&unix.O_CLOEXEC == 0) {
			return true, false
		}
	}
	return false, false
}

func numberedEntries(dir string) (numbers []uint32, err error) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = folder.Close() }()
	names, err := folder.Readdirnames(-1)
	for _, name := range names {
		if '0' <= name[0] && name[0] <= '9' {
			numbers = append(numbers, uint32(number(name, 10)))
		}
	}
	return numbers, err
}
