package write

import (
	"cmp"
	"context"

	"al.essio.dev/pkg/shellescape"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/meta"
)

// State is a table as a write finds it in the metadata.
type State struct {
	Entry      meta.Table // for a table yet to be created, Head is one less than its first version
	Commit     meta.Commit
	Definition meta.Definition
	// Repeats is the commit of an earlier write with the same transaction id. If it is set, nothing else is.
	Repeats *meta.Commit
}

// Inspect reads the table's state, and fails if the write's conditions do not hold.
func (t *Txn) Inspect(tx *meta.Tx) (s State, err error) {
	if t.newEntry != nil {
		return t.inspectNew(tx)
	}
	if s.Entry, err = t.entry(tx); err != nil {
		return s, err
	}
	if t.looksForRepeat() {
		if first, found, err := findTransaction(tx, s.Entry, t.Options.TxnID, t.script); found || err != nil {
			return State{Repeats: &first}, err
		}
	}
	if source := s.Entry.Attachment; source != nil && !t.allowsAttached {
		return s, lake.Errorf(lake.ErrAttached, "%s is attached to %s, and so is read-only; write to that with its own engine, "+
			"or make a writable copy with: lakefs-mount import", t.Table.Name, source.Path)
	}
	if err = t.Options.checkNewest(s.Entry.Name, s.Entry.Head); err == nil {
		s.Commit, s.Definition, err = lake.Newest(tx, s.Entry)
	}
	return s, err
}

// looksForRepeat is false in a joint commit, which is a repeat as a whole or not at all.
func (t *Txn) looksForRepeat() bool { return t.Options.TxnID != "" && t.joint == nil }

func (t *Txn) inspectNew(tx *meta.Tx) (State, error) {
	name := t.Table.Name
	other, isTaken, err := tx.Table(name)
	switch {
	case err != nil:
		return State{}, err
	case !isTaken && t.Options.IfVersion != nil:
		return State{}, lake.Errorf(lake.ErrNotNewest, "%s does not exist, so v%d is not its newest version; leave out --if-version", name, *t.Options.IfVersion)
	case !isTaken || t.joint.freesName(other.ID):
		branch, err := tx.Branch()
		s := State{Entry: *t.newEntry}
		s.Entry.Branch = branch.ID
		return s, err
	case t.looksForRepeat() && other.Name == name: // no restore undoes a create, so its record always counts
		if first, found, err := tx.TxnRecord(other, t.Options.TxnID); found || err != nil {
			return State{Repeats: &first}, err
		}
	}
	return State{}, lake.Errorf(lake.ErrExists, "the table %q already exists; use append or overwrite, or choose another name", other.Name)
}

// entry returns the table's metadata entry. It follows the table through a rename, unless the write goes by the table's name.
func (t *Txn) entry(tx *meta.Tx) (meta.Table, error) {
	entry, err := t.Table.Entry(tx)
	if err == nil && t.byName && entry.Name != t.Table.Name {
		return meta.Table{}, lake.NotFound("%s has been renamed to %q meanwhile, so nothing was changed; try again with that name", t.Table.Name, entry.Name)
	}
	return entry, err
}

func (o *Options) checkNewest(table string, head int64) error {
	if want := o.IfVersion; want != nil && *want != head {
		return lake.NotNewest(table, head, *want)
	}
	return nil
}

// Head is the newest version of a table while a write holds its lock.
type Head struct {
	State
	Runs     []meta.StackedRun // the key index, newest first
	Files    []manifest.Entry  // only with AllFiles
	Revision *edit.Revision    // collects what the write does to the rows

	inlineBytes int64 // of the whole lake
}

// Needs says whether an operation needs the list of the table's files, whose cost follows the size of the table.
type Needs bool

// The values of Needs.
const (
	NoFiles  Needs = false
	AllFiles Needs = true
)

// ReadHead takes the table's write lock, and reads the newest version.
func (t *Txn) ReadHead(ctx context.Context, needs Needs) (h Head, err error) {
	if err := t.Lock(ctx); err != nil {
		return h, err
	}
	l := t.Table.Lake
	err = l.View(ctx, func(tx *meta.Tx) (err error) {
		if h.State, err = t.Inspect(tx); err != nil || h.Repeats != nil {
			return err
		}
		if t.Options.DryRun && h.Entry.Head >= 0 { // a dry run has no lock, so the version may not stay the newest
			err = l.Lease(ctx, tx, h.Entry, manifest.SpanOf(h.Entry.Head))
		}
		if err == nil {
			h.inlineBytes, err = l.InlineBytes(tx)
		}
		if err == nil && len(h.Definition.Key) > 0 {
			h.Runs, err = tx.Runs(h.Entry, h.Commit)
		}
		// A fork can inherit such an index. A write would take a key that it has lost for a new one.
		if op := t.Record.Operation; err == nil && HasSalvaged(h.Runs) && op != lake.OpRepair && op != lake.OpPurge {
			err = lake.Errorf(lake.ErrDamaged, "the index of %s has lost entries to an earlier repair; run: lakefs-mount check --repair %s",
				h.Entry.Name, shellescape.Quote(l.Address()))
		}
		if err == nil && needs == AllFiles {
			h.Files, err = lake.VerifiedManifest(tx, h.Entry, h.Commit)
		}
		return err
	})
	entry := h.Entry
	h.Revision = edit.NewRevision(entry.Head+1, entry.LastSeq, t.Pending)
	h.Revision.TxnID = cmp.Or(t.Options.TxnID, transactionOf(ctx))
	finder := fileFinder{txn: t, state: h.State}
	h.Revision.Find = func(seq int64) (manifest.Entry, bool, error) { return finder.find(ctx, seq) }
	return h, err
}
