package inbox

import (
	"errors"
	"maps"
	"path"
	"slices"
	"syscall"
	"time"
)

// lingerTime is how long a committed name still answers, for programs that set modes and times afterwards.
const lingerTime = 5 * time.Second

// trace is all that a name which commits stands for. It is never listed.
type trace struct {
	size   int64
	upload *Upload // while that is being written
	// empty holds a file that was closed with nothing in it. Some programs do that just before they write it.
	empty *claim
	timer *time.Timer
}

func (b *Inbox) statTrace(place Place) (Entry, error) {
	b.mutex.Lock()
	t := b.traces[place.location()]
	b.mutex.Unlock()
	if t == nil {
		return Entry{}, syscall.ENOENT
	}
	// The time is older than any file's, or rsync and cp -u would skip the next one of this name.
	entry := Entry{Name: place.name(), Size: t.size, Modified: time.Unix(0, 0)}
	if t.upload != nil {
		entry.Size = t.upload.Stat().Size
	}
	return entry, nil
}

// setTrace replaces the trace at a place, and returns the old one. With a keeper, it does so only while
// the name is still that upload's. A nil trace removes the name.
func (b *Inbox) setTrace(place Place, t *trace, keeper *Upload) (old *trace, isSet bool) {
	location := place.location()
	b.mutex.Lock()
	if old = b.traces[location]; keeper != nil && (old == nil || old.upload != keeper) {
		b.mutex.Unlock()
		return nil, false
	}
	if delete(b.traces, location); t != nil {
		b.traces[location] = t
		if t.upload == nil {
			t.timer = time.AfterFunc(lingerTime, func() {
				if b.begin() == nil {
					defer b.running.Done()
					b.expire(location, t)
				}
			})
		}
	}
	b.mutex.Unlock()
	if old != nil && old.timer != nil {
		old.timer.Stop()
	}
	if old != nil && old.empty != nil {
		old.empty.discard()
	}
	return old, true
}

// forget removes a name, and returns the upload that is being written under it, if any.
func (b *Inbox) forget(place Place) *Upload {
	if old, _ := b.setTrace(place, nil, nil); old != nil {
		return old.upload
	}
	return nil
}

func (b *Inbox) expire(location string, t *trace) {
	b.mutex.Lock()
	isCurrent := b.traces[location] == t
	if isCurrent {
		delete(b.traces, location)
	}
	b.mutex.Unlock()
	if isCurrent && t.empty != nil {
		_ = t.empty.reject(ErrRefused, errors.New("it is empty, so nothing was committed")) // nobody waits
	}
}

func (b *Inbox) expireAll() {
	b.mutex.Lock()
	traces := maps.Clone(b.traces)
	b.mutex.Unlock()
	for _, location := range slices.Sorted(maps.Keys(traces)) {
		b.expire(location, traces[location])
	}
}

// renameTrace serves a program that writes under a name of its own, as DuckDB does with tmp_NAME, and then renames.
func (b *Inbox) renameTrace(from, to Place) error {
	if !to.Commits() || path.Dir(from.location()) != path.Dir(to.location()) {
		return b.forbid(from, "it has been committed, and only its name is left; write the file again at "+to.String())
	}
	b.mutex.Lock()
	t := b.traces[from.location()]
	b.mutex.Unlock()
	switch {
	case t == nil:
		return syscall.ENOENT
	case t.upload != nil:
		return b.explain(ErrBusy, from, errors.New("it is still open; close it first, or write it under a name that ends in .tmp"))
	}
	b.forget(from)
	b.setTrace(to, &trace{size: t.size}, nil)
	return nil
}
