package fusefs

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"al.essio.dev/pkg/shellescape"
	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"lakefs-mount/internal/read"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/versions"
)

// subtype marks our mounts in the mount table.
const subtype = "lakefs-mount"

// sourceOf returns a mount's source in the mount table: the lake's folder, and then the path of any branch but main.
// LAKE@BRANCH would come to mean another lake if a folder got that name.
func sourceOf(lake *versions.Lake) string {
	if branch := lake.BranchName(); branch != versions.MainBranch {
		return filepath.Join(lake.Dir(), read.BranchesFolder, branch)
	}
	return lake.Dir()
}

// inLake returns the lake's folder, and the path that a mount of main has for a path in the mount of a source.
func inLake(source, inMount string) (lakeDir, inMain string) {
	branches, branch := filepath.Dir(source), filepath.Base(source)
	if filepath.Base(branches) != read.BranchesFolder || versions.IsLake(source) {
		return source, inMount
	}
	if first, _, _ := strings.Cut(inMount, "/"); first != read.BranchesFolder {
		inMount = filepath.Join(read.BranchesFolder, branch, inMount)
	}
	return filepath.Dir(branches), inMount
}

// Locate tells whether a path lies in the mount of a lake, live or dead. If so, it
// returns the lake's folder and the path in the mount, which is "." for its root.
// In the mount of a branch other than main, that path starts with .branches/NAME.
func Locate(path string) (lakeDir, inMount string, ok bool) {
	mounts, _ := mountinfo.GetMounts(mountinfo.FSTypeFilter("fuse." + subtype)) // without a mount table, there are no mounts
	if len(mounts) == 0 {
		return "", "", false
	}
	path = localfs.RealPath(path)
	for _, m := range slices.Backward(mounts) {
		if rest, inside := strings.CutPrefix(path+"/", m.Mountpoint+"/"); inside {
			lakeDir, inMount = inLake(m.Source, filepath.Join(".", m.Root, rest))
			return lakeDir, inMount, true
		}
	}
	return "", "", false
}

// lakeMountAt returns the topmost mount at a real path if it is the mount of a lake, and otherwise nil.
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

// preparePoint returns the real path of an empty folder to mount on.
func preparePoint(mountPoint, lakeDir string) (string, error) {
	point := localfs.RealPath(mountPoint)
	if localfs.IsWithin(point, lakeDir) {
		return "", fmt.Errorf("%s is inside the lake; choose a mount point outside it", mountPoint)
	}
	if existing := lakeMountAt(point); existing != nil {
		if !errors.Is(unix.Statfs(point, new(unix.Statfs_t)), syscall.ENOTCONN) {
			mounted, _ := inLake(existing.Source, ".")
			return "", fmt.Errorf("the lake %s is already mounted at %s; choose another mount point, or run: lakefs-mount unmount %s", mounted, mountPoint, shellescape.Quote(mountPoint))
		}
		if err := detach(point, true); err != nil {
			return "", fmt.Errorf("cannot clear the dead mount at %s: %w", mountPoint, err)
		}
	}
	if err := os.MkdirAll(point, 0o777); err != nil {
		return "", fmt.Errorf("cannot use %s as a mount point: %w", mountPoint, err)
	}
	if entries, err := os.ReadDir(point); err != nil || len(entries) > 0 {
		return "", cmp.Or(err, fmt.Errorf("%s is not empty, and a mount would hide what it holds; choose an empty folder", mountPoint))
	}
	return point, nil
}

const (
	device    = "/dev/fuse"
	orExport  = "or read without a mount: lakefs-mount export LAKE/TABLE/latest DEST"
	container = "in a container, add --device /dev/fuse --cap-add SYS_ADMIN"
)

var errNoFusermount = errors.New("fusermount3 is not installed; install the fuse3 package (as in: apt install fuse3)")

func checkDevice() error {
	file, err := os.OpenFile(device, os.O_RDWR, 0)
	switch {
	case err == nil:
		return file.Close()
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("this user may not open %s; have root run \"chmod 666 %[1]s\" (%s), %s", device, container, orExport)
	}
	return fmt.Errorf("FUSE is not available (%w); have root run \"modprobe fuse\" (%s), %s", err, container, orExport)
}

// fusermount finds the helper program through which ordinary users mount. It looks where go-fuse does.
func fusermount() (string, error) {
	for _, name := range []string{"fusermount3", "/bin/fusermount3", "fusermount", "/bin/fusermount"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errNoFusermount
}

func explainFailure(point string, options Options, cause error) error {
	reason := strings.TrimSpace(cause.Error())
	_, missing := fusermount()
	switch {
	case os.Geteuid() == 0:
		reason += "; root needs the right to mount (" + container + ")"
	case missing != nil:
		reason = missing.Error()
	case options.AllowOther:
		reason += "; --allow-other needs the line user_allow_other in /etc/fuse.conf"
	default:
		reason += "; check that you own the mount point and that fusermount3 is setuid root"
	}
	return fmt.Errorf("cannot mount at %s: %s, %s", point, reason, orExport)
}
