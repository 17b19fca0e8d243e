package read

import (
	"cmp"
	"context"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/meta"
	"lakefs-mount/meta/lease"
)

// rowFolder is a folder of rows: a version, the commits after one version up to another, or the difference between two versions.
type rowFolder struct {
	kind   view.FolderKind
	isDiff bool
	after  int64 // -1 if the folder includes v0
	upTo   meta.Commit

	// moves is set for a folder that follows commits, a tag or the clock. Every file that it once listed still
	// opens, so a reader that lists and then opens gets one whole version.
	moves bool
	// follows is set if the folder always ends at the newest version.
	follows bool
	// floor is the lowest value that after can have had, and ceiling the highest version that upTo can have had.
	floor, ceiling int64
}

// hasCommits reports whether the folder is in changes/, and so shows every commit of its range.
func (f rowFolder) hasCommits() bool { return f.kind == view.ChangesFolder && !f.isDiff }

// needs returns the versions that the folder cannot exist without.
func (f rowFolder) needs() []manifest.Span {
	switch {
	case f.hasCommits() && f.follows:
		return []manifest.Span{{First: max(f.after, 0), Last: lease.MaxNumber}}
	case f.hasCommits():
		return []manifest.Span{{First: max(f.after, 0), Last: f.upTo.Version}}
	case f.after >= 0:
		return []manifest.Span{manifest.SpanOf(f.after), manifest.SpanOf(f.upTo.Version)}
	}
	return []manifest.Span{manifest.SpanOf(f.upTo.Version)}
}

// find returns the folder that the path means in a transaction.
func (p RowPath) find(tx *meta.Tx, entry meta.Table) (f rowFolder, err error) {
	f = rowFolder{kind: p.Kind, isDiff: p.IsDiff, after: -1, floor: -1, moves: !lake.IsNumbered(p.End), follows: p.End == lake.Latest}
	f.upTo, err = p.findEnd(tx, entry)
	if f.ceiling = f.upTo.Version; lake.IsTag(p.End) {
		f.ceiling = entry.Head
	}
	if err != nil || p.Kind == view.VersionFolder {
		return f, err
	}
	f.after, err = p.After(f.upTo.Version, func(version string) (int64, error) {
		c, err := lake.FindVersion(tx, entry, version)
		return c.Version, err
	})
	if err != nil {
		return f, err
	}
	if p.isSingle || lake.IsNumbered(p.start) {
		f.floor = f.after
	}
	return f, lake.CheckKept(tx, entry, f.needs()[0])
}

// findEnd returns the commit of the folder's last version.
func (p RowPath) findEnd(tx *meta.Tx, entry meta.Table) (meta.Commit, error) {
	switch {
	case p.under == atFolder:
		return lake.FindVersion(tx, entry, lake.FixTime(p.End, tx.Now()))
	case p.under == tagsFolder && p.IsRelative():
		if _, found, err := tx.Tag(entry.ID, p.End); !found {
			return meta.Commit{}, cmp.Or(err, lake.NotFound("%s has no tag %q; a time goes under at/", entry.Name, p.End))
		}
	}
	return lake.FindVersion(tx, entry, p.End)
}

func (state nativeState) RowNode(folder RowPath, name string) (*Node, error) {
	f, err := folder.find(state.tx, state.entry)
	switch {
	case err != nil:
		return nil, err
	case name != "" && f.isDiff:
		return state.diffFile(folder, f, name)
	case name != "":
		return state.rowFile(f, name)
	}
	table := state.table
	n := &Node{ModTime: lake.TimeOf(f.upTo.Time)}
	n.Rows = func(ctx context.Context) (*Rows, error) {
		rows, _, err := table.rowsOf(ctx, folder)
		return rows, err
	}
	n.List = state.lister(folder, f)
	return n, nil
}

// rowsOf leases a folder's versions, and returns its rows.
func (t *Table) rowsOf(ctx context.Context, folder RowPath) (_ *Rows, f rowFolder, err error) {
	if folder.IsDiff {
		return t.diffRows(ctx, folder)
	}
	var projection *view.Projection
	var entries []manifest.Entry
	err = t.View(ctx, func(tx *meta.Tx, entry meta.Table) (err error) {
		if f, err = folder.find(tx, entry); err == nil {
			projection, entries, err = t.Tree.openFolder(ctx, tx, entry, f)
		}
		return err
	})
	if err != nil {
		return nil, f, err
	}
	var files []*view.ServedFile
	if f.kind == view.ChangesFolder {
		files, err = t.changes(ctx, projection, f)
	}
	for _, entry := range entries {
		if served, err := projection.ServeAfter(ctx, entry.File, f.after); err != nil {
			return nil, f, err
		} else if served != nil {
			files = append(files, served)
		}
	}
	rows := rowsIn(projection, files)
	rows.StoredIndex = t.storedIndex(projection, f)
	return rows, f, err
}

// openFolder leases a folder's versions, and returns its projection and manifest. A folder in changes/ needs no manifest.
func (tr *Tree) openFolder(ctx context.Context, tx *meta.Tx, entry meta.Table, f rowFolder) (projection *view.Projection, entries []manifest.Entry, err error) {
	if err := tr.Lease(ctx, tx, entry, f.needs()...); err != nil {
		return nil, nil, err
	}
	if projection, err = tr.projection(tx, entry, f.upTo.Definition, f.kind); err == nil && f.kind != view.ChangesFolder {
		entries, err = lake.VerifiedManifest(tx, entry, f.upTo)
	}
	return projection, entries, err
}

// changes returns the files of a folder in changes/. It uses one transaction for each block of commits, so that writers wait only briefly.
func (t *Table) changes(ctx context.Context, projection *view.Projection, f rowFolder) (files []*view.ServedFile, err error) {
	for blocks := view.Blocks(f.after+1, f.upTo.Version); len(blocks) > 0 && err == nil; blocks = blocks[1:] {
		err = t.View(ctx, func(tx *meta.Tx, entry meta.Table) error {
			if err := lake.CheckKept(tx, entry, manifest.Span{First: max(f.after, 0), Last: f.upTo.Version}); err != nil { // a listing may hold no lease
				return err
			}
			more, err := t.Tree.changeFiles(tx, entry, projection, blocks[0])
			files = append(files, more...)
			return err
		})
	}
	return files, err
}

type blockKey struct {
	projection *view.Projection
	block      view.Block
	commit     string // the id of the block's last commit
	purges     int64
}

// blockFiles are the served files of a block of commits. Only a purge changes them.
type blockFiles []*view.ServedFile

func (files blockFiles) Bytes() int {
	const selectionBytes = 1 << 10
	total := selectionBytes
	for _, served := range files {
		total += selectionBytes * len(served.Selections())
	}
	return total
}

func (tr *Tree) changeFiles(tx *meta.Tx, entry meta.Table, projection *view.Projection, block view.Block) (blockFiles, error) {
	return tr.blocks.Get(0, blockKey{projection, block, commitID(tx, entry, block.Last()), entry.Purges}, func() (blockFiles, error) {
		var changes []manifest.Selection
		for version := block.First; version <= block.Last(); version++ {
			c, err := tx.Commit(entry, version)
			if err != nil {
				return nil, err
			}
			more, err := tx.Changes(entry, c)
			if err != nil {
				return nil, err
			}
			changes = append(changes, more...)
		}
		return projection.ServeChanges(block, changes), nil
	})
}
