package caller

import (
	"fmt"
	"maps"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Verdict is what a close meant for its file.
type Verdict int

const (
	// StillOpen means that more may be written, or that a failure may yet be reported.
	StillOpen Verdict = iota
	// Last means that nobody can write any more.
	Last
	// Unsure means that some process which could have the file open does not show its descriptors.
	Unsure
	// Unseen means that the closer is not in /proc, so not even its death would show.
	Unseen
)

// role is a process's part in writing a file.
type role int

const (
	bystander role = iota // has only inherited a descriptor
	ancestor              // of a writer
	writer
	opener
)

// Watch follows the processes that write one file.
type Watch struct {
	inode uint64
	since uint64

	mutex       sync.Mutex
	roles       map[uint32]role   // by pid
	unclosed    map[uint32]uint32 // the pid of each thread that has written since its process last closed
	isWritten   bool
	closes      int   // since the first write
	failure     error // the first failure that may have left the file incomplete
	lastFailure error // of the last closer, whatever its role
}

// NewWatch starts to watch the file with an inode number. No file of any other filesystem should have that number.
func NewWatch(inode uint64) *Watch {
	return &Watch{inode: inode, since: now(), roles: map[uint32]role{}, unclosed: map[uint32]uint32{}}
}

// Opened notes that a caller has opened the file for writing.
func (w *Watch) Opened(c Caller) {
	if process, isSeen := statusOf(c.Thread); isSeen {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		w.roles[process.pid] = opener
	}
}

// Wrote notes that a caller has written to the file.
func (w *Watch) Wrote(c Caller) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.unclosed[c.Thread] != 0 {
		return
	}
	process, isSeen := statusOf(c.Thread)
	if !isSeen {
		return
	}
	w.isWritten = true
	isNew := w.roles[process.pid] == bystander
	w.unclosed[c.Thread], w.roles[process.pid] = process.pid, max(writer, w.roles[process.pid])
	// A script that dies between two of its commands has failed as a writer, though it wrote nothing itself.
	for isNew && isSeen && process.parent > 1 && w.roles[process.parent] == bystander {
		w.roles[process.parent] = ancestor
		process, isSeen = statusOf(process.parent)
	}
}

// Closed decides what a close means, while its caller waits. An error means that a process ended badly, so the file may be incomplete.
func (w *Watch) Closed(c Caller) (Verdict, error) {
	closer, isSeen := statusOf(c.Thread)
	if !isSeen {
		return Unseen, nil
	}
	var failed *failure
	if closer.isExiting {
		failed = failureOf(c.Thread, closer)
	}
	search, isBusy := w.noteClose(closer, failed)
	verdict := StillOpen
	// Other processes may be dying along with a closer that failed, and their closes are still to come.
	if !isBusy && !closer.isInExec && failed == nil {
		verdict = search.run()
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return verdict, w.failure
}

// LastFailure is called once all descriptors are gone. It returns the failure, if any, of the process that held
// the last descriptor, which may have had more to write.
func (w *Watch) LastFailure() error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.lastFailure
}

// noteClose records a close, and returns the search for other descriptors. isBusy means that a writer is known to have one still.
func (w *Watch) noteClose(closer status, failed *failure) (s search, isBusy bool) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.lastFailure = nil
	if failed != nil {
		w.lastFailure = failed
		if w.failure == nil && failed.spoils(w.roles[closer.pid]) {
			w.failure = failed
		}
	}
	maps.DeleteFunc(w.unclosed, func(_, pid uint32) bool { return pid == closer.pid })
	if w.isWritten {
		w.closes++
	}
	if closer.isExiting {
		delete(w.roles, closer.pid)
	}
	s = search{inode: w.inode, since: w.since, closer: closer, isFirstClose: w.closes == 1}
	for pid, role := range w.roles {
		if role >= writer {
			s.handlers = append(s.handlers, pid)
		} else {
			s.ancestors = append(s.ancestors, pid)
		}
	}
	return s, len(w.unclosed) > 0
}

// failure describes how a process that had a file open ended badly.
type failure struct {
	process status
	exit    syscall.WaitStatus // 0 if the process died of a signal that we may not see
	isCopy  bool               // the process was forked and ran no program of its own, like a subshell or a worker
}

// failureOf returns nil if an exiting thread's process ends well.
func failureOf(thread uint32, process status) *failure {
	const flagForkedOnly, flagSignaled = 0x40, 0x400
	flags := statOf(process.pid)(fieldFlags) // read the main thread's flags, since other threads always have both
	f := &failure{process, syscall.WaitStatus(statOf(thread)(fieldExitCode)), flags&flagForkedOnly != 0}
	if f.exit == 0 && (flags&flagSignaled == 0 || isOurs(thread)) {
		return nil
	}
	return f
}

// spoils reports whether the file may be incomplete, given the role that the failed process had in writing it.
func (f *failure) spoils(part role) bool {
	switch signal := f.exit.Signal(); {
	case part == opener:
		return true
	case f.exit.ExitStatus() > 0: // a subshell's status is often only the result of its last test
		return part != bystander && !f.isCopy
	case part != bystander:
		return true
	default: // a killed bystander may have had rows in its buffer, unless the signal is the usual end of a pipeline or a worker
		return signal != unix.SIGPIPE && (!f.isCopy || f.exit != 0 && signal != unix.SIGTERM)
	}
}

func (f *failure) Error() string {
	how, advice := "was ended by a signal", "write it again"
	if f.exit.Signaled() {
		how = "was ended by " + unix.SignalName(f.exit.Signal())
	} else if f.exit != 0 {
		how, advice = fmt.Sprint("failed with status ", f.exit.ExitStatus()), advice+", and if that status is no failure, pipe the output through cat"
	}
	return fmt.Sprintf("its writer, %s (process %d), %s before it closed the file; %s", f.process.name, f.process.pid, how, advice)
}
