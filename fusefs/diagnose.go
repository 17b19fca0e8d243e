package fusefs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
)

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
