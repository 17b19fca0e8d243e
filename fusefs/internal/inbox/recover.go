package inbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/meta"
	"lakefs-mount/versions"
)

// Recover finishes the submissions of mounts that have died. An input whose commit is in the history is removed.
// Any other input goes back to where it was staged, or else to rejected/.
func (b *Inbox) Recover(ctx context.Context) error {
	defer b.noteAllInputs()
	if l := read.TreeOf(b.lake); lake.Exists(filepath.Join(l.Dir, lake.InboxFolder)) {
		if err := l.EnsureMigrated(ctx); err != nil { // an older release kept its submissions elsewhere
			return err
		}
	}
	orphans, err := b.orphans()
	for _, s := range orphans {
		if failure := s.recover(ctx); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s stays as it is: %w", s.location(), failure), s.lock.Close())
		}
	}
	return err
}

// orphans locks and returns the submissions that no running mount holds.
func (b *Inbox) orphans() (orphans []*submission, err error) {
	all, err := b.disk.lock(lake.SubmissionsFolder, localfs.LockExclusive)
	if err != nil {
		return nil, localfs.IgnoreMissing(err)
	}
	defer func() { _ = all.Close() }()
	entries, err := all.ReadDir(-1)
	for _, entry := range entries {
		s := &submission{inbox: b, id: entry.Name()}
		if s.lock, _ = b.disk.lock(s.location(), localfs.LockIfFree); s.lock != nil {
			orphans = append(orphans, s)
		}
	}
	return orphans, err
}

// tableOf finds the table that a note names, on any branch. The table may have been renamed, or dropped and restored under another name.
func (b *Inbox) tableOf(ctx context.Context, n lake.SubmissionNote) (*versions.Table, error) {
	tree := read.TreeOf(b.lake)
	if n.TableID == "" { // the note is from a release that had no branches
		return (*versions.Lake)(tree.On(meta.Main).Handle()).Table(ctx, n.Table)
	}
	return meta.Query(ctx, tree, func(tx *meta.Tx) (*versions.Table, error) {
		branches, err := tx.Branches()
		for _, branch := range branches {
			if entry, found, err := lake.NamedTable(tx.On(branch.Name), n.TableID); err != nil {
				return nil, err
			} else if found {
				return (*versions.Table)(tree.On(branch.Name).TableOf(entry).Handle()), nil
			}
		}
		return nil, cmp.Or(err, fmt.Errorf("its table %q has been dropped, or its branch deleted; undrop that, or delete this folder", n.Table))
	})
}

func (s *submission) recover(ctx context.Context) error {
	b := s.inbox
	inputs, err := b.disk.list(s.location(lake.SubmissionInput))
	if err != nil {
		return err
	}
	n, err := lake.ReadNote(b.disk.Root, s.location())
	if len(inputs) == 0 || errors.Is(err, fs.ErrNotExist) { // the submission had not begun, or had ended
		s.discard()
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
	s.destination, s.stagedAt = Place{Table: table, Path: string(n.Destination)}, string(n.StagedAt)
	for commit, err := range table.History(ctx) {
		switch {
		case err != nil:
			return err
		case commit.ID == s.id:
			b.log(fmt.Sprintf("%s: the last mount died after it had committed this as %s", s.destination, commit.Summary()))
			s.discard()
			return nil
		}
		if commit.Version <= n.After {
			break
		}
	}
	_ = s.giveBack(errors.New("the mount died before it had committed this; write or move it again")) // the error has been logged
	return nil
}
