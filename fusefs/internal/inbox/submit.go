package inbox

import (
	"context"
	"fmt"
	"path"

	"lakefs-mount/fusefs/internal/caller"
	"lakefs-mount/internal/lake"
)

// submit commits what has been waiting, or was rejected before.
func (b *Inbox) submit(ctx context.Context, who caller.Caller, from, to Place) error {
	if err := b.begin(); err != nil {
		return err
	}
	defer b.running.Done()
	entry, err := b.Stat(who, from)
	if err != nil {
		return err
	}
	origin := from.location()
	if path.Dir(from.Path) == rejectedFolder {
		origin = "" // it will need a new reason
	}
	c, err := b.newSubmission(ctx, who, to, origin)
	if err != nil {
		return b.explain(ErrFailed, to, err)
	}
	for _, u := range b.uploadsAt(from.is) {
		if isTaken, err := u.continueAs(ctx, who, c); isTaken {
			return err
		}
	}
	if err := c.take(from, nil); err != nil {
		return err
	}
	if isRsyncPartial(who, from, entry) {
		return c.rejectIncomplete(errRsyncInterrupted)
	}
	err = c.commit(ctx, who)
	if err == nil && !entry.IsDir { // the next mv would aim inside a folder that lingered
		b.lingerAfterRename(to, who, entry.Size)
	}
	return err
}

// take moves the input into the claim for good, or ends the claim. Of its uploads, only the heir may be in progress.
func (c *submission) take(from Place, heir *Upload) error {
	b := c.inbox
	err := b.disk.sync(c.location(lake.NoteName), c.location(), lake.SubmissionsFolder)
	if err != nil {
		err = b.explain(ErrFailed, c.destination, err)
	} else {
		err = c.move(from, heir)
	}
	if err != nil {
		c.discard()
		return err
	}
	b.dropReason(from)
	// Or a power cut could bring back an input that has been committed.
	if err := b.disk.sync(c.location(lake.SubmissionInput), path.Dir(from.location())); err != nil {
		return c.giveBack(err)
	}
	return nil
}

func (c *submission) move(from Place, heir *Upload) error {
	b := c.inbox
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for u := range b.uploads {
		if u != heir && u.phase == writing && u.place.isWithin(from) {
			return b.explain(ErrBusy, from, fmt.Errorf("%s is still being written; move it once that is closed", u.place))
		}
	}
	if err := b.disk.Rename(from.location(), c.input()); err != nil {
		return err
	}
	for u := range b.uploads {
		if u != heir && u.place.isWithin(from) {
			u.phase, u.outcome = ended, fmt.Errorf("%w: it has been moved to %s", ErrRefused, c.destination)
		}
	}
	b.moveUploads(from, Place{Table: from.Table, Path: removed})
	return nil
}
