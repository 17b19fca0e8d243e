package caller

import (
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"
)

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
