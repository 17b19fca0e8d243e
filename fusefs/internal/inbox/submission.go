package inbox

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"lakefs-mount/fusefs/internal/caller"
	"lakefs-mount/internal/lake"
)

// submission holds an input from the moment that it is meant for a commit, out of everybody's reach.
// Its id is the commit's, and its lock shows that a process is looking after it.
type submission struct {
	inbox       *Inbox
	id          string
	destination Place
	origin      string
	lock        *os.File
}

func (c *submission) location(parts ...string) string {
	return path.Join(lake.SubmissionsFolder, c.id, path.Join(parts...))
}

func (c *submission) input() string { return c.location(lake.SubmissionInput, c.destination.name()) }

// newSubmission returns a claim that has no input yet.
func (b *Inbox) newSubmission(request context.Context, who caller.Caller, target Place, origin string) (*submission, error) {
	ctx, cancel := who.UntilKilled(request)
	defer cancel()
	info, err := target.Table.Info(ctx)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(lake.SubmissionNote{Table: info.Name, TableID: info.ID, Destination: []byte(target.Path), After: info.Version, StagedAt: []byte(origin)})
	if err != nil {
		return nil, err
	}
	c := &submission{inbox: b, id: rand.Text(), destination: target, origin: origin}
	if err := c.makeFolder(); err != nil {
		return nil, err
	}
	if err := errors.Join(b.disk.makeFolder(c.location(lake.SubmissionInput)), b.disk.writeNew(c.location(lake.NoteName), text)); err != nil {
		c.discard()
		return nil, err
	}
	return c, nil
}

func (c *submission) makeFolder() error {
	disk := c.inbox.disk
	// Once the disk is full, it would be too late to make rejected/.
	if err := errors.Join(disk.ensureFolder(lake.SubmissionsFolder), disk.ensureFolder(Place{Table: c.destination.Table, Path: rejectedFolder}.location())); err != nil {
		return err
	}
	all, err := disk.lock(lake.SubmissionsFolder, unix.LOCK_SH) // recovery must not find it before it is locked
	if err != nil {
		return err
	}
	defer func() { _ = all.Close() }()
	if err = disk.makeFolder(c.location()); err == nil {
		c.lock, err = disk.lock(c.location(), unix.LOCK_EX)
	}
	return err
}

// discard ends the claim. The note goes first, since a part of the input must never be recovered.
func (c *submission) discard() {
	disk := c.inbox.disk
	_ = disk.Remove(c.location(lake.NoteName)) // if it is there, and can be
	if err := disk.RemoveAll(c.location()); err != nil {
		c.inbox.log(err.Error())
	}
	if _ = c.lock.Close(); c.origin != "" {
		c.inbox.noteInputs(c.destination.Table.ID())
	}
}

// giveBack returns the input to where it waited, since it is not at fault, or else rejects it.
func (c *submission) giveBack(reason error) error {
	if !c.moveBack() {
		return c.reject(ErrFailed, reason)
	}
	c.countError(ErrFailed)
	return c.inbox.explain(ErrFailed, c.destination, fmt.Errorf("%w; nothing was committed, and it is back where it was", reason))
}

// moveBack ends the claim, if the input can go back to its origin.
func (c *submission) moveBack() bool {
	disk := c.inbox.disk
	if c.origin == "" || disk.has(c.origin) || disk.Rename(c.input(), c.origin) != nil {
		return false
	}
	_ = disk.sync(path.Dir(c.origin)) // the mount's crash does not undo it either way
	c.discard()
	return true
}
