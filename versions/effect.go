package versions

import (
	"lakefs-mount/internal/maintain/purge"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write/revise"
	"lakefs-mount/meta"
)

// state is what a write finds in the metadata.
type state struct {
	entry      meta.Table // of a table yet to be created: its Head is one less than its first version
	head       meta.Commit
	definition meta.Definition
	receipt    *meta.Commit // set if the write has been done before
}

// inspect reads the table's state, and fails if the write's conditions do not hold.
func (w *write) inspect(tx *meta.Tx) (s state, err error) {
	name, exists := w.table.name, true
	if w.operation == operationCreate {
		s.entry, exists, err = tx.Table(name)
	} else {
		s.entry, err = w.entry(tx)
	}
	if err != nil {
		return s, err
	}
	if !exists {
		if w.options.IfVersion != nil {
			return s, errorOf(ErrNotNewest, "%s does not exist, so v%d is not its newest version; leave out --if-version", name, *w.options.IfVersion)
		}
		return state{entry: meta.Table{ID: w.table.id, Name: name, Head: w.first - 1, First: w.first, Horizon: w.first, Source: w.source}}, nil
	}
	if receipt, done, err := w.receiptIn(tx, s.entry); done || err != nil {
		return state{receipt: &receipt}, err
	}
	if w.operation == operationCreate {
		return s, errorOf(ErrExists, "the table %q already exists; use append or overwrite, or choose another name", s.entry.Name)
	}
	if source := s.entry.Source; source != nil && (w.operation != operationDrop || w.options.IfVersion != nil) {
		return s, errorOf(ErrAttached, "%s is attached to %s, and so is read-only; write to that with its own engine, or make a writable copy with: lakefs-mount import", name, source.Path)
	}
	if err = w.checkNewest(s.entry.Name, s.entry.Head); err == nil {
		s.head, s.definition, err = newest(tx, s.entry)
	}
	return s, err
}

// entry follows the table through a rename, unless the write goes by its name: it drops or renames that, or has SQL that may read it.
func (w *write) entry(tx *meta.Tx) (meta.Table, error) {
	entry, err := w.table.entry(tx)
	goesByName := w.operation == operationDrop || w.operation == operationRename || w.evaluate != nil || w.where != nil || w.readsTable()
	if err == nil && goesByName && entry.Name != w.table.name {
		return meta.Table{}, notFound("%s has been renamed to %q meanwhile, so nothing was changed; try again with that name", w.table.name, entry.Name)
	}
	return entry, err
}

// receiptIn returns the result that the write had before, if it is a repeat.
func (w *write) receiptIn(tx *meta.Tx, entry meta.Table) (_ meta.Commit, found bool, _ error) {
	switch {
	case w.options.TxnID == "" || w.operation == operationCreate && entry.Name != w.table.name:
		return meta.Commit{}, false, nil
	case w.operation == operationCreate: // no restore takes the table away
		return tx.Receipt(entry.ID, w.options.TxnID)
	}
	return findReceipt(tx, entry, w.options.TxnID, w.options.Script)
}

func (w *write) checkNewest(table string, head int64) error {
	if want := w.options.IfVersion; want != nil && *want != head {
		return errorOf(ErrNotNewest, "the newest version of %s is v%d, not v%d; read it again, then retry", table, head, *want)
	}
	return nil
}

// effect is what a write does to one state of the table.
type effect struct {
	revise.Result
	touches                           bool // whether that is anything
	inserted, updated, deleted, stale int64
	lastSeq                           int64
	runs                              []meta.StackedRun // the whole index, newest first
	filesIn, filesOut                 int               // that are compacted
	restored                          *int64
	// purge is what becomes of history, and purged how many rows that erases.
	purge  *purge.Amendment
	purged int64
}

func effectOf(r *revise.Revision) (e effect) {
	e.inserted, e.updated, e.deleted = r.Counts()
	e.touches, e.lastSeq = e.inserted+e.updated+e.deleted > 0, r.LastSeq
	return e
}

// startRevision begins the version after a state, and clears the files that an overwrite replaces.
func (w *write) startRevision(tx *meta.Tx, s state) (*revise.Revision, error) {
	revision := &revise.Revision{Version: s.entry.Head + 1, LastSeq: s.entry.LastSeq, Draft: w.draft}
	if w.operation != operationOverwrite || w.where != nil {
		return revision, nil
	}
	replaces, err := w.replacedFiles(s)
	if err != nil {
		return nil, err
	}
	live, err := tx.Records(s.entry, s.entry.Head)
	for _, r := range live {
		if replaces(&r.File) {
			revision.Clear(r)
		}
	}
	return revision, err
}

// replacedFiles returns what tells whether an overwrite replaces a stored file.
func (w *write) replacedFiles(s state) (func(*view.File) bool, error) {
	if !w.overwrite.Partitions {
		return func(*view.File) bool { return true }, nil
	}
	written := map[string]bool{}
	for _, f := range w.files {
		written[f.Partition.Key()] = true
	}
	shape, err := w.nextShape(s)
	return func(f *view.File) bool { return written[shape.Partition(f).Key()] }, err
}
