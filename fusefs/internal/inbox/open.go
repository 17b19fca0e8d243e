package inbox

import (
	"context"
	"errors"
	"os"

	"lakefs-mount/fusefs/internal/caller"
	"lakefs-mount/internal/read"
)

// OpenRequest is a request to open a file for writing.
type OpenRequest struct {
	Caller caller.Caller
	Inode  uint64 // the file's inode number in the mount
	Flags  int    // only O_CREAT, O_EXCL and O_TRUNC matter
}

var errUnseen = errors.New("the mount cannot see the writer's process, and so cannot tell a finished file from a cut one; " +
	"give the mount the host's processes (as with --pid=host), or write NAME.tmp and rename it")

// OpenFile starts an upload, or joins the upload of a staged file that is already open. The caller must call Release.
func (b *Inbox) OpenFile(ctx context.Context, place Place, o OpenRequest) (*Upload, error) {
	if err := b.begin(); err != nil {
		return nil, err
	}
	defer b.running.Done()
	if err := b.prepare(place); err != nil {
		return nil, err
	}
	u := &Upload{inbox: b, watch: caller.NewWatch(o.Inode), owner: o.Caller.Process().ID, opener: o.Caller, place: place, handles: 1}
	if place.Commits() {
		return u, u.openInSubmission(ctx)
	}
	for _, other := range b.uploadsAt(func(p Place) bool { return o.Flags&os.O_CREATE == 0 && p.is(place) }) {
		if isJoined, err := other.Join(o); isJoined {
			return other, err
		}
	}
	var err error
	if u.file, err = b.disk.openFile(place.location(), os.O_RDWR|o.Flags&(os.O_CREATE|os.O_EXCL)); err != nil {
		return nil, err
	}
	u.register()
	// A purge on another machine must know of the file before its first byte is written.
	ctx, cancel := o.Caller.UntilKilled(ctx)
	defer cancel()
	if err := read.TreeOf(b.lake).NoteInputs(ctx, place.Table.ID()); err != nil {
		u.Release(context.Background())
		return nil, b.explain(ErrFailed, place, err)
	}
	return u, u.obeyFlags(o)
}

func (u *Upload) openInSubmission(ctx context.Context) (err error) {
	b, place := u.inbox, u.place
	if place.folder() == overwriteFolder {
		return b.refuseOverwrite(place, errWrittenInPlace)
	}
	if place.namesText() && u.owner == 0 {
		return b.explain(ErrForbidden, place, errUnseen)
	}
	if u.submission, err = b.newSubmission(ctx, u.opener, place, ""); err != nil {
		return b.explain(ErrFailed, place, err)
	}
	if u.file, err = b.disk.openFile(u.submission.input(), os.O_RDWR|os.O_CREATE|os.O_EXCL); err == nil {
		err = setUnfinished(u.file, true)
	}
	if err != nil {
		_ = u.file.Close()
		u.submission.discard()
		return b.explain(ErrFailed, place, err)
	}
	u.changeMutex.Lock()
	defer u.changeMutex.Unlock()
	u.phase = writing
	u.register()
	u.name = b.names.add(place, u.owner, u)
	return nil
}

func (u *Upload) register() {
	u.watch.Opened(u.opener)
	u.inbox.mutex.Lock()
	defer u.inbox.mutex.Unlock()
	u.inbox.uploads[u] = true
}

// Join opens the file once more, as through /dev/stdout, unless the upload has ended. If it succeeds, the caller must call Release.
func (u *Upload) Join(o OpenRequest) (isJoined bool, err error) {
	b := u.inbox
	b.mutex.Lock()
	if isJoined = u.phase != ended && u.handles > 0; isJoined {
		u.handles++
	}
	b.mutex.Unlock()
	if !isJoined {
		return false, nil
	}
	u.watch.Opened(o.Caller)
	return true, u.obeyFlags(o)
}

// obeyFlags applies O_CREAT and O_TRUNC, which both count as changes. On an error it releases the upload.
func (u *Upload) obeyFlags(o OpenRequest) error {
	if o.Flags&(os.O_CREATE|os.O_TRUNC) == 0 {
		return nil
	}
	err := u.change(func() error {
		if o.Flags&os.O_TRUNC == 0 || u.Stat().Size == 0 { // a truncation makes ext4 write the file out at its close
			return nil
		}
		return u.resize(0)
	})
	if err != nil {
		u.Release(context.Background())
	}
	return err
}
