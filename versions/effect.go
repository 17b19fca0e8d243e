package versions

import (
	"lakefs-mount/internal/purge"
	"lakefs-mount/internal/revise"
	"lakefs-mount/internal/view"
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
		s.entry, err = w.table.entry(tx)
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
	if w.options.TxnID != "" && s.entry.Name == name {
		if receipt, done, err := tx.Receipt(s.entry.ID, w.options.TxnID); done || err != nil {
			return state{receipt: &receipt}, err
		}
	}
	if w.operation == operationCreate {
		return s, errorOf(ErrExists, "the table %q already exists; use append or overwrite, or choose another name", s.entry.Name)
	}
	if source := s.entry.Source; source != nil && (w.operation != operationDrop || w.options.IfVersion != nil) {
		return s, errorOf(ErrAttached, "%s is attached to %s, and so is read-only; write to that with its own engine, or make a writable copy with: lakefs-mount import", name, source.Path)
	}
	if err = w.checkNewest(s.entry); err == nil {
		s.head, s.definition, err = newest(tx, s.entry)
	}
	return s, err
}

func (w *write) checkNewest(entry meta.Table) error {
	if want := w.options.IfVersion; want != nil && *want != entry.Head {
		return errorOf(ErrNotNewest, "the newest version of %s is v%d, not v%d; read it again, then retry", entry.Name, entry.Head, *want)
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
