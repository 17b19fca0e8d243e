// Package fusefs serves a lake's folders through FUSE. It knows the kernel's
// protocol and nothing about tables: the tree is the one that versions.Lake.FS gives,
// and package inbox has the rules of each table's write/ folder.
//
// Outside write/, an inode stands for one content that never changes, so the kernel may cache
// its attributes and pages, and it stays in one I/O mode. The kernel never caches a listing, a
// file's name, a missing name or anything in write/, so a commit shows at once.
package fusefs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"math/rand/v2"
	"os"
	"sync"
	"syscall"
	"time"

	gofuse "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"lakefs-mount/fusefs/internal/inbox"
	"lakefs-mount/internal/base"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/versions"
)

// Options are the options of Mount.
type Options struct {
	// AllowOther lets other users read the mount.
	AllowOther bool
	// WriteGroup, a name or a number, lets the members of that group write too. It needs AllowOther.
	WriteGroup string
	// ReadOnly refuses all writes.
	ReadOnly bool
	// NoPassthrough sends every read through this process, as happens anyway without root.
	NoPassthrough bool
	// CacheDir and CacheSize, if either is set, are given to the lake's SetCache.
	CacheDir  string
	CacheSize int64
	// Log receives each commit, and the reason behind each error. If nil, the standard logger does.
	Log *log.Logger
}

// Server is a running mount.
type Server struct {
	point      string
	entry      *mountinfo.Info // in the mount table
	ended      chan struct{}
	closeInbox func()
}

// filesystem is what all the nodes of a mount share.
type filesystem struct {
	lake       *versions.Lake
	inbox      *inbox.Inbox
	owner      fuse.Owner
	writeGroup *uint32
	options    Options

	generations generations
	openHooks   openHooks
	listers     listers
}

// log keeps a line with users' text in it from passing for another, or reaching the terminal raw.
func (m *filesystem) log(text string) { m.options.Log.Printf("%q", text) }

// inTree stats or lists a path of the lake for one request. Programs take EINTR from either for a missing
// name, so only a fatal signal ends it, or any to a caller that is hidden and may thus be dying.
func inTree[T any](ctx context.Context, m *filesystem, read func(fs.FS, string) (T, error), path string) (T, error) {
	if who := callerOf(ctx); who.Thread != 0 {
		var cancel context.CancelFunc
		ctx, cancel = who.UntilKilled(ctx)
		defer cancel()
	}
	return read(m.lake.FS(base.WithWaitNotice(ctx, m.log)), path)
}

// Mount serves a lake at a mount point, which it makes if need be and which must
// be empty. It clears a dead mount that is there, settles the writes that any dead mount
// of the lake has left, and returns once the new one answers.
func Mount(lake *versions.Lake, mountPoint string, options Options) (*Server, error) {
	if err := checkDevice(); err != nil {
		return nil, err
	}
	writeGroup, err := findWriteGroup(options)
	if err != nil {
		return nil, err
	}
	if options.CacheDir != "" && localfs.IsWithin(options.CacheDir, mountPoint) {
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
		lake: lake, options: options, writeGroup: writeGroup,
		owner: fuse.Owner{Uid: uint32(os.Getuid()), Gid: uint32(os.Getgid())},
	}
	if mount.inbox, err = inbox.Open(lake, mount.log); err != nil {
		return nil, err
	}
	if !options.ReadOnly {
		if err := mount.inbox.Recover(context.Background()); err != nil {
			mount.log("recovering writes: " + err.Error())
		}
	}
	return mount.serve(point)
}

