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
	if _ = s.lock.Close(); s.stagedAt != "" {
		s.inbox.noteInputs(s.destination.Table.ID())
	}
}

// giveBack handles a failure that is not the input's fault. It moves the input back to where it was staged, or else rejects it.
func (s *submission) giveBack(reason error) error {
	if !s.moveBack() {
		return s.reject(ErrFailed, reason)
	}
	s.count(outcomeFailed)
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
