package output

import (
	"errors"
	"fmt"
	"os"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"
)

// process identifies the one that runs an export.
type process struct {
	Machine string `json:"machine"` // a digest of the boot and the pid namespace, within which ID holds
	ID      int    `json:"id"`
}

// thisProcess returns nil without /proc.
func thisProcess() *process {
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, err := os.Readlink("/proc/self/ns/pid")
	if bootErr != nil || err != nil {
		return nil
	}
	return &process{fmt.Sprintf("%x", xxh3.HashString(string(boot)+namespace)), os.Getpid()}
}

// hasEnded is false where that cannot be told.
func (p *process) hasEnded() bool {
	here := thisProcess()
	return p != nil && here != nil && p.Machine == here.Machine && p.ID > 0 && errors.Is(unix.Kill(p.ID, 0), unix.ESRCH)
}
