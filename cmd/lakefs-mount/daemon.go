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

// A daemon is this program started again with daemonVariable set. Until its mount
// answers, its standard error is a pipe to the parent, and readyMark ends that.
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
	said, err := bufio.NewReader(pipe).ReadString(readyMark)
	if err == nil {
		return nil
	}
	_ = daemon.Wait() // its state is reported below
	if said = strings.TrimSpace(strings.ReplaceAll(said, warningPrefix, "")); said != "" {
		return errors.New(said)
	}
	return fmt.Errorf("the mount ended before it answered (%s); run it without --daemon to see why", daemon.ProcessState)
}

// settle moves standard error to the log, if there is one. A daemon also lets go of its parent and its working directory.
func settle(logFile *os.File) error {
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