func (m *filesystem) serve(point string) (*Server, error) {
	s := &Server{point: point, ended: make(chan struct{}), closeInbox: sync.OnceFunc(func() { _ = m.inbox.Close() })}
	server, err := m.mountTree(point, &folder{node: node{mount: m}, path: "."}, &gofuse.Options{
		Logger:         m.options.Log,
		RootStableAttr: &gofuse.StableAttr{Ino: 1},
		// Files in write/ are found among a process's descriptors by this number alone.
		FirstAutomaticIno: 1<<63 | rand.Uint64()>>2,
		MountOptions:      m.kernelOptions(),
	})
	if err != nil {
		s.closeInbox()
		return nil, explainFailure(point, m.options, err)
	}
	ctx, unmounted := context.WithCancel(context.Background())
	go read.TreeOf(m.lake).MergeAhead(ctx, func(err error) { m.log("merging ahead: " + err.Error()) })
	go func() {
		server.Wait()
		unmounted()
		s.closeInbox()
		close(s.ended)
	}()
	if s.entry = lakeMountAt(point); s.entry != nil {
		widenReadAhead(s.entry)
	}
	return s, nil
}

// mountTree is gofuse.Mount, with our layers between the kernel and the nodes.
func (m *filesystem) mountTree(point string, root gofuse.InodeEmbedder, options *gofuse.Options) (*fuse.Server, error) {
	tree := measuredIfWanted(withOpenHooks{gofuse.NewNodeFS(root, options), &m.openHooks})
	server, err := fuse.NewServer(tree, point, &options.MountOptions)
	if err != nil {
		return nil, err
	}
	go server.Serve()
	return server, server.WaitMount()
}

func (m *filesystem) kernelOptions() fuse.MountOptions {
	options := fuse.MountOptions{
		Name: subtype, FsName: m.lake.Dir(), Logger: m.options.Log, AllowOther: m.options.AllowOther,
		DirectMount: true, DirectMountFlags: unix.MS_NOSUID | unix.MS_NODEV,
		MaxWrite: maxRequestBytes, MaxBackground: 64, MaxStackDepth: max(stackDepth(m.lake.Dir()), stackDepth(m.options.CacheDir)),
		DisableReadDirPlus: true, // a listing must not pay for the sizes of its files
		DisableXAttrs:      true,
		// A truncation belongs to its opening, and polars maps even a file that bypasses the kernel's cache.
		ExtraCapabilities: fuse.CAP_ATOMIC_O_TRUNC | fuse.CAP_DIRECT_IO_ALLOW_MMAP,
	}
	if m.options.ReadOnly {
		options.Options = []string{"ro"}
		options.DirectMountFlags |= unix.MS_RDONLY
	}
	return options
}

// widenReadAhead lets the kernel ask for whole requests, and not 128 KiB at a time. Only root may; others read a little more slowly.
func widenReadAhead(mount *mountinfo.Info) {
	setting := fmt.Sprintf("/sys/class/bdi/%d:%d/read_ahead_kb", mount.Major, mount.Minor)
	_ = os.WriteFile(setting, fmt.Append(nil, maxRequestBytes>>10), 0)
}

// maxRequestBytes leaves room for a reply's header in the largest pipe that a user may splice through.
const maxRequestBytes = 512 << 10

// stackDepth lets passthrough reach a lake or a cache on overlayfs, as in a container.
func stackDepth(dir string) int {
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) == nil && stat.Type == unix.OVERLAYFS_SUPER_MAGIC {
		return 2
	}
	return 1
}

// preparePoint returns the real path of an empty folder to mount on.
func preparePoint(mountPoint, lakeDir string) (string, error) {
	point := localfs.RealPath(mountPoint)
	if localfs.IsWithin(point, lakeDir) {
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

// Wait returns when the lake has been unmounted, by any process, and its last commit has ended.
func (s *Server) Wait() { <-s.ended }

// Shutdown detaches the mount, and lets the commits that have begun finish. Files that are still being written are not committed.
func (s *Server) Shutdown() error {
	const grace = time.Second // for their writers to get the answer, and close
	err := s.Detach()
	s.closeInbox()
	select {
	case <-s.ended:
	case <-time.After(grace):
	}
	return err
}

// Detach removes the mount at once. Programs that have files open keep them until this process ends.
func (s *Server) Detach() error {
	// After a lazy unmount, something else may have been mounted there.
	if now := lakeMountAt(s.point); now == nil || s.entry == nil || now.Minor != s.entry.Minor {
		return nil
	}
	return detach(s.point, true)
}
