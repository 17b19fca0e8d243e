package inbox

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"

	"lakefs-mount/fusefs/internal/caller"
	"lakefs-mount/internal/base/metrics"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/storage/localfs"
)

// submission holds an input from the moment that it is meant for a commit, where no user can change it. On disk it is a folder
// with a note and the input. Its id becomes the commit's id, and the lock on the folder shows that a running mount owns it.
type submission struct {
	inbox       *Inbox
	id          string
	destination Place
	stagedAt    string
	lock        *os.File
}

func (s *submission) location(parts ...string) string {
	return path.Join(lake.SubmissionsFolder, s.id, path.Join(parts...))
}

func (s *submission) input() string { return s.location(lake.SubmissionInput, s.destination.name()) }

// newSubmission creates a submission that has no input yet. stagedAt is where the input goes back to after a failure, or "".
func (b *Inbox) newSubmission(request context.Context, who caller.Caller, destination Place, stagedAt string) (*submission, error) {
	ctx, cancel := who.UntilKilled(request)
	defer cancel()
	info, err := destination.Table.Info(ctx)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(lake.SubmissionNote{Table: info.Name, TableID: info.ID, Destination: []byte(destination.Path), After: info.Version, StagedAt: []byte(stagedAt)})
	if err != nil {
		return nil, err
	}
	s := &submission{inbox: b, id: rand.Text(), destination: destination, stagedAt: stagedAt}
	if err := s.makeFolder(); err != nil {
		return nil, err
	}
	if err := errors.Join(b.disk.makeFolder(s.location(lake.SubmissionInput)), b.disk.writeNew(s.location(lake.NoteName), text)); err != nil {
		s.discard()
		return nil, err
	}
	return s, nil
}

func (s *submission) makeFolder() error {
	disk := s.inbox.disk
	// Once the disk is full, it would be too late to make rejected/.
	if err := errors.Join(disk.ensureFolder(lake.SubmissionsFolder), disk.ensureFolder(Place{Table: s.destination.Table, Path: rejectedFolder}.location())); err != nil {
		return err
	}
	all, err := disk.lock(lake.SubmissionsFolder, localfs.LockShared) // recovery must not find the new folder before it is locked
	if err != nil {
		return err
	}
	defer func() { _ = all.Close() }()
	if err = disk.makeFolder(s.location()); err == nil {
		s.lock, err = disk.lock(s.location(), localfs.LockExclusive)
	}
	return err
}

// discard ends the submission and removes its folder. The note goes first, so that a half-removed input is never recovered.
func (s *submission) discard() {
	disk := s.inbox.disk
	_ = disk.Remove(s.location(lake.NoteName)) // RemoveAll reports any failure
	if err := disk.RemoveAll(s.location()); err != nil {
		s.inbox.log(err.Error())
	}
	_ = s.lock.Close()
	if s.stagedAt != "" {
		s.inbox.noteInputs(s.destination.Table.ID())
	}
}

// giveBack handles a failure that is not the input's fault. It moves the input back to where it was staged, or else rejects it.
func (s *submission) giveBack(reason error) error {
	if !s.moveBack() {
		return s.reject(ErrFailed, reason)
	}
	s.count(metrics.Failed)
	return s.inbox.explain(ErrFailed, s.destination, fmt.Errorf("%w; nothing was committed, and it is back where it was", reason))
}

// moveBack moves the input back to where it was staged and ends the submission. It reports whether that was possible.
func (s *submission) moveBack() bool {
	disk := s.inbox.disk
	if s.stagedAt == "" || disk.has(s.stagedAt) || disk.Rename(s.input(), s.stagedAt) != nil {
		return false
	}
	_ = disk.sync(path.Dir(s.stagedAt)) // only a power cut could undo the rename
	s.discard()
	return true
}

// submit commits an input that was staged, or was rejected before.
func (b *Inbox) submit(ctx context.Context, who caller.Caller, from, to Place) error {
	if err := b.begin(); err != nil {
		return err
	}
	defer b.running.Done()
	entry, err := b.Stat(who, from)
	if err != nil {
		return err
	}
	stagedAt := from.location()
	if path.Dir(from.Path) == rejectedFolder {
		stagedAt = "" // a failure rejects the input again, with the new reason
	}
	s, err := b.newSubmission(ctx, who, to, stagedAt)
	if err != nil {
		return b.explain(ErrFailed, to, err)
	}
	for _, u := range b.uploadsAt(from.is) {
		if isTaken, err := u.continueAs(ctx, who, s); isTaken {
			return err
		}
	}
	if err := s.take(from, nil); err != nil {
		return err
	}
	if isRsyncPartial(who, from, entry) {
		// The mark keeps the file from being committed from rejected/ too.
		file, err := b.disk.openFile(s.input(), os.O_RDONLY)
		if err == nil {
			err = errors.Join(setUnfinished(file, true), file.Close())
		}
		return s.reject(ErrFailed, errors.Join(errRsyncInterrupted, err))
	}
	err = s.commit(ctx, who)
	if err == nil && !entry.IsDir { // if a folder's name lingered, the next mv would move its source into that folder
		b.lingerAfterRename(to, who, entry.Size)
	}
	return err
}

// take durably moves the input into the submission, or ends the submission on an error. Only the upload continuing
// may still be writing to it.
func (s *submission) take(from Place, continuing *Upload) error {
	b := s.inbox
	err := b.disk.sync(s.location(lake.NoteName), s.location(), lake.SubmissionsFolder)
	if err != nil {
		err = b.explain(ErrFailed, s.destination, err)
	} else {
		err = s.move(from, continuing)
	}
	if err != nil {
		s.discard()
		return err
	}
	b.dropReason(from)
	// Without this sync, a power cut could bring back an input that has been committed.
	if err := b.disk.sync(s.location(lake.SubmissionInput), path.Dir(from.location())); err != nil {
		return s.giveBack(err)
	}
	return nil
}

func (s *submission) move(from Place, continuing *Upload) error {
	b := s.inbox
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for u := range b.uploads {
		if u != continuing && u.phase == writing && u.place.isWithin(from) {
			return b.explain(ErrBusy, from, fmt.Errorf("%s is still being written; move it once that is closed", u.place))
		}
	}
	if err := b.disk.Rename(from.location(), s.input()); err != nil {
		return err
	}
	for u := range b.uploads {
		if u != continuing && u.place.isWithin(from) {
			u.phase, u.outcome = ended, fmt.Errorf("%w: it has been moved to %s", ErrRefused, s.destination)
		}
	}
	b.moveUploads(from, Place{Table: from.Table, Path: removed})
	return nil
}

func (s *submission) count(outcome string) { metrics.Commits.Add(1, s.destination.folder(), outcome) }
