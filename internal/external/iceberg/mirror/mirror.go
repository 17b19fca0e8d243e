// Package mirror shows the versions of a table as Iceberg metadata of format version 2, over the lake's own files.
//
// Each offered version is a snapshot. The offered versions are the kept ones from vacuum's horizon on, and the tagged ones. A stored file
// is a data file as it is, unless some engine would misread it, and a converted copy then takes its place. Each layer of a deletion vector
// becomes a position delete file.
//
// A snapshot is made from its parent's manifests, so it costs what its commit changed. Generated files are durable before anything names
// them, and no version depends on them: they may be deleted, and the next load makes them again. Sweep deletes the unneeded ones.
package mirror

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/storage"
	"lakefs-mount/meta"
)

// Mirror generates the Iceberg metadata of a lake's tables, on any of its branches. It is safe for concurrent use, also by several processes.
type Mirror struct {
	lake   *lake.Lake
	loaded base.Memo[string, *loaded] // by table id
}

// New returns the mirror of a tree's lake.
func New(tree *read.Tree) *Mirror { return &Mirror{lake: tree.Lake} }

// Table is a table as one load has shown it. Its Metadata is shared, so nobody may change it.
type Table struct {
	Entry      meta.Table
	Head       meta.Commit
	Definition meta.Definition
	Metadata   *spec.Metadata
	// MetadataLocation is the URL of a file that holds Metadata. It differs between any two Metadata.
	MetadataLocation string

	lake *lake.Lake
}

// loaded is the outcome of generating one state of a table.
type loaded struct {
	index    index
	metadata *spec.Metadata
	misfit   error // if set, the state cannot be shown
}

func (l *loaded) Bytes() int {
	const snapshotBytes = 2 << 10
	if l.metadata == nil {
		return snapshotBytes
	}
	return snapshotBytes * (len(l.metadata.Snapshots) + len(l.metadata.Schemas))
}

// state is all that decides a table's metadata.
type state struct {
	entry      meta.Table
	head       meta.Commit
	definition meta.Definition
	tags       []meta.Tag
	offered    manifest.SpanSet
	// lastFieldID counts the table's other branches too. An engine numbers new fields from it, and may write files with those ids.
	lastFieldID int32
}

func (s *state) digest() string {
	return digest(s.head.ID, s.entry.Purges, s.offered, s.tags, s.lastFieldID)
}

// errPurged means that a purge has changed the versions that were being generated.
var errPurged = errors.New("the table was purged meanwhile")

// Load returns a table as it is now, and leases its offered versions as Lake.Lease does. It generates whatever is missing. The caller must
// not hold a write lock. If the newest version has a value that Iceberg cannot hold, the error is a *MisfitError. For an attached table
// it wraps lake.ErrAttached.
func (m *Mirror) Load(ctx context.Context, table *lake.Table) (*Table, error) {
	for {
		s, err := leaseState(ctx, table)
		if err != nil {
			return nil, err
		}
		f := folderOf(m.lake.Store, s.entry)
		l, err := m.load(ctx, f, s)
		if err != nil && ctx.Err() == nil && errors.Is(viewUnpurged(ctx, table.Lake, s.entry, nil), errPurged) {
			continue
		} else if err != nil {
			return nil, err
		}
		return &Table{s.entry, s.head, s.definition, l.metadata, f.url(l.index.current()), table.Lake}, nil
	}
}

func leaseState(ctx context.Context, table *lake.Table) (s *state, _ error) {
	err := table.View(ctx, func(tx *meta.Tx, entry meta.Table) (err error) {
		if entry.Attachment != nil {
			return lake.Errorf(lake.ErrAttached, "%s is an attached table, which the catalog does not show; read its source, or import it with: lakefs-mount import", entry.Name)
		}
		s = &state{entry: entry}
		if s.head, s.definition, err = lake.Newest(tx, entry); err != nil {
			return err
		} else if s.tags, err = tx.Tags(entry.ID); err != nil {
			return err
		} else if s.lastFieldID, err = lake.LastFieldIDOfRelatives(tx, entry); err != nil {
			return err
		}
		s.lastFieldID = max(s.lastFieldID, s.definition.LastFieldID)
		gaps, err := tx.Gaps(entry)
		if err != nil {
			return err
		}
		s.offered = gaps.Missing(manifest.Span{First: max(entry.Horizon, entry.First), Last: entry.Head})
		for _, tag := range s.tags {
			s.offered.Add(gaps.Missing(manifest.SpanOf(tag.Version))...)
		}
		return table.Lake.Lease(ctx, tx, entry, s.offered...)
	})
	return s, err
}

