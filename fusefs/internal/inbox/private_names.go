package inbox

import (
	"errors"
	"maps"
	"path"
	"slices"
	"sync"
	"syscall"
	"time"

	"lakefs-mount/fusefs/internal/caller"
)

// lingerTime is how long a committed name still answers, for programs that set modes and times afterwards.
const lingerTime = 5 * time.Second

// privateName is one writer's use of a name that commits. The name is never listed, and exists only for the writer's
// own process. Another process might take it for an existing file, and skip writing its own or resume in the middle.
type privateName struct {
	location string
	owner    uint32  // a pid
	upload   *Upload // nil once the file is finished
	size     int64
	// empty holds a file that was closed with no content. Some programs create a file that way just before they write it.
	empty      *submission
	isFollowed bool // the name has been opened again
}

// privateNames holds the private names of each location, oldest first.
type privateNames struct {
	mutex      sync.Mutex
	byLocation map[string][]*privateName
}

// locked runs change under the mutex, and afterwards discards the submissions of empty files that change returns.
func (names *privateNames) locked(change func() []*submission) {
	names.mutex.Lock()
	needless := change()
	names.mutex.Unlock()
	for _, s := range needless {
		if s != nil {
			s.discard()
		}
	}
}

// drop removes a name, and returns the submission of its empty file, if any. The caller holds the mutex.
func (names *privateNames) drop(n *privateName) (empty *submission) {
	others := slices.DeleteFunc(names.byLocation[n.location], func(other *privateName) bool { return other == n })
	if names.byLocation[n.location] = others; len(others) == 0 {
		delete(names.byLocation, n.location)
	}
	empty, n.empty = n.empty, nil
	return empty
}

// showsTo returns the test for the names that a caller may see. A few programs see all names, since they write
// nothing, and scripts and Hadoop run them after a write.
func showsTo(who caller.Caller) func(*privateName) bool {
	process := who.Process()
	seesAll := slices.Contains([]string{"chmod", "chown", "chgrp", "stat", "rm"}, process.Program)
	return func(n *privateName) bool { return seesAll || n.owner == process.ID }
}

// newest returns the newest matching name at a place, or nil. The caller holds the mutex.
func (names *privateNames) newest(place Place, matches func(*privateName) bool) *privateName {
	for _, n := range slices.Backward(names.byLocation[place.location()]) {
		if matches(n) {
			return n
		}
	}
	return nil
}

// add creates a name. The caller must end it with lingerAfterClose or remove.
func (names *privateNames) add(place Place, owner uint32, upload *Upload) *privateName {
	n := &privateName{location: place.location(), owner: owner, upload: upload}
	names.locked(func() (needless []*submission) {
		for _, earlier := range slices.Clone(names.byLocation[n.location]) {
			if earlier.isFollowed = true; earlier.empty != nil {
				needless = append(needless, names.drop(earlier))
			}
		}
		names.byLocation[n.location] = append(names.byLocation[n.location], n)
		return needless
	})
	return n
}

func (names *privateNames) remove(n *privateName) {
	names.locked(func() []*submission { return []*submission{names.drop(n)} })
}

// lingerAfterClose keeps the name of a finished file for lingerTime. empty is the file's submission if it had nothing to commit.
func (b *Inbox) lingerAfterClose(n *privateName, size int64, empty *submission) {
	b.names.locked(func() []*submission {
		if n.upload, n.size, n.empty = nil, size, empty; n.isFollowed && empty != nil {
			return []*submission{b.names.drop(n)}
		}
		return nil
	})
	time.AfterFunc(lingerTime, func() {
		if b.begin() == nil {
			defer b.running.Done()
			b.names.expire(n)
		}
	})
}

// lingerAfterRename keeps a name for lingerTime after a rename to it has committed.
func (b *Inbox) lingerAfterRename(place Place, who caller.Caller, size int64) {
	b.lingerAfterClose(b.names.add(place, who.Process().ID, nil), size, nil)
}

func (names *privateNames) expire(n *privateName) {
	names.mutex.Lock()
	empty := names.drop(n)
	names.mutex.Unlock()
	if empty != nil {
		_ = empty.reject(ErrRefused, errors.New("it is empty, so nothing was committed")) // no process waits for this error, and it is logged
	}
}

func (names *privateNames) expireAll() {
	names.mutex.Lock()
	all := slices.Concat(slices.Collect(maps.Values(names.byLocation))...)
	names.mutex.Unlock()
	for _, n := range all {
		names.expire(n)
	}
}

// stat describes a name, and reports whether its file is still being written.
func (names *privateNames) stat(place Place, who caller.Caller) (entry Entry, isOpen bool, err error) {
	shows := showsTo(who)
	names.mutex.Lock()
	defer names.mutex.Unlock()
	n := names.newest(place, shows)
	if n == nil {
		return entry, false, syscall.ENOENT
	}
	// The time is older than any real file's, so that rsync and cp -u do not skip the next file of this name.
	if entry = (Entry{Name: place.name(), Size: n.size, Modified: time.Unix(0, 0)}); n.upload != nil {
		entry.Size = n.upload.Stat().Size
	}
	return entry, n.upload != nil, nil
}

// unlink removes a name, and returns the uploads that this cancels.
func (names *privateNames) unlink(place Place, who caller.Caller) (cancelled []*Upload) {
	shows := showsTo(who)
	names.locked(func() (needless []*submission) {
		for n := names.newest(place, shows); n != nil; n = names.newest(place, shows) {
			if n.upload != nil && (!n.isFollowed || n.upload.Stat().Size > 0) { // pandas opens a file twice, and its idle first open is no upload to cancel
				cancelled = append(cancelled, n.upload)
			}
			needless = append(needless, names.drop(n))
		}
		return needless
	})
	return cancelled
}

// renamePrivateName serves a program that writes under a name of its own, as DuckDB does with tmp_NAME, and then
// renames the file. The file has already been committed, so only its name moves.
func (b *Inbox) renamePrivateName(who caller.Caller, from, to Place) error {
	if !to.Commits() || path.Dir(from.location()) != path.Dir(to.location()) {
		return b.forbid(from, "it has been committed, and only its name is left; write the file again at "+to.String())
	}
	shows := showsTo(who)
	var moved *privateName
	b.names.locked(func() []*submission {
		if moved = b.names.newest(from, func(n *privateName) bool { return shows(n) && n.upload == nil }); moved == nil {
			return nil
		}
		return []*submission{b.names.drop(moved)}
	})
	if moved == nil {
		return b.explain(ErrBusy, from, errors.New("it is still open; close it first, or write it under a name that ends in .tmp"))
	}
	b.lingerAfterRename(to, who, moved.size)
	return nil
}
