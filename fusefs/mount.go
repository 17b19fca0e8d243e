// Package fusefs mounts a lake through FUSE, so that any program can read its tables as folders of Parquet files, and
// commit by putting files into a table's write/ folder. Mount starts a mount; Server.Shutdown or Unmount ends it.
//
// A commit is visible at once, because the kernel never caches a listing, a missing name, a file's name that a commit
// can change, or anything in write/. An open file never changes: outside write/, an inode stands for one immutable
// content, whose attributes and pages the kernel may cache. A failure on the way to some rows is reported when a file is
// opened, so that readers do not silently skip those rows.
//
// This package speaks the kernel's protocol and decides who may write. The tree of folders is that of versions.Lake.FS. Below this
// package, internal/inbox has the rules of write/, and internal/caller finds out from /proc which process is behind a request.
package fusefs

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"log"
	"math/rand/v2"
	"os"
	"sync"
	"time"

	gofuse "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/hashicorp/golang-lru/v2"
	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"lakefs-mount/fusefs/internal/inbox"
	"lakefs-mount/internal/base"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/parquetio"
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

// log quotes each line, so that users' text can neither forge another line nor send control characters to a terminal.
func (m *filesystem) log(text string) { m.options.Log.Printf("%q", text) }

// inTree stats or lists a path of the lake for one request. Programs take EINTR from either call for a missing name,
// so only a fatal signal cancels the request, and a reader that handles Ctrl-C sees it when the call returns. For a
// caller outside our pid namespace any signal cancels, as we cannot tell whether that caller is dying.
func inTree[T any](ctx context.Context, m *filesystem, read func(fs.FS, string) (T, error), path string) (T, error) {
	if who := callerOf(ctx); who.Thread != 0 {
		var cancel context.CancelFunc
		ctx, cancel = who.UntilKilled(ctx)
		defer cancel()
	}
	return read(m.lake.FS(base.WithNotice(ctx, m.log)), path)
}

// Mount serves a lake at a mount point, with the lake's branch at the top, and returns once the mount answers.
// The mount point must be empty, and is created if it is
// missing. Mount first clears a dead mount at that point, and recovers the writes that dead mounts of the lake have left behind.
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
	options.Log = cmp.Or(options.Log, log.Default())
	listed, _ := lru.New[uint64, struct{}](rememberedFolders) // fails only for a size below 1
	mount := &filesystem{
		lake: lake, options: options, writeGroup: writeGroup,
		owner:       fuse.Owner{Uid: uint32(os.Getuid()), Gid: uint32(os.Getgid())},
		generations: generations{current: map[uint64]generation{}},
		listers:     listers{byProcess: map[uint32]*lister{0: newLister()}, listed: listed},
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
	options := &gofuse.Options{
		Logger:         m.options.Log,
		RootStableAttr: &gofuse.StableAttr{Ino: 1},
		// Package caller recognises a file in write/ among a process's descriptors by its inode number alone, so the numbers are random.
		FirstAutomaticIno: 1<<63 | rand.Uint64()>>2,
		MountOptions:      m.kernelOptions(),
	}
	m.openHooks.RawFileSystem = gofuse.NewNodeFS(&folder{node: node{mount: m}, path: "."}, options)
	server, err := fuse.NewServer(measuredIfWanted(&m.openHooks), point, &options.MountOptions)
	if err == nil {
		go server.Serve()
		err = server.WaitMount()
	}
	if err != nil {
		s.closeInbox()
		return nil, explainFailure(point, m.options, err)
	}
	ctx, unmounted := context.WithCancel(context.Background())
	go read.TreeOf(m.lake).WatchPurges(ctx, func(err error) { m.log("watching for purges: " + err.Error()) })
	go parquetio.Prepare()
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

func (m *filesystem) kernelOptions() fuse.MountOptions {
	options := fuse.MountOptions{
		Name: subtype, FsName: sourceOf(m.lake), Logger: m.options.Log, AllowOther: m.options.AllowOther,
		DirectMount: true, DirectMountFlags: unix.MS_NOSUID | unix.MS_NODEV,
		MaxWrite: maxRequestBytes, MaxBackground: 64, MaxStackDepth: max(stackDepth(m.lake.Dir()), stackDepth(m.options.CacheDir)),
		DisableXAttrs: true,
		// O_TRUNC must arrive as part of its open, and polars maps even a file that bypasses the kernel's cache.
		ExtraCapabilities: fuse.CAP_ATOMIC_O_TRUNC | fuse.CAP_DIRECT_IO_ALLOW_MMAP,
	}
	if m.options.ReadOnly {
		options.Options = []string{"ro"}
		options.DirectMountFlags |= unix.MS_RDONLY
	}
	return options
}

// widenReadAhead lets the kernel read ahead by whole requests instead of 128 KiB. Only root may set this; other
// users read a little more slowly.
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

// Wait returns when the lake has been unmounted, by any process, and its last commit has ended.
func (s *Server) Wait() { <-s.ended }

// Shutdown detaches the mount, and lets the commits that have begun finish. Files that are still being written are not committed.
func (s *Server) Shutdown() error {
	const grace = time.Second // for the writers of those commits to get the answer and close their files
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
