// Package caller finds out from /proc what FUSE does not say: which process is behind a request, whether a close
// was the last one of its file, and whether the file's writer failed. A process is called hidden if /proc does not
// show it, as when it is outside our pid namespace.
//
// A process in exec closes files while it holds a lock that most of its /proc entries need. So this package reads only the "status"
// entry of a process that may be waiting for an answer, and must be called without any lock that the answer to a close needs.
package caller

import (
	"context"
	"os"
	"os/user"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Caller is the sender of a request.
type Caller struct {
	Thread      uint32 // 0 if the thread is outside this process's pid namespace
	User, Group uint32
}

// Name returns the user's name, or the user id if there is no name.
func (c Caller) Name() string {
	if account, err := user.LookupId(decimal(c.User)); err == nil {
		return account.Username
	}
	return decimal(c.User)
}

// InGroup reports whether the caller's process has a group. If the process is hidden, its user's groups count.
func (c Caller) InGroup(group uint32) bool {
	if c.Group == group {
		return true
	}
	var groups []string
	if process, isSeen := statusOf(c.Thread); isSeen {
		groups = process.groups
	} else if account, err := user.LookupId(decimal(c.User)); err == nil {
		groups, _ = account.GroupIds() // on an error, the user has no groups
	}
	return slices.Contains(groups, decimal(group))
}

// Ignores reports whether the caller ignores a signal. It is false for a hidden process.
func (c Caller) Ignores(signal syscall.Signal) bool {
	process, _ := statusOf(c.Thread)
	return process.ignored&(1<<(signal-1)) != 0
}

// UntilKilled returns a context that is cancelled only if the request is interrupted because its caller is dying. The kernel
// interrupts a request for any signal, but a program that got EINTR from close could not tell whether its commit had happened.
func (c Caller) UntilKilled(request context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(request))
	interrupted := request.Done()
	go func() {
		select {
		case <-ctx.Done():
		case <-interrupted:
		}
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			if process, _ := statusOf(c.Thread); process.isKilled {
				cancel()
			}
		}
	}()
	return ctx, cancel
}

// Process is the process that a caller's thread belongs to. A hidden process is the zero value.
type Process struct {
	ID      uint32
	Program string
}

// Process reads the caller's process from /proc.
func (c Caller) Process() Process {
	process, _ := statusOf(c.Thread)
	return Process{process.pid, process.name}
}

// Arguments returns the caller's command line without the program. A hidden process has no arguments.
func (c Caller) Arguments() []string { return commandLine(c.Thread)[1:] }

func decimal(n uint32) string { return strconv.FormatUint(uint64(n), 10) }

// HasOneThread reports whether the caller is the only thread of its process. It is false for a hidden process.
func (c Caller) HasOneThread() bool {
	values, _ := readLabelled(procPath(c.Thread, "status"))
	return values["Threads"] == "1"
}

// OnExit calls ended, in another goroutine, once the process has exited. It fails for a hidden process, and before Linux 5.10.
func (p Process) OnExit(ended func()) error {
	fd, err := unix.PidfdOpen(int(p.ID), unix.PIDFD_NONBLOCK)
	if err != nil {
		return err
	}
	go func() {
		pidfd := os.NewFile(uintptr(fd), "pidfd")
		raw, _ := pidfd.SyscallConn() // fails only for a nil file
		_ = raw.Read(func(uintptr) bool {
			ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			return ready > 0
		})
		_ = pidfd.Close()
		ended()
	}()
	return nil
}

// relays are programs that pass on whatever they read, and succeed even if the program before them has died in the middle of a line.
var relays = []string{"cat", "tee", "dd", "pv", "head", "tail", "tr", "sed", "iconv", "gzip", "pigz", "zstd"}

// RelaysPipe reports whether the caller, which is waiting for a write, copies its standard input from a pipe.
func (c Caller) RelaysPipe() bool {
	process, _ := statusOf(c.Thread)
	if !slices.Contains(relays, process.name) || statOpenFile(process.pid, 0).Mode&unix.S_IFMT != unix.S_IFIFO {
		return false
	}
	descriptors, _ := numberedEntries(procPath(process.pid, "fd"))
	return !slices.ContainsFunc(descriptors, func(fd uint32) bool { // as in cat FILE, which only inherits the pipe
		return statOpenFile(process.pid, fd).Mode&unix.S_IFMT == unix.S_IFREG && openFlags(process.pid, fd)&unix.O_ACCMODE == unix.O_RDONLY
	})
}