// viewUnpurged calls read, which may be nil, with a table's current entry. It fails with errPurged if a purge has come since an earlier entry.
func viewUnpurged(ctx context.Context, l *lake.Lake, was meta.Table, read func(*meta.Tx, meta.Table) error) error {
	return l.View(ctx, func(tx *meta.Tx) error {
		switch entry, found, err := tx.Current(was); {
		case err != nil || !found:
			return cmp.Or(err, l.NoTable(was.Name))
		case entry.Purges != was.Purges:
			return errPurged
		case read != nil:
			return read(tx, entry)
		}
		return nil
	})
}

func (m *Mirror) load(ctx context.Context, f folder, s *state) (*loaded, error) {
	last, _ := m.loaded.Find(0, s.entry.ID)
	if last != nil && last.index.State == s.digest() {
		if last.misfit != nil {
			return nil, last.misfit
		} else if f.exists(ctx, f.indexName()) && f.exists(ctx, last.index.current()) {
			return last, nil
		}
	}
	l, err := f.readLoaded(ctx, last) // another process may have done the work
	if err == nil && l.index.State != s.digest() {
		l, err = m.generate(ctx, f, s, l)
	}
	if errors.As(err, new(*MisfitError)) { // finding the value again could take a file's conversion
		m.loaded.Put(0, s.entry.ID, &loaded{index: index{State: s.digest()}, misfit: err})
	} else if err == nil {
		m.loaded.Put(0, s.entry.ID, l)
	}
	return l, err
}

func (m *Mirror) generate(ctx context.Context, f folder, s *state, last *loaded) (*loaded, error) {
	if err := writeOutInline(ctx, m.lake, s.entry); err != nil {
		return nil, err
	}
	unlock, err := m.lake.Lock(ctx, s.entry.StorageID+lake.MirrorLock)
	if err != nil {
		return nil, err
	}
	// The first load of a long history may outlast an engine's patience. The work goes on, so that the engine's next try finds it done.
	done := make(chan error, 1)
	go func(ctx context.Context) {
		var err error
		if last, err = f.readLoaded(ctx, last); err == nil && last.index.State != s.digest() {
			if err = f.confine(m.lake, s.entry); err == nil {
				last, err = newGenerator(m.lake, f, s).run(ctx, last)
			}
		}
		unlock()
		done <- err
	}(context.WithoutCancel(ctx))
	select {
	case err := <-done:
		return last, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// writeOutInline turns a family's inline objects into files if any is a data file, since an engine can read only files.
func writeOutInline(ctx context.Context, l *lake.Lake, entry meta.Table) error {
	names, err := l.InlineNames(ctx, entry.StorageID)
	if err != nil || !slices.ContainsFunc(names, func(name string) bool { return path.Ext(name) == parquetSuffix }) {
		return err
	}
	unlock, err := l.SharedLock(ctx, lake.FamilyLock)
	if err != nil {
		return err
	}
	defer unlock()
	if purges, err := meta.Query(ctx, l, (*meta.Tx).Purges); err != nil {
		return err
	} else if slices.Contains(purges.Unfinished, entry.StorageID) {
		return lake.Errorf(lake.ErrConflict, "a purge of %s has not finished, so its newest rows cannot be shown to engines; run that purge again", entry.Name)
	}
	ctx, done := lake.Reading(ctx)
	defer done()
	pending := storage.NewPending(ctx, l.Store, entry.StorageID)
	err = l.LeasePending(ctx, pending)
	for written := l.Inlining.Batch; written == l.Inlining.Batch && err == nil; {
		written, err = l.WriteOut(ctx, entry, pending, 1)
	}
	return err
}
