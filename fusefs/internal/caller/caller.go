// Package caller tells from /proc what FUSE does not: who is behind a request, whether
// a close was the last one of its file, and whether the file's writer failed.
//
// A process in exec closes files while it holds a lock that most of its /proc entries need.
// So this package reads only "status" of a process that may be waiting for the answer,
// and must be called without any lock that the answer to a close needs.
package caller

import (
	"context"
	"os/user"
	"slices"
	"strconv"
	"syscall"
	"time"
)

// Caller is the sender of a request.
type Caller struct {
	Thread      uint32 // 0 if it is outside this process's pid namespace
	User, Group uint32
}

// Name returns the user's name, or number if there is no name.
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
		groups, _ = account.GroupIds() // none, then
	}
	return slices.Contains(groups, decimal(group))
}

// isKilled reports whether the caller will die as soon as its request is answered.
func (c Caller) isKilled() bool {
	process, _ := statusOf(c.Thread)
	return process.isKilled
}

// Ignores reports whether the caller is seen to ignore a signal.
func (c Caller) Ignores(signal syscall.Signal) bool {
	process, _ := statusOf(c.Thread)
	return process.ignored&(1<<(signal-1)) != 0
}

// UntilKilled returns a context that ends only if the request ends because its caller is dying. Any signal interrupts a request.
func (c Caller) UntilKilled(request context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(request))
	interrupted := request.Done()
	go func() {
		select {
		case <-ctx.Done():
		case <-interrupted:
		}
		for ctx.Err() == nil && !c.isKilled() {
			time.Sleep(20 * time.Millisecond)
		}
		cancel()
	}()
	return ctx, cancel
}

// Process is what a caller belongs to. One that is hidden is the zero value.
type Process struct {
	ID      uint32
	Program string
}

// Process reads the caller's process from /proc.
func (c Caller) Process() Process {
	process, _ := statusOf(c.Thread)
	return Process{process.pid, process.name}
}

// Arguments returns the caller's command line without the program, or nil if it is hidden.
func (c Caller) Arguments() []string {
	if words := commandLine(c.Thread); len(words) > 1 {
		return words[1:]
	}
	return nil
}

func decimal(n uint32) string { return strconv.FormatUint(uint64(n), 10) }
