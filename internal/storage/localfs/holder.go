package localfs

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"lakefs-mount/internal/base"
)

func (l RWLock) reportWait(ctx context.Context) {
	who := cmp.Or(holder(l.Path), holder(l.Gate), "another process")
	base.NoticeWait(ctx, fmt.Sprintf("waiting for %s, which holds %s; if it is suspended, resume or end it", who, l.Path))
}

// holder describes a process that has a file locked, or returns "" if none shows.
func holder(path string) string {
	var stat unix.Stat_t
	locks, err := os.ReadFile("/proc/locks")
	if err != nil || unix.Stat(path, &stat) != nil {
		return ""
	}
	for line := range strings.Lines(string(locks)) {
		// 1: FLOCK ADVISORY WRITE pid major:minor:inode 0 EOF
		if f := strings.Fields(line); len(f) > 5 && f[1] == "FLOCK" && strings.HasSuffix(f[5], fmt.Sprint(":", stat.Ino)) {
			name, _ := os.ReadFile("/proc/" + f[4] + "/comm") // the number alone will do
			return fmt.Sprintf("process %s (%s)", f[4], strings.TrimSpace(string(name)))
		}
	}
	return ""
}
