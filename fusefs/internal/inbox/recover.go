package inbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"golang.org/x/sys/unix"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/versions"
)

// Recover settles the claims of mounts that have died. An input whose commit is in the
// history is removed. Any other goes back to where it waited, or else to rejected/.
func (b *Inbox) Recover(ctx context.Context) error {
	defer b.noteAllInputs()
	orphans, err := b.orphans()
	for _, c := range orphans {
		if failure := c.recover(ctx); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s stays as it is: %w", c.location(), failure), c.lock.Close())
		}
	}
	return err
}

// orphans takes over the claims that nobody holds.
func (b *Inbox) orphans() (claims []*submission, err error) {
	all, err := b.disk.lock(lake.SubmissionsFolder, unix.LOCK_EX)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = all.Close() }()
	entries, err := all.ReadDir(-1)
	for _, entry := range entries {
		c := &submission{inbox: b, id: entry.Name()}
		if c.lock, _ = b.disk.lock(c.location(), unix.LOCK_EX|unix.LOCK_NB); c.lock != nil {
			claims = append(claims, c)
		}
	}
	return claims, err
}

// tableOf finds the table of a note, which may have been dropped and brought back under another name.
func (b *Inbox) tableOf(ctx context.Context, n lake.SubmissionNote) (*versions.Table, error) {
	table, err := b.lake.Table(ctx, n.Table)
	if n.TableID == "" || err == nil && table.ID() == n.TableID {
		return table, err
	}
	tables, err := b.lake.Tables(ctx)
	if i := slices.IndexFunc(tables, func(t versions.Info) bool { return t.ID == n.TableID }); i >= 0 {
		return b.lake.Table(ctx, tables[i].Name)
	}
	return nil, cmp.Or(err, fmt.Errorf("its table %q has been dropped; undrop that, or delete this folder", n.Table))
}

func (c *submission) recover(ctx context.Context) error {
	b := c.inbox
	inputs, err := b.disk.list(c.location(lake.SubmissionInput))
	if err != nil {
		return err
	}
	n, err := lake.ReadNote(b.disk.Root, c.location())
	if len(inputs) == 0 || errors.Is(err, fs.ErrNotExist) { // the submission had not begun, or had ended
		c.discard()
		return nil
	} else if err != nil {
		return err
	}
	if err := read.TreeOf(b.lake).WaitForCommits(ctx); err != nil { // a server may still be at work on the commit
		return err
	}
	table, err := b.tableOf(ctx, n)
	if err != nil {
		return err
	}
	c.destination, c.origin = Place{Table: table, Path: string(n.Destination)}, string(n.StagedAt)
	for commit, err := range table.History(ctx) {
		switch {
		case err != nil:
			return err
		case commit.ID == c.id:
			b.log(fmt.Sprintf("%s: the last mount died after it had committed this as %s", c.destination, commit.Summary()))
			c.discard()
			return nil
		}
		if commit.Version <= n.After {
			break
		}
	}
	_ = c.giveBack(errors.New("the mount died before it had committed this; write or move it again")) // logged
	return nil
}
