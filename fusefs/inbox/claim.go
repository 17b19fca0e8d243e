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

// A claim is a folder in claimsFolder with a note and, in its inputFolder, the input.
const (
	claimsFolder = lake.ClaimsFolder
	noteName     = "note"
	inputFolder  = "input"
)

// note is what recovery needs to know of a claim. Paths are bytes, since they need not be UTF-8.
type note struct {
	Table   string `json:"table"`
	TableID string `json:"table_id,omitempty"`
	Target  []byte `json:"target"`
	After   int64  `json:"after"` // the commit, if any, is later than this version
	// Origin is where in the lake's folder the input waited. It has none if it was written in place, or rejected before.
	Origin []byte `json:"origin,omitempty"`
}

// claim holds an input from the moment that it is meant for a commit, out of everybody's reach.
// Its id is the commit's, and its lock shows that a process is looking after it.
type claim struct {
	inbox  *Inbox
	id     string
	target Place
	origin string
	lock   *os.File
}

func (c *claim) location(parts ...string) string {
	return path.Join(claimsFolder, c.id, path.Join(parts...))
}

func (c *claim) input() string { return c.location(inputFolder, c.target.name()) }

// newClaim returns a claim that has no input yet.
func (b *Inbox) newClaim(request context.Context, who caller.Caller, target Place, origin string) (*claim, error) {
	ctx, cancel := who.UntilKilled(request)
	defer cancel()
	info, err := target.Table.Info(ctx)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(note{Table: info.Name, TableID: info.ID, Target: []byte(target.Path), After: info.Version, Origin: []byte(origin)})
	if err != nil {
		return nil, err
	}
	c := &claim{inbox: b, id: rand.Text(), target: target, origin: origin}
	if err := c.makeFolder(); err != nil {
		return nil, err
	}
	if err := errors.Join(b.disk.makeFolder(c.location(inputFolder)), b.disk.writeNew(c.location(noteName), text)); err != nil {
		c.discard()
		return nil, err
	}
	return c, nil
}

func (c *claim) makeFolder() error {
	disk := c.inbox.disk
	// Once the disk is full, it would be too late to make rejected/.
	if err := errors.Join(disk.ensureFolder(claimsFolder), disk.ensureFolder(Place{Table: c.target.Table, Path: rejectedFolder}.location())); err != nil {
		return err
	}
	all, err := disk.lock(claimsFolder, unix.LOCK_SH) // recovery must not find it before it is locked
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
func (c *claim) discard() {
	disk := c.inbox.disk
	_ = disk.Remove(c.location(noteName)) // if it is there, and can be
	if err := disk.RemoveAll(c.location()); err != nil {
		c.inbox.log(err.Error())
	}
	if _ = c.lock.Close(); c.origin != "" {
		c.inbox.noteInputs(c.target.Table.ID())
	}
}

// giveBack returns the input to where it waited, since it is not at fault, or else rejects it.
func (c *claim) giveBack(reason error) error {
	if !c.moveBack() {
		return c.reject(ErrFailed, reason)
	}
	c.countError(ErrFailed)
	return c.inbox.explain(ErrFailed, c.target, fmt.Errorf("%w; nothing was committed, and it is back where it was", reason))
}

// moveBack ends the claim, if the input can go back to its origin.
func (c *claim) moveBack() bool {
	disk := c.inbox.disk
	if c.origin == "" || disk.has(c.origin) || disk.Rename(c.input(), c.origin) != nil {
		return false
	}
	_ = disk.sync(path.Dir(c.origin)) // the mount's crash does not undo it either way
	c.discard()
	return true
}
