// Package storage is the one interface to files, wherever they live: a lake's data, attached tables, exports and backups.
//
// A [Backend] reaches one kind of storage, and a [Store] is a backend whose files can be opened for random access.
// What only some backends can do is an optional interface, found with [As]. The packages below this one are:
//
//   - backends, which opens a path or URL as a Store, and where a new backend is registered
//   - local and s3, the backends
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
