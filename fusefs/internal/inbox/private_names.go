package inbox

import (
	"errors"
	"path"
	"slices"
	"sync"
	"syscall"
	"time"

	"lakefs-mount/fusefs/internal/caller"
)

// lingerTime is how long a committed name still answers, for programs that set modes and times afterwards.
const lingerTime = 5 * time.Second

// privateName is one writer's use of a name that commits. The name is never listed, and answers only
// the writer's own process. Any other might take it for a file, and skip its own or resume in the middle of it.
type privateName struct {
	location string
	owner    uint32  // a pid
	upload   *Upload // while that is being written
	size     int64
	// empty holds a file that was closed with nothing in it. Some programs do that just before they write it.
	empty      *submission
	isFollowed bool // the name has been opened again
}

// privateNames is all of them, oldest first.
type privateNames struct {
	mutex      sync.Mutex
	byLocation map[string][]*privateName
}

// locked runs change, and then discards the empty files that it has returned.
func (ts *privateNames) locked(change func() []*submission) {
	ts.mutex.Lock()
	needless := change()
	ts.mutex.Unlock()
	for _, c := range needless {
		if c != nil {
			c.discard()
		}
	}
}

// drop removes a trace, and returns its empty file, if any. It needs the mutex.
func (ts *privateNames) drop(t *privateName) (empty *submission) {
	others := slices.DeleteFunc(ts.byLocation[t.location], func(other *privateName) bool { return other == t })
	if ts.byLocation[t.location] = others; len(others) == 0 {
		delete(ts.byLocation, t.location)
	}
	empty, t.empty = t.empty, nil
	return empty
}

// showsTo returns which traces a caller sees. Some programs see all, since they write nothing, and a script or Hadoop runs them after a write.
func showsTo(who caller.Caller) func(*privateName) bool {
	process := who.Process()
	seesAll := slices.Contains([]string{"chmod", "chown", "chgrp", "stat", "rm"}, process.Program)
	return func(t *privateName) bool { return seesAll || t.owner == process.ID }
}

// newest returns nil if no trace at the place matches. It needs the mutex.
func (ts *privateNames) newest(place Place, matches func(*privateName) bool) *privateName {
	for _, t := range slices.Backward(ts.byLocation[place.location()]) {
		if matches(t) {
			return t
		}
	}
	return nil
}

// add starts a trace. It ends with settle or remove.
func (ts *privateNames) add(place Place, owner uint32, upload *Upload) *privateName {
	t := &privateName{location: place.location(), owner: owner, upload: upload}
	ts.locked(func() (needless []*submission) {
		for _, earlier := range slices.Clone(ts.byLocation[t.location]) {
			if earlier.isFollowed = true; earlier.empty != nil {
				needless = append(needless, ts.drop(earlier))
			}
		}
		ts.byLocation[t.location] = append(ts.byLocation[t.location], t)
		return needless
	})
	return t
}

func (ts *privateNames) remove(t *privateName) {
	ts.locked(func() []*submission { return []*submission{ts.drop(t)} })
}

// lingerAfterClose lets the name of a finished file linger. empty is its claim, if it had nothing to commit.
func (b *Inbox) lingerAfterClose(t *privateName, size int64, empty *submission) {
	b.names.locked(func() []*submission {
		if t.upload, t.size, t.empty = nil, size, empty; t.isFollowed && empty != nil {
			return []*submission{b.names.drop(t)}
		}
		return nil
	})
	time.AfterFunc(lingerTime, func() {
		if b.begin() == nil {
			defer b.running.Done()
			b.names.expire(t)
		}
	})
}

// lingerAfterRename is for a file that has got its name by a rename.
func (b *Inbox) lingerAfterRename(place Place, who caller.Caller, size int64) {
	b.lingerAfterClose(b.names.add(place, who.Process().ID, nil), size, nil)
}

func (ts *privateNames) expire(t *privateName) {
	ts.mutex.Lock()
	empty := ts.drop(t)
	ts.mutex.Unlock()
	if empty != nil {
		_ = empty.reject(ErrRefused, errors.New("it is empty, so nothing was committed")) // nobody waits
	}
}

func (ts *privateNames) expireAll() {
	var all []*privateName
	ts.mutex.Lock()
	for _, some := range ts.byLocation {
		all = append(all, some...)
	}
	ts.mutex.Unlock()
	for _, t := range all {
		ts.expire(t)
	}
}

// stat describes a name, and reports whether its file is still being written.
func (ts *privateNames) stat(place Place, who caller.Caller) (entry Entry, isOpen bool, err error) {
	shows := showsTo(who)
	ts.mutex.Lock()
	defer ts.mutex.Unlock()
	t := ts.newest(place, shows)
	if t == nil {
		return entry, false, syscall.ENOENT
	}
	// The time is older than any file's, so that the next one of this name is not skipped.
	if entry = (Entry{Name: place.name(), Size: t.size, Modified: time.Unix(0, 0)}); t.upload != nil {
		entry.Size = t.upload.Stat().Size
	}
	return entry, t.upload != nil, nil
}

// unlink removes a name, and returns the uploads that this cancels.
func (ts *privateNames) unlink(place Place, who caller.Caller) (cancelled []*Upload) {
	shows := showsTo(who)
	ts.locked(func() (needless []*submission) {
		for t := ts.newest(place, shows); t != nil; t = ts.newest(place, shows) {
			if t.upload != nil && (!t.isFollowed || t.upload.Stat().Size > 0) { // not the idle one of pandas's two
				cancelled = append(cancelled, t.upload)
			}
			needless = append(needless, ts.drop(t))
		}
		return needless
	})
	return cancelled
}

// renamePrivateName serves a program that writes under a name of its own, as DuckDB does with tmp_NAME, and then renames.
func (b *Inbox) renamePrivateName(who caller.Caller, from, to Place) error {
	if !to.Commits() || path.Dir(from.location()) != path.Dir(to.location()) {
		return b.forbid(from, "it has been committed, and only its name is left; write the file again at "+to.String())
	}
	shows := showsTo(who)
	var moved *privateName
	b.names.locked(func() []*submission {
		if moved = b.names.newest(from, func(t *privateName) bool { return shows(t) && t.upload == nil }); moved == nil {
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
