// Command stopwatch runs a command, and adds a line to its output: its seconds from start to exit, and its peak memory in bytes.
//
// Linux counts a parent's peak memory towards its child's, so the benchmark cannot start the command itself.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "stopwatch:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) == 0 {
		return errors.New("usage: stopwatch COMMAND [ARGUMENT...]")
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}

	// The first process that a Go program starts also pays for probing the kernel.
	if self, err := os.FindProcess(os.Getpid()); err == nil {
		_ = self.Release()
	}
	start := time.Now()
	if err := cmd.Run(); err != nil {
		return err
	}
	seconds := time.Since(start).Seconds()
	peakKiB := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	_, err := fmt.Printf("\n%.6f %d\n", seconds, peakKiB*1024)
	return err
}
