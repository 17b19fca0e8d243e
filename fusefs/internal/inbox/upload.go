package inbox

import (
	"bytes"
	"context"
	"errors"
	"os"
	"strings"
	"sync"

	"lakefs-mount/fusefs/internal/caller"
	"lakefs-mount/internal/lake"
)

// phase is how far an upload has come.
type phase int

const (
	idle    phase = iota // every change so far has been synced and closed
	writing              // the file is marked as unfinished
	ended                // the upload takes no more changes
)

// removed is the path of an upload whose file has no name in write/ any more.
const removed = "_removed"

// Upload is a file that is open for writing, through one or several handles. Its bytes go straight to disk.
type Upload struct {
	inbox *Inbox
	file  *os.File
	watch *caller.Watch
	owner uint32 // the pid of its first opener

	changeMutex  sync.Mutex   // orders changes, and is held during the commit
	submission   *submission  // nil if the file is staged
	name         *privateName // set along with submission
	opener       caller.Caller
	written      extent
	isSealed     bool // the file has been changed and then sealed
	isIncomplete bool // the file continues what a failed writer left, so it stays marked
	arrival      arrival

	// The inbox's mutex guards these fields.
	place   Place
	phase   phase
	outcome error // set when the upload ends; nil for a commit
	handles int
}

// Stat describes the file. It never waits for a commit.
func (u *Upload) Stat() Entry { return Describe(u.file) }

// ReadAt reads back what has been written.
func (u *Upload) ReadAt(buffer []byte, offset int64) (int, error) {
	return u.file.ReadAt(buffer, offset)
}

// AtEnd is the offset for appending.
const AtEnd = -1

// Write stores data. Under a name that commits, it fails if the data is invalid text, and a write that completes a
// Parquet file returns the outcome of its commit.
func (u *Upload) Write(ctx context.Context, who caller.Caller, data []byte, offset int64) error {
	u.watch.Wrote(who)
	var closesGap bool
	err := u.change(func() error {
		if offset == AtEnd {
			offset = u.Stat().Size
		}
		if offset < u.arrival.checked {
			u.arrival.stop()
		}
		closesGap = u.written.add(offset, int64(len(data)))
		_, err := u.file.WriteAt(data, offset)
		return err
	})
	if err == nil {
		err = u.checkArrived(ctx, who)
	}
	if err != nil || !closesGap && !bytes.HasSuffix(data, []byte("1")) { // a Parquet file ends in PAR1
		return err
	}
	return u.commitIfWhole(ctx, who)
}

// Truncate sets the size.
func (u *Upload) Truncate(size int64) error {
	if size == u.Stat().Size { // as rsync does after the last write
		_, outcome := u.state()
		return outcome
	}
	return u.change(func() error { return u.resize(size) })
}

func (u *Upload) resize(size int64) error {
	u.written.truncate(size)
	u.isIncomplete = u.isIncomplete && size > 0
	if size < u.arrival.checked {
		u.arrival.stop()
		u.arrival = arrival{} // the next write checks from the start
	}
	return u.file.Truncate(size)
}

// Sync makes a staged file durable. A file under a name that commits needs no sync, since only its commit is kept.
func (u *Upload) Sync() error {
	u.changeMutex.Lock()
	defer u.changeMutex.Unlock()
	if phase, outcome := u.state(); phase == ended || u.submission != nil {
		return outcome
	}
	if err := u.file.Sync(); err != nil {
		return u.fail(err)
	}
	return nil
}

// change marks the file as unfinished, and then calls apply. Any failure ends the upload.
func (u *Upload) change(apply func() error) error {
	u.changeMutex.Lock()
	defer u.changeMutex.Unlock()
	b := u.inbox
	b.mutex.Lock()
	before, outcome := u.phase, u.outcome
	u.phase = max(u.phase, writing)
	b.mutex.Unlock()
	var err error
	switch {
	case before == ended && outcome == nil:
		return u.end(b.explain(ErrRefused, u.submission.destination, errors.New("more was written after the file had been committed, and that is not in the table; write it as a new file")))
	case before == ended:
		return outcome
	case before == idle:
		err = u.resume()
	}
	if err == nil {
		err = apply()
	}
	if err != nil {
		return u.fail(err)
	}
	return nil
}

// resume marks a staged file as unfinished. If another mount submits the file at the same time, either that mount
// sees the mark, or this check sees that the file has moved.
func (u *Upload) resume() error {
	before, err := u.file.Stat()
	if err != nil {
		return err
	}
	wasMarked := before.Mode()&lake.Unfinished != 0
	u.isIncomplete = wasMarked && before.Size() > 0
	if err := setUnfinished(u.file, true); err != nil {
		return err
	}
	b := u.inbox
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if now, err := b.disk.Lstat(u.place.location()); u.place.Path != removed && (err != nil || !os.SameFile(before, now)) {
		return errors.Join(errors.New("it has been moved through another mount; write it as a new file"), setUnfinished(u.file, wasMarked))
	}
	return nil
}

func (u *Upload) state() (phase, error) {
	u.inbox.mutex.Lock()
	defer u.inbox.mutex.Unlock()
	return u.phase, u.outcome
}

// uploadsAt returns the uploads whose places match.
func (b *Inbox) uploadsAt(matches func(Place) bool) (found []*Upload) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for u := range b.uploads {
		if matches(u.place) {
			found = append(found, u)
		}
	}
	return found
}

// moveUploads updates the places of the uploads after a rename. The caller holds the inbox's mutex.
func (b *Inbox) moveUploads(from, to Place) {
	for u := range b.uploads {
		if u.place.isWithin(from) {
			u.place = to.Child(strings.TrimPrefix(u.place.Path, from.Path))
		}
	}
}

func (u *Upload) where() Place {
	u.inbox.mutex.Lock()
	defer u.inbox.mutex.Unlock()
	return u.place
}
