package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
	"lakefs-mount/meta"
)

// SnapshotID returns the id of a version's snapshot, which is the engine's own if an engine made the commit.
func SnapshotID(c meta.Commit) int64 {
	if c.Snapshot != nil && c.Snapshot.ID != 0 {
		return c.Snapshot.ID
	}
	return int64(xxh3.HashString(fmt.Sprint(c.ID, " ", c.Version))>>1) | 1
}

// built is a snapshot, and its manifests by their content, Data or Deletes. Each kind is ordered by range.
type built struct {
	snapshot  spec.Snapshot
	form      *form
	manifests [2][]*manifestFile
}

// builder makes the snapshot of one version. It uses up its parent.
type builder struct {
	*generator
	built
	commit meta.Commit
	parent *built // nil if the version before has no snapshot
	// appended has the data files that an append adds. Spark's stream counts its way through a snapshot's manifests, and would
	// miss such a file if any existing one came before it.
	appended []*manifestFile
	// echoes and removed are by content too.
	echoes, removed [2][]*manifestFile
	counts          counts
	borrows         bool // an echo is an object that vacuum deletes with the version before
	// revived has the Seq of each file whose deleted rows come back, as in a restore. The snapshot removes it and adds it again, or an
	// engine that has rewritten the file meanwhile would see no conflict, and lose those rows.
	revived map[int64]bool
}

func revivedFiles(begun, ended []manifest.Entry) map[int64]bool {
	rows, revived := map[int64]int64{}, map[int64]bool{}
	for _, r := range ended {
		rows[r.File.Seq] = r.File.Rows
	}
	for _, r := range begun {
		if before, stays := rows[r.File.Seq]; stays && r.File.Rows > before {
			revived[r.File.Seq] = true
		}
	}
	return revived
}

// build makes the snapshot from the manifest entries that start and end at the version. If it is not incremental, entries has all those of the version.
func (b *builder) build(ctx context.Context, entries, ended []manifest.Entry, isIncremental bool) error {
	operation := operationOf(b.commit, b.form.Definition)
	if operation == spec.Append {
		if isShown, err := b.echo(ctx, entries); err != nil {
			return err
		} else if !isShown {
			operation = spec.Overwrite
		}
	}
	b.snapshot.Summary = map[string]string{"operation": operation}
	var err error
	if isIncremental {
		err = b.revise(ctx, entries, ended)
	} else {
		err = b.rebuild(ctx, entries)
	}
	if err != nil {
		return err
	}
	if rows := b.counts.liveRows(); rows != b.commit.Rows {
		return lake.Errorf(lake.ErrDamaged, "v%d of %s has %d rows, but its files hold %d; run: lakefs-mount check", b.commit.Version, b.entry.Name, b.commit.Rows, rows)
	}
	b.counts.summarize(b.snapshot.Summary, b.commit)
	return b.finish(ctx)
}

// operationOf returns what a commit did to the rows. Incremental readers read the added files of an append, and skip a replace.
func operationOf(c meta.Commit, d meta.Definition) string {
	converts := slices.ContainsFunc(d.Conversions, func(x convert.Conversion) bool { return x.Version == c.Version })
	switch deletes := c.Deleted > 0 || c.Purged > 0; {
	case converts && c.Version > 0, c.Updated > 0, c.Inserted > 0 && deletes:
		return spec.Overwrite
	case deletes:
		return spec.Delete
	case c.Inserted > 0 || c.Version == 0 || c.Operation == lake.OpAppend:
		return spec.Append
	}
	return spec.Replace
}

// isNew reports whether a version wrote every row that a file's object holds.
func isNew(f *manifest.File, version int64) bool {
	return f.Written == version && f.Lineage == nil && f.Bitmap == nil
}

