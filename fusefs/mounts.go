package fusefs

import (
	"bytes"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"lakefs-mount/internal/storage/localfs"
)

// subtype marks our mounts in the mount table, whose source is then the lake's folder.
const subtype = "lakefs-mount"

// Locate tells whether a path lies in the mount of a lake, live or dead. If so, it
// returns the lake's folder and the path in the mount, which is "." for its root.
func Locate(path string) (lakeDir, inMount string, ok bool) {
	mounts, _ := mountinfo.GetMounts(mountinfo.FSTypeFilter("fuse." + subtype)) // with no table, there are none
	if len(mounts) == 0 {
		return "", "", false
	}
	path = localfs.RealPath(path)
	for _, m := range slices.Backward(mounts) {
		if rest, inside := strings.CutPrefix(path+"/", m.Mountpoint+"/"); inside {
			return m.Source, filepath.Join(".", m.Root, rest), true
		}
	}
	return "", "", false
}

// lakeMountAt returns the topmost mount at a real path, or nil unless that is a lake's.
func lakeMountAt(point string) *mountinfo.Info {
	mounts, _ := mountinfo.GetMounts(func(m *mountinfo.Info) (skip, stop bool) { return m.Mountpoint != point, false })
	if len(mounts) == 0 || mounts[len(mounts)-1].FSType != "fuse."+subtype {
		return nil
	}
	return mounts[len(mounts)-1]
}

// UnmountOptions are the options of Unmount.
type UnmountOptions struct {
	// Lazy removes a mount that is in use. It then serves its open files until they are closed.
	Lazy bool
}

// Unmount removes the mount of a lake, live or dead. It refuses any other kind of mount.
func Unmount(mountPoint string, options UnmountOptions) error {
	point := localfs.RealPath(mountPoint)
	if lakeMountAt(point) == nil {
		return fmt.Errorf("no lake is mounted at %s; list the mounts with: findmnt -t fuse.%s", mountPoint, subtype)
	}
	if err := detach(point, options.Lazy); err != nil {
		return fmt.Errorf("cannot unmount %s: %w; if it is in use, close its files and leave its folders, or add --lazy", mountPoint, err)
	}
	return nil
}

func detach(point string, lazy bool) error {
	flags, args := unix.UMOUNT_NOFOLLOW, "-u"
	if lazy {
		flags, args = flags|unix.MNT_DETACH, "-uz"
	}
	if err := unix.Unmount(point, flags); !errors.Is(err, unix.EPERM) {
		return err
	}
	helper, err := fusermount()
	if err != nil {
		return err
	}
	if output, err := exec.Command(helper, args, point).CombinedOutput(); err != nil {
		return fmt.Errorf("%s (%w)", bytes.TrimSpace(output), err)
	}
	return nil
}
