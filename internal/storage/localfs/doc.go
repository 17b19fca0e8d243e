// Package localfs holds the helpers for files of this machine: the permissions of a lake's files ([Lake]), the file
// lock ([Lock], [RWLock]), durable and atomic writes, temporary files, and a bound on open descriptors ([Pool]).
//
// A lake's files get their owner, group and permissions from the lake's folder and its lake.json, not from the
// process's umask or identity. So no user's write locks another user out, and no file is more open than the lake.
// A new file or folder is private until it has those permissions.
//
// The kernel releases a lock when its holder dies. The next process therefore recognises the temporary files of a
// killed process by being able to lock them.
package localfs
