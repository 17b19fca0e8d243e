package read

import (
	"context"
	"errors"
	"fmt"

	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/meta"
)

// A folder in diff/ has the net changes between two versions. Finding them may take reading rows,
// so that happens only when the folder is listed or a file in it is named, and outside any transaction.

// diffKey identifies the content of a folder in diff/.
type diffKey struct {
	table    string
	versions view.DiffRange
	commits  [2]string // their ids
	purges   int64
}

// diffFiles are the served files of a folder in diff/. They hold the positions of their rows, and no rows.
type diffFiles view.Relation

// Bytes implements base.Heavy.
func (d diffFiles) Bytes() (total int) {
	for _, served := range d.Files {
		total += servedBytes(served)
	}
	return total
}

func diffKeyOf(tx *meta.Tx, entry meta.Table, versions view.DiffRange) diffKey {
	return diffKey{entry.ID, versions, [2]string{commitID(tx, entry, max(versions.From, 0)), commitID(tx, entry, versions.To)}, entry.Purges}
}

// NewSorter returns a sorter for a reader, which may have no right to write to the lake.
func (tr *Tree) NewSorter() *spill.Sorter {
	dir, _ := tr.CacheFiles.Load().Dir() // the sorter reports an unusable folder
	return &spill.Sorter{Dir: dir, Sizes: tr.SortSizes}
}

// diff returns the files of a folder in diff/. Callers that ask for the same folder at once share the work.
func (t *Table) diff(ctx context.Context, key diffKey) (view.Relation, error) {
	for {
		files, err, _ := t.Tree.comparing.Do(fmt.Sprint(key), func() (any, error) {
			return t.Tree.diffs.Get(0, key, func() (diffFiles, error) { return t.compare(ctx, key.versions) })
		})
		if !errors.Is(err, context.Canceled) || ctx.Err() != nil { // or else another caller gave up
			return view.Relation(files.(diffFiles)), err
		}
	}
}

func (t *Table) compare(ctx context.Context, versions view.DiffRange) (files diffFiles, err error) {
	ctx, done := lake.Reading(ctx) // the caller may hold no lease
	defer done()
	current, err := t.Snapshot(ctx, fmt.Sprint(versions.To))
	if err != nil {
		return files, err
	}
	old := view.Relation{Projection: current.Rows.Projection}
	if versions.From >= 0 {
		from, err := t.Snapshot(ctx, fmt.Sprint(versions.From))
		if err != nil {
			return files, err
		}
		old = from.Rows.Relation
	}
	c, err := view.Compare(ctx, old, current.Rows.Relation, view.Aligner{ByID: true, ByName: true}, view.MatchOptions{NewSorter: t.Tree.NewSorter})
	if err != nil {
		return files, err
	}
	served, err := c.Serve(versions, current.Commit.Time.UnixMicro())
	return diffFiles(served), err
}

// diffRows leases the two versions of a folder in diff/, and returns its rows.
func (t *Table) diffRows(ctx context.Context, folder RowPath) (_ *Rows, f rowFolder, err error) {
	var key diffKey
	err = t.View(ctx, func(tx *meta.Tx, entry meta.Table) (err error) {
		if f, err = folder.find(tx, entry); err != nil {
			return err
		}
		key = diffKeyOf(tx, entry, view.DiffRange{From: f.after, To: f.upTo.Version})
		return t.Lake.Lease(ctx, tx, entry, f.needs()...)
	})
	if err != nil {
		return nil, f, err
	}
	served, err := t.diff(ctx, key)
	return &Rows{Relation: served}, f, err
}

// diffFile finds a file of a folder in diff/. Its name has its two versions, so it still opens after an end of the folder has moved.
func (state nativeState) diffFile(folder RowPath, f rowFolder, name string) (*Node, error) {
	versions, number, isServed := view.ParseDiffFileName(name)
	if !isServed || max(versions.From, versions.To) > state.entry.Head || (versions.From < 0) != (folder.start == "") ||
		lake.IsNumbered(folder.start) && versions.From != f.after || !f.moves && versions.To != f.upTo.Version {
		return nil, nil
	}
	f.after, f.upTo = versions.From, meta.Commit{Version: versions.To}
	for _, needed := range f.needs() {
		if err := lake.CheckKept(state.tx, state.entry, needed); err != nil {
			return nil, err
		}
	}
	table, key := state.table, diffKeyOf(state.tx, state.entry, versions)
	return &Node{later: func(ctx context.Context) (*Node, error) {
		served, err := table.diff(ctx, key)
		if err != nil {
			return nil, err
		} else if number >= len(served.Files) || served.Files[number].Name() != name {
			return nil, lake.NotFound("%s has no file %q in that folder of diff/", table.Name, name)
		}
		file := served.Files[number]
		n := leasedFile{ServedFile: file, table: table, folder: f.needs(), needs: f.versionWith(file)}.node(served.Projection)
		n.table = table
		return n, nil
	}}, nil
}

// versionWith returns the version that has the objects of a file, unless the folder is in changes/.
func (f rowFolder) versionWith(file *view.ServedFile) manifest.Span {
	if file.IsOlder() {
		return manifest.SpanOf(f.after)
	}
	return manifest.SpanOf(f.upTo.Version)
}