// showAll calls add with the data file and the position delete files of each of some entries, in the order of their Seq.
func (b *builder) showAll(ctx context.Context, entries []manifest.Entry, known func(seq int64, url string) *spec.DataFile, add func(*manifest.Entry, spec.DataFile) error) error {
	slices.SortFunc(entries, func(a, b manifest.Entry) int { return cmp.Compare(a.File.Seq, b.File.Seq) })
	for entries := range slices.Chunk(entries, manifestEntries) {
		shown := make([][]spec.DataFile, len(entries))
		err := base.Parallel(ctx, len(entries), storage.ParallelRequests, func(ctx context.Context, i int) (err error) {
			f := &entries[i].File
			shown[i], err = b.show(ctx, b.form, f, func(url string) *spec.DataFile { return known(f.Seq, url) })
			if misfit, is := errors.AsType[*MisfitError](err); is {
				misfit.versions = entries[i].Versions()
			}
			return err
		})
		for i := range shown {
			for j := 0; j < len(shown[i]) && err == nil; j++ {
				err = add(&entries[i], shown[i][j])
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// add puts a file in the snapshot. An append adds only new rows, so any other file that it brings counts as existing.
func (b *builder) add(ctx context.Context, r *manifest.Entry, file spec.DataFile, isAdded bool) error {
	e := entry{spec.Entry{Status: spec.Added, SnapshotID: b.snapshot.ID, SequenceNumber: r.From + 1, FileSequenceNumber: r.From + 1, File: file}, manifest.SpanOf(r.File.Seq)}
	into := &b.manifests[file.Content]
	if isAppend := b.snapshot.Operation() == spec.Append; isAppend && isNew(&r.File, b.commit.Version) {
		into = &b.appended
	} else if isAppend || !isAdded {
		e.Status = spec.Existing
	}
	b.counts.add(&e.Entry)
	return b.insert(ctx, into, e)
}

// remove records that a file of the parent has left, which is how an engine finds that its commit conflicts.
func (b *builder) remove(e entry) {
	e.Status, e.SnapshotID, e.seqs = spec.Deleted, b.snapshot.ID, noSeqs
	b.counts.add(&e.Entry)
	appendEntry(&b.removed[e.File.Content], e)
}

// appendEntry adds an entry to a kind of manifest that only one snapshot has. writeAll splits it.
func appendEntry(manifests *[]*manifestFile, e entry) {
	if *manifests == nil {
		*manifests = []*manifestFile{{}}
	}
	(*manifests)[0].add(e)
}

// rebuild makes new manifests for all files of the version.
func (b *builder) rebuild(ctx context.Context, entries []manifest.Entry) error {
	paths := map[string]bool{}
	err := b.showAll(ctx, entries, func(int64, string) *spec.DataFile { return nil }, func(r *manifest.Entry, file spec.DataFile) error {
		isRevived := b.revived[r.File.Seq]
		paths[file.Path] = !isRevived
		return b.add(ctx, r, file, r.From == b.commit.Version && (file.Content != spec.Data || r.File.Written == r.From || isRevived))
	})
	if err != nil || b.parent == nil {
		return err
	}
	totals := b.counts.total
	for _, m := range slices.Concat(b.parent.manifests[:]...) {
		if err := b.load(ctx, m); err != nil {
			return err
		}
		for _, e := range m.entries {
			if !paths[e.File.Path] {
				b.remove(e)
			}
		}
		m.entries = nil
	}
	b.counts.total = totals
	return nil
}

// revise changes those of the parent's manifests that the commit concerns. A file that has lost rows keeps its entries for the data file
// and for the old layers of its deletion vector.
func (b *builder) revise(ctx context.Context, begun, ended []manifest.Entry) error {
	b.manifests = b.parent.manifests
	b.counts.inherit(&b.parent.snapshot)
	var seqs manifest.SpanSet
	seqs.Add(noSeqs)
	seqOf := map[string]int64{} // by stem
	slices.SortFunc(ended, func(a, b manifest.Entry) int { return cmp.Compare(a.File.Seq, b.File.Seq) })
	for _, r := range ended {
		seqs.Add(manifest.SpanOf(r.File.Seq))
		seqOf[stemOf(r.File.Object)] = r.File.Seq
	}

	concerned := slices.DeleteFunc(slices.Concat(b.manifests[:]...), func(m *manifestFile) bool { return !seqs.Overlaps(m.seqs) })
	if err := b.loadAll(ctx, concerned); err != nil {
		return err
	}
	leaving := map[string]*spec.DataFile{} // by path
	for _, m := range concerned {
		for i := 0; i < len(m.entries) && m.seqs != noSeqs; i++ {
			if file := &m.entries[i].File; seqOf[stemOf(file.Path)] != 0 {
				leaving[file.Path] = file
			}
		}
	}
	known := func(seq int64, url string) *spec.DataFile {
		if seqOf[stemOf(url)] != seq { // a restore or a merge may bring the same object under another Seq
			return nil
		}
		return leaving[url]
	}
	var coming []func() error
	err := b.showAll(ctx, begun, known, func(r *manifest.Entry, file spec.DataFile) error {
		switch {
		case known(r.File.Seq, file.Path) != nil && !b.revived[r.File.Seq]:
			delete(leaving, file.Path)
		case len(concerned) == 0:
			return b.add(ctx, r, file, true)
		default: // the concerned manifests must first lose their entries
			coming = append(coming, func() error { return b.add(ctx, r, file, true) })
		}
		return nil
	})
	for _, m := range concerned {
		m.entries = slices.DeleteFunc(m.entries, func(e entry) bool {
			leaves := m.seqs == noSeqs || leaving[e.File.Path] != nil
			if leaves {
				m.listed.Path = ""
				b.remove(e)
			}
			return leaves
		})
	}
	for content := range b.manifests {
		b.manifests[content] = slices.DeleteFunc(b.manifests[content], func(m *manifestFile) bool { return m.count() == 0 })
	}
	for i := 0; i < len(coming) && err == nil; i++ {
		err = coming[i]()
	}
	return err
}

func (b *builder) loadAll(ctx context.Context, manifests []*manifestFile) error {
	if slices.ContainsFunc(manifests, func(m *manifestFile) bool { return m.entries == nil }) {
		return base.Parallel(ctx, len(manifests), storage.ParallelRequests, func(ctx context.Context, i int) error { return b.load(ctx, manifests[i]) })
	}
	return nil
}

// finish starts to store the changed manifests and the manifest list.
func (b *builder) finish(ctx context.Context) (err error) {
	var list []spec.ManifestFile
	write := func(manifests []*manifestFile, in *form) []*manifestFile {
		if err == nil {
			manifests, err = b.writeAll(ctx, manifests, in)
		}
		for _, m := range manifests {
			list = append(list, m.listed)
		}
		return manifests
	}
	added := [2][]*manifestFile{spec.Data: write(b.appended, b.form)}
	for content, manifests := range b.manifests {
		added[content] = append(added[content], write(b.echoes[content], b.form)...)
		if err == nil {
			manifests, err = b.merge(ctx, manifests)
		}
		b.manifests[content] = sortedByRange(append(added[content], write(manifests, b.form)...))
		if b.parent != nil {
			write(b.removed[content], b.parent.form)
		}
	}
	if err != nil {
		return err
	}
	name := b.newName(b.commit.Version, "."+variantOf(b.form, b.borrows)+listSuffix)
	b.snapshot.ManifestList = b.url(name)
	data, err := spec.WriteManifestList(&b.snapshot, list)
	if err == nil {
		b.writes.Go(func() error { return b.putBytes(ctx, name, data) })
	}
	return err
}

func sortedByRange(manifests []*manifestFile) []*manifestFile {
	slices.SortStableFunc(manifests, func(a, b *manifestFile) int { return cmp.Compare(a.seqs.First, b.seqs.First) })
	return manifests
}

// variantOf names what a snapshot depends on besides its version. A snapshot is made again once its variant no longer holds.
func variantOf(in *form, borrows bool) string { return digest(in.adapted, borrows)[:8] }
