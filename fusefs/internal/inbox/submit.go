package inbox

import (
	"context"
	"fmt"
	"path"

	"lakefs-mount/fusefs/internal/caller"
	"lakefs-mount/internal/lake"
)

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
		return s.rejectIncomplete(errRsyncInterrupted)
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
