package main

import (
	"bufio"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// A daemon is this program started again with daemonVariable set. Its standard error is a pipe to the
// parent until the mount answers. The daemon then writes readyMark, and the parent exits.
const (
	daemonVariable = "LAKEFS_MOUNT_IS_DAEMON"
	readyMark      = 0
)

func isDaemon() bool { return os.Getenv(daemonVariable) != "" }

// startDaemon repeats this command in the background, and returns its failure or waits until it is ready.
func startDaemon() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	// Otherwise the daemon would hold on to our caller's locks and pipes. Kernels before 5.11 refuse.
	_ = unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC)
	daemon := exec.Command(self, os.Args[1:]...)
	daemon.Env = append(os.Environ(), daemonVariable+"=1")
	daemon.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	pipe, err := daemon.StderrPipe()
	if err != nil {
		return err
	}
	if err := daemon.Start(); err != nil {
		return err
	}
	message, err := bufio.NewReader(pipe).ReadString(readyMark)
	if err == nil {
		return nil
	}
	_ = daemon.Wait() // its state is reported below
	if message = strings.TrimSpace(strings.ReplaceAll(message, warningPrefix, "")); message != "" {
		return errors.New(message)
	}
	return fmt.Errorf("the mount ended before it answered (%s); run it without --daemon to see why", daemon.ProcessState)
}

// detach redirects standard error to the log, if there is one. A daemon also tells its parent that it
// is ready, and leaves its working directory.
func detach(logFile *os.File) error {
	if isDaemon() {
		if err := os.Chdir("/"); err != nil {
			return err
		}
		if _, err := os.Stderr.Write([]byte{readyMark}); err != nil {
			return err
		}
	}
	if logFile == nil {
		return nil
	}
	return unix.Dup2(int(logFile.Fd()), unix.Stderr)
}
