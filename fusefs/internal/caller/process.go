package caller

import (
	"bytes"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func procPath(id uint32, entry string) string { return "/proc/" + decimal(id) + "/" + entry }

// number parses an unsigned number, and returns 0 for any other text.
func number(text string, base int) uint64 {
	n, _ := strconv.ParseUint(text, base, 64)
	return n
}

// readLabelled reads a file of lines like "Label:  value".
func readLabelled(path string) (map[string]string, error) {
	text, err := os.ReadFile(path)
	values := map[string]string{}
	for line := range strings.Lines(string(text)) {
		label, value, _ := strings.Cut(line, ":")
		values[label] = strings.TrimSpace(value)
	}
	return values, err
}

// status is what /proc/TID/status says about a thread. Reading that file never waits for the thread.
type status struct {
	name        string
	pid, parent uint32
	groups      []string
	ignored     uint64 // a mask of signals
	isKilled    bool   // the process will die as soon as its request is answered
	isExiting   bool   // the process has given up its descriptors
	isDead      bool   // the process has exited, and all its closes have been answered
	isInExec    bool   // the process is in exec, and its new program is not mapped yet
}

func statusOf(thread uint32) (s status, isSeen bool) {
	values, err := readLabelled(procPath(thread, "status"))
	if err != nil {
		return s, false
	}
	s = status{
		name: values["Name"], pid: uint32(number(values["Tgid"], 10)), parent: uint32(number(values["PPid"], 10)),
		groups:    strings.Fields(values["Groups"]),
		ignored:   number(values["SigIgn"], 16),
		isKilled:  number(values["SigPnd"], 16)&(1<<(unix.SIGKILL-1)) != 0, // every fatal signal shows as a pending SIGKILL
		isExiting: values["FDSize"] == "0",
		isDead:    strings.HasPrefix(values["State"], "Z") && values["Threads"] == "1",
	}
	s.isInExec = !s.isExiting && values["VmExe"] == "0 kB"
	return s, true
}

// Fields of /proc/PID/stat, as proc_pid_stat(5) numbers them.
const (
	fieldParent   = 4
	fieldFlags    = 9
	fieldStarted  = 22
	fieldExitCode = 52
)

// statOf reads /proc/PID/stat, and returns an accessor for its fields. The fields are 0 if the process is gone.
func statOf(id uint32) (field func(int) uint64) {
	const firstAfterName = 3
	text, _ := os.ReadFile(procPath(id, "stat"))
	fields := strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:]))
	return func(n int) uint64 {
		if n-firstAfterName >= len(fields) {
			return 0
		}
		return number(fields[n-firstAfterName], 10)
	}
}

// isOurs reports whether we may look into a process, and so see its exit code.
func isOurs(id uint32) bool {
	_, err := os.Readlink(procPath(id, "ns/pid"))
	return !os.IsPermission(err)
}

// commandLine returns one empty word for a process that is gone or hidden.
func commandLine(id uint32) []string {
	text, _ := os.ReadFile(procPath(id, "cmdline"))
	return strings.Split(strings.TrimSuffix(string(text), "\x00"), "\x00")
}

func isShell(pid uint32) bool {
	program := commandLine(pid)[0] // the name in /proc/PID/status would be the script's
	shells := []string{"sh", "ash", "bash", "dash", "ksh", "mksh", "zsh", "csh", "tcsh", "fish", "busybox"}
	return slices.Contains(shells, strings.TrimPrefix(path.Base(program), "-"))
}

// now returns the time in the unit of a process's start time: hundredths of a second since boot.
func now() uint64 {
	var clock unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &clock) // on an error the time is 0, so every process is searched
	return uint64(clock.Nano() / 1e7)
}

// statOpenFile returns the type and the inode number of a process's open file. They are 0 if the file is hidden or closed.
func statOpenFile(pid, fd uint32) (stat unix.Statx_t) {
	// Without DONT_SYNC, the kernel would ask the filesystem.
	_ = unix.Statx(unix.AT_FDCWD, procPath(pid, "fd/"+decimal(fd)), unix.AT_STATX_DONT_SYNC, unix.STATX_TYPE|unix.STATX_INO, &stat)
	return stat
}

// openFlags returns the flags of a process's descriptor, or 0 if it has been closed.
func openFlags(pid, fd uint32) uint64 {
	info, _ := readLabelled(procPath(pid, "fdinfo/"+decimal(fd)))
	return number(info["flags"], 8)
}
