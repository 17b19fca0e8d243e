package fusefs

import (
	"cmp"
	"strconv"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"lakefs-mount/internal/base/metrics"
)

var (
	requestErrors = metrics.NewCounter("request_errors_total", "Requests that were answered with an error.", "operation", "errno")
	readBytes     = metrics.NewCounter("read_bytes_total", "Bytes that this process served, so not those of passthrough or of the kernel's cache.")
	writtenBytes  = metrics.NewCounter("written_bytes_total", "Bytes that were written to files in write/.")
	opens         = metrics.NewCounter("opens_total", "Files that were opened or made, by whether the kernel reads them itself.", "passthrough")
	openHandles   = metrics.NewGauge("open_handles", "Files and folders that are open in the mount.")
)

// measuredIfWanted wraps the filesystem to measure its requests, if metrics are being served.
func measuredIfWanted(tree fuse.RawFileSystem) fuse.RawFileSystem {
	if !metrics.Enabled() {
		return tree
	}
	opens.Add(0, "true")
	opens.Add(0, "false")
	return measured{tree}
}

// measured counts the requests that reach our nodes. Requests that go-fuse answers by itself are not counted.
type measured struct{ fuse.RawFileSystem }

type request struct {
	operation string
	start     time.Time
}

func begin(operation string) request { return request{operation, time.Now()} }

func (r request) end(status fuse.Status) fuse.Status {
	metrics.RequestTime.Since(r.start, r.operation)
	if !status.Ok() {
		requestErrors.Add(1, r.operation, cmp.Or(unix.ErrnoName(syscall.Errno(status)), "unknown"))
	}
	return status
}

func (r request) endWrite(n uint32, status fuse.Status) (uint32, fuse.Status) {
	if status.Ok() {
		writtenBytes.Add(int64(n))
	}
	return n, r.end(status)
}

func (r request) endOpen(status fuse.Status, out *fuse.OpenOut) fuse.Status {
	if status.Ok() {
		openHandles.Add(1)
		opens.Add(1, strconv.FormatBool(out.OpenFlags&fuse.FOPEN_PASSTHROUGH != 0))
	}
	return r.end(status)
}

func (m measured) Open(cancel <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	return begin("open").endOpen(m.RawFileSystem.Open(cancel, in, out), out)
}

func (m measured) Create(cancel <-chan struct{}, in *fuse.CreateIn, name string, out *fuse.CreateOut) fuse.Status {
	return begin("create").endOpen(m.RawFileSystem.Create(cancel, in, name, out), &out.OpenOut)
}

func (m measured) Tmpfile(cancel <-chan struct{}, in *fuse.CreateIn, out *fuse.CreateOut) fuse.Status {
	return begin("tmpfile").endOpen(m.RawFileSystem.Tmpfile(cancel, in, out), &out.OpenOut)
}

func (m measured) OpenDir(cancel <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	status := begin("opendir").end(m.RawFileSystem.OpenDir(cancel, in, out))
	if status.Ok() {
		openHandles.Add(1)
	}
	return status
}

func (m measured) Release(cancel <-chan struct{}, in *fuse.ReleaseIn) {
	defer begin("release").end(fuse.OK)
	m.RawFileSystem.Release(cancel, in)
	openHandles.Add(-1)
}

func (m measured) ReleaseDir(in *fuse.ReleaseIn) {
	defer begin("releasedir").end(fuse.OK)
	m.RawFileSystem.ReleaseDir(in)
	openHandles.Add(-1)
}

func (m measured) Read(cancel <-chan struct{}, in *fuse.ReadIn, buffer []byte) (fuse.ReadResult, fuse.Status) {
	r := begin("read")
	result, status := m.RawFileSystem.Read(cancel, in, buffer)
	if status.Ok() && result != nil {
		readBytes.Add(int64(result.Size()))
	}
	return result, r.end(status)
}

func (m measured) Write(cancel <-chan struct{}, in *fuse.WriteIn, data []byte) (uint32, fuse.Status) {
	return begin("write").endWrite(m.RawFileSystem.Write(cancel, in, data))
}

func (m measured) Writev(cancel <-chan struct{}, in *fuse.WriteIn, data [][]byte) (uint32, fuse.Status) {
	r := begin("write")
	n, status := m.RawFileSystem.Writev(cancel, in, data)
	if status == fuse.ENOSYS { // go-fuse then calls Write
		return n, status
	}
	return r.endWrite(n, status)
}

func (m measured) Lookup(cancel <-chan struct{}, in *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	return begin("lookup").end(m.RawFileSystem.Lookup(cancel, in, name, out))
}

func (m measured) GetAttr(cancel <-chan struct{}, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	return begin("getattr").end(m.RawFileSystem.GetAttr(cancel, in, out))
}

func (m measured) SetAttr(cancel <-chan struct{}, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	return begin("setattr").end(m.RawFileSystem.SetAttr(cancel, in, out))
}

func (m measured) Access(cancel <-chan struct{}, in *fuse.AccessIn) fuse.Status {
	return begin("access").end(m.RawFileSystem.Access(cancel, in))
}

func (m measured) StatFs(cancel <-chan struct{}, in *fuse.InHeader, out *fuse.StatfsOut) fuse.Status {
	return begin("statfs").end(m.RawFileSystem.StatFs(cancel, in, out))
}

func (m measured) ReadDir(cancel <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	return begin("readdir").end(m.RawFileSystem.ReadDir(cancel, in, out))
}

func (m measured) ReadDirPlus(cancel <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	return begin("readdir").end(m.RawFileSystem.ReadDirPlus(cancel, in, out))
}

func (m measured) Flush(cancel <-chan struct{}, in *fuse.FlushIn) fuse.Status {
	return begin("flush").end(m.RawFileSystem.Flush(cancel, in))
}

func (m measured) Fsync(cancel <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	return begin("fsync").end(m.RawFileSystem.Fsync(cancel, in))
}

func (m measured) FsyncDir(cancel <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	return begin("fsyncdir").end(m.RawFileSystem.FsyncDir(cancel, in))
}

func (m measured) Mkdir(cancel <-chan struct{}, in *fuse.MkdirIn, name string, out *fuse.EntryOut) fuse.Status {
	return begin("mkdir").end(m.RawFileSystem.Mkdir(cancel, in, name, out))
}

func (m measured) Mknod(cancel <-chan struct{}, in *fuse.MknodIn, name string, out *fuse.EntryOut) fuse.Status {
	return begin("mknod").end(m.RawFileSystem.Mknod(cancel, in, name, out))
}

func (m measured) Link(cancel <-chan struct{}, in *fuse.LinkIn, name string, out *fuse.EntryOut) fuse.Status {
	return begin("link").end(m.RawFileSystem.Link(cancel, in, name, out))
}

func (m measured) Symlink(cancel <-chan struct{}, in *fuse.InHeader, target, name string, out *fuse.EntryOut) fuse.Status {
	return begin("symlink").end(m.RawFileSystem.Symlink(cancel, in, target, name, out))
}

func (m measured) Rename(cancel <-chan struct{}, in *fuse.RenameIn, from, to string) fuse.Status {
	return begin("rename").end(m.RawFileSystem.Rename(cancel, in, from, to))
}

func (m measured) Unlink(cancel <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return begin("unlink").end(m.RawFileSystem.Unlink(cancel, in, name))
}

func (m measured) Rmdir(cancel <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return begin("rmdir").end(m.RawFileSystem.Rmdir(cancel, in, name))
}
