package caller

import (
	"os"

	"golang.org/x/sys/unix"
)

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
