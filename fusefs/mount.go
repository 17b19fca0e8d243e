// Package fusefs serves a lake's folders through FUSE. It knows the kernel's
// protocol and nothing about tables: the tree is the one that versions.Lake.FS gives.
//
// An inode stands for one content that never changes, so the kernel may cache
// its attributes and pages, and it stays in one I/O mode. The kernel never
// caches a listing, a file's name or a missing name, so a commit shows at once.
package fusefs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"strings"
	"syscall"

	gofuse "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"lakefs-mount/internal/filelock"
	"lakefs-mount/versions"
)

// Options are the options of Mount.
type Options struct {
	// AllowOther lets other users read the mount.
	AllowOther bool
	// NoPassthrough sends every read through this process, as happens anyway without root.
	NoPassthrough bool
	// CacheDir and CacheSize, if either is set, are given to the lake's SetCache.
	CacheDir  string
	CacheSize int64
	// Log receives the reason behind each I/O error. If nil, the standard logger does.
	Log *log.Logger
}

// Server is a running mount.
type Server struct {
	fuse  *fuse.Server
	point string
	entry *mountinfo.Info // in the mount table
}

// filesystem is what all the nodes of a mount share.
type filesystem struct {
	lake    *versions.Lake
	owner   fuse.Owner
	options Options
}

// tree returns the lake's folders for one request.
func (m *filesystem) tree(ctx context.Context) fs.FS {
	return m.lake.FS(filelock.WithNotice(ctx, func(text string) { m.options.Log.Printf("%q", text) }))
}

// Mount serves a lake at a mount point, which it makes if need be and which must
// be empty. It clears a dead mount that is there, and returns once the new one answers.
func Mount(lake *versions.Lake, mountPoint string, options Options) (*Server, error) {
	if err := checkDevice(); err != nil {
		return nil, err
	}
	if options.CacheDir != "" && isWithin(options.CacheDir, mountPoint) {
		return nil, fmt.Errorf("the cache %s is inside the mount point; choose a folder outside it", options.CacheDir)
	}
	if options.CacheDir != "" || options.CacheSize != 0 {
		if err := lake.SetCache(options.CacheDir, options.CacheSize); err != nil {
			return nil, err
		}
	}
	point, err := preparePoint(mountPoint, lake.Dir())
	if err != nil {
		return nil, err
	}
	if options.Log == nil {
		options.Log = log.Default()
	}
	mount := &filesystem{
		lake: lake, options: options,
		owner: fuse.Owner{Uid: uint32(os.Getuid()), Gid: uint32(os.Getgid())},
	}
	server, err := gofuse.Mount(point, &folder{node: node{mount: mount}, path: "."}, &gofuse.Options{
		Logger:         options.Log,
		RootStableAttr: &gofuse.StableAttr{Ino: 1},
		MountOptions: fuse.MountOptions{
			Name: subtype, FsName: lake.Dir(), Logger: options.Log, AllowOther: options.AllowOther,
			Options: []string{"ro"}, DirectMount: true, DirectMountFlags: unix.MS_RDONLY | unix.MS_NOSUID | unix.MS_NODEV,
			MaxWrite: maxReadBytes, MaxBackground: 64, MaxStackDepth: stackDepth(lake.Dir()),
			DisableReadDirPlus: true, // a listing must not pay for the sizes of its files
			DisableXAttrs:      true,
		},
	})
	if err != nil {
		return nil, explainFailure(point, options, err)
	}
	ctx, unmounted := context.WithCancel(context.Background())
	go lake.MergeAhead(ctx, func(err error) { options.Log.Printf("%q", "merging ahead: "+err.Error()) })
	go func() {
		server.Wait()
		unmounted()
	}()
	entry := lakeMountAt(point)
	if entry != nil {
		widenReadAhead(entry)
	}
	return &Server{server, point, entry}, nil
}

// widenReadAhead lets the kernel ask for whole requests, and not 128 KiB at a time. Only root may; others read a little more slowly.
func widenReadAhead(mount *mountinfo.Info) {
	setting := fmt.Sprintf("/sys/class/bdi/%d:%d/read_ahead_kb", mount.Major, mount.Minor)
	_ = os.WriteFile(setting, fmt.Append(nil, maxReadBytes>>10), 0)
}

// maxReadBytes leaves room for a reply's header in the largest pipe that a user may splice through.
const maxReadBytes = 512 << 10

// stackDepth lets passthrough reach a lake on overlayfs, as in a container.
func stackDepth(lakeDir string) int {
	var stat unix.Statfs_t
	if unix.Statfs(lakeDir, &stat) == nil && stat.Type == unix.OVERLAYFS_SUPER_MAGIC {
		return 2
	}
	return 1
}

func isWithin(path, dir string) bool { return strings.HasPrefix(realPath(path)+"/", realPath(dir)+"/") }

// preparePoint returns the real path of an empty folder to mount on.
func preparePoint(mountPoint, lakeDir string) (string, error) {
	point := realPath(mountPoint)
	if isWithin(point, lakeDir) {
		return "", fmt.Errorf("%s is inside the lake; choose a mount point outside it", mountPoint)
	}
	if existing := lakeMountAt(point); existing != nil {
		if !errors.Is(unix.Statfs(point, new(unix.Statfs_t)), syscall.ENOTCONN) {
			return "", fmt.Errorf("the lake %s is already mounted at %s; choose another mount point, or run: lakefs-mount unmount %[2]s", existing.Source, mountPoint)
		}
		if err := detach(point, true); err != nil {
			return "", fmt.Errorf("cannot clear the dead mount at %s: %w", mountPoint, err)
		}
	}
	if err := os.MkdirAll(point, 0o777); err != nil {
		return "", fmt.Errorf("cannot use %s as a mount point: %w", mountPoint, err)
	}
	dir, err := os.Open(point)
	if err != nil {
		return "", err
	}
	defer func() { _ = dir.Close() }()
	if _, err := dir.Readdirnames(1); !errors.Is(err, io.EOF) {
		return "", cmp.Or(err, fmt.Errorf("%s is not empty, and a mount would hide what it holds; choose an empty folder", mountPoint))
	}
	return point, nil
}

// Wait returns when the lake has been unmounted, by any process.
func (s *Server) Wait() { s.fuse.Wait() }

// Detach removes the mount at once. Programs that have files open keep them until this process ends.
func (s *Server) Detach() error {
	// After a lazy unmount, something else may have been mounted there.
	if now := lakeMountAt(s.point); now == nil || s.entry == nil || now.Minor != s.entry.Minor {
		return nil
	}
	return detach(s.point, true)
}
