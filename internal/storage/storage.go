// Package storage is the one interface to files, wherever they live: a lake's data, attached tables, exports and backups.
//
// A [Backend] reaches one kind of storage, and a [Store] is a backend whose files can be opened for random access.
// What only some backends can do is an optional interface, found with [As]. The packages below this one are:
//
//   - backends, which opens a path or URL as a Store, and where a new backend is registered
//   - local, s3 and hdfs, the backends
//   - retry and cache, which wrap any backend
//   - export, which writes files so that a killed export leaves nothing that passes for data
//   - localfs, the helpers for this machine's files: permissions, locks and temporary files
//
// A lake's objects are written once and never change. An object survives a crash once its Writer has committed and
// its folder has been synced. Nobody reads an object until a version names it. [Pending] tracks the objects of a write.
//
// A server's failure says nothing about the data, so it is always [ErrUnavailable], and never passes for damage,
// a missing file or an errno.
package storage

import (
	"context"
	"io"
	"os"
	"time"
)

// Backend holds files under one root folder. Names are slash-separated paths below the root, and "" is the root itself.
// An error for a missing file wraps fs.ErrNotExist. All methods are safe for concurrent use.
type Backend interface {
	// Locate returns the path or URL of a name.
	Locate(name string) string
	// Stat describes a file, following links. On a Flat backend, a folder counts as missing.
	Stat(ctx context.Context, name string) (Info, error)
	// List returns a folder's entries, in no order. On a Flat backend, a missing folder counts as empty.
	List(ctx context.Context, folder string) ([]Entry, error)
	// ReadFile returns a whole file as it is now, past any cache. For a file over the limit, it returns TooLarge(limit).
	ReadFile(ctx context.Context, name string, limit int64) ([]byte, error)
	// Fetch copies a range of a file to w.
	Fetch(ctx context.Context, name string, r Range, w io.Writer) error
	// Create starts writing a file.
	Create(ctx context.Context, name string, options WriteOptions) (Writer, error)
	// Sync makes the names of a folder's committed files durable.
	Sync(ctx context.Context, folder string) error
	// Delete removes a file, and succeeds if the file is missing.
	Delete(ctx context.Context, name string) error
}

// Store is a Backend whose files can be opened for random access. A local folder is a Store, and cache.Wrap makes any Backend one.
type Store interface {
	Backend
	// Open opens a file that never changes. If the file is cached, the server is not asked.
	Open(ctx context.Context, name string) (Object, error)
	// OpenVersion opens another program's file as Stat has described it. Reads never mix its bytes with those of a replacement.
	OpenVersion(ctx context.Context, name string, info Info) (Object, error)
	// ScratchDir returns a local folder for temporary files that are on their way into the store.
	ScratchDir() (string, error)
}

// Info describes a file or folder. A backend leaves out the fields that it does not know.
type Info struct {
	Size     int64
	Modified time.Time
	ETag     string // differs between two contents of the file
	// Inode and Changed, the inode's change time in nanoseconds, tell a local file from its replacement.
	Inode   uint64
	Changed int64
	// IsSpecial means a pipe, a device or a socket.
	IsFolder, IsSpecial bool
}

// Entry is a file or folder in a listing. Of its Info, only IsFolder is sure to be set, unless the backend is on a server.
type Entry struct {
	Name string // relative to the listed folder
	Info
	IsLink bool
}

// Range is a part of a file. If ETag is set, reading the range fails once the file has been replaced.
type Range struct {
	Offset, Size int64
	ETag         string
}

// WriteMode says what Create does about an existing file.
type WriteMode int

const (
	// Unique is for a lake's objects, whose random names are never taken. Missing folders are created.
	// The file may be visible while it is written, and its name is durable only after Sync.
	Unique WriteMode = iota
	// Exclusive makes the file appear whole and durable on Commit, which fails with fs.ErrExist if the name is taken.
	// A backend that cannot guarantee this fails rather than overwrite. A local file's folder must exist.
	Exclusive
	// Replace is Exclusive, except that Commit replaces an existing file.
	Replace
)

// WriteOptions are the options of Backend.Create. The cache sets Copy or ScratchDir, for a backend that may have to send bytes again.
type WriteOptions struct {
	Mode WriteMode
	// IsInLake gives a file of any mode the permissions of a lake's objects, on a server that has permissions.
	IsInLake bool
	// Copy, if set, holds every byte before it is passed to the Writer, so the backend needs no copy of its own.
	Copy io.ReaderAt
	// ScratchDir is where the backend may keep its own copy. The default is os.TempDir.
	ScratchDir string
}

// Writer fills one file. It ends with Commit or Abort.
type Writer interface {
	io.Writer
	// Commit makes the contents durable. After a failure, the caller deletes a Unique file.
	// A file of any other mode has not been written, unless the error is ErrInDoubt.
	Commit() error
	// Abort releases the writer. The caller deletes a Unique file.
	Abort()
}

// Object is an open file.
type Object interface {
	io.ReaderAt
	io.Closer
	Size() int64
	// Local returns a file of this machine that holds a range of the object at the same offset, or nil.
	// A file that is returned for the whole object holds nothing else, so the kernel can read it in the object's place.
	Local(offset, size int64) *os.File
}
