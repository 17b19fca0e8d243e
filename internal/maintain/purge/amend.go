package purge

import (
	"context"
	"maps"
	"slices"
	"sort"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write"
	"lakefs-mount/meta"
)

// amender works out the metadata entries that a purge replaces. It learns from each member which entries are kept, and then
// replaces each where it is stored, which may be under an ancestor of several members.
type amender struct {
	*family
	out     write.Erasure
	entries map[entryID]manifest.File // the kept manifest entries that name a rewritten object, with what they say instead
	touched map[versionID]bool        // the commits whose changes may name a rewritten object
	lost    map[*member]lossByVersion
	texts   textEraser
}

type versionID struct {
	owner   string
	version int64
}

type entryID struct {
	from versionID
	seq  int64
}

// lossByVersion has, in order, the versions that lose another number of rows than the one before.
type lossByVersion []loss

type loss struct{ from, rows int64 }

func (l lossByVersion) at(version int64) int64 {
	if later := sort.Search(len(l), func(i int) bool { return l[i].from > version }); later > 0 {
		return l[later-1].rows
	}
	return 0
}

func (a *amender) update(put func(*meta.Tx) error) { a.out.Updates = append(a.out.Updates, put) }
func (a *amender) need(object string)              { a.out.Objects[object] = true }

// amend writes the objects that replace the ones with purged rows, and returns the metadata that names them. It follows find.
func (f *family) amend(ctx context.Context) (*write.Erasure, error) {
	f.bitmaps = view.NewBitmapWriter(f.txn.Pending)
	a := amender{family: f, entries: map[entryID]manifest.File{}, touched: map[versionID]bool{}, lost: map[*member]lossByVersion{}}
	a.out.Objects, a.out.Relatives = map[string]bool{}, map[string]*write.Loss{}
	a.texts = textEraser{terms: f.terms, update: a.update, times: map[int64]bool{}}
	err := f.rewriteFiles(ctx)
	if err == nil {
		err = a.amendRuns(ctx)
	}
	var owners []string
	for i := 0; i < len(f.members) && err == nil; i++ {
		err, owners = a.findEntries(ctx, f.members[i]), append(owners, f.members[i].Entry.Owners()...)
	}
	db := f.members[0].DB
	for _, owner := range slices.Compact(slices.Sorted(slices.Values(owners))) {
		if err == nil {
			err = a.amendStored(ctx, meta.Walk{DB: db, Table: owner})
		}
	}
	if err == nil {
		err = a.texts.eraseElsewhere(ctx, db, f.members[0].Entry.StorageID)
	}
	if err != nil {
		return nil, err
	}
	for i, m := range f.members {
		loss := write.Loss{Rows: f.countLost(m), NewestRows: a.lost[m].at(m.Entry.Head)}
		if i == 0 {
			a.out.Loss, a.out.Rows = loss, f.countLost(f.members...)
		} else if a.out.Relatives[m.Entry.ID] = nil; m.isAmended || loss.Rows > 0 {
			a.out.Relatives[m.Entry.ID] = &loss
		}
	}
	return &a.out, f.bitmaps.Close()
}

func (a *amender) amendRuns(ctx context.Context) error {
	rests := map[string][]manifest.IndexRun{}
	for _, run := range a.prefetchedRuns(ctx, a.runs) {
		if rest, hasAny, err := run.rewrite(ctx, a.txn.Pending); err != nil {
			return err
		} else if hasAny {
			rests[run.Object] = rest
		}
	}
	done := map[versionID]bool{}
	for _, m := range a.members {
		for _, run := range m.runs {
			rest, isRewritten := rests[run.Object]
			m.isAmended = m.isAmended || isRewritten
			if id := (versionID{m.Entry.OwnerOfRun(run.Number), run.Number}); isRewritten && !done[id] {
				done[id] = true
				stored := run.WithRun(rest)
				stored.Cloned, stored.ExpiredBefore = run.Cloned, run.ExpiredBefore
				a.need(stored.Object)
				a.update(func(tx *meta.Tx) error { return tx.PutRun(id.owner, stored) })
			}
		}
	}
	return nil
}

// findEntries notes a member's kept manifest entries and changes that name a rewritten object, and what its versions lose.
func (a *amender) findEntries(ctx context.Context, m *member) error {
	if a.countLost(m) == 0 {
		return nil
	}
	idOf := func(version int64) versionID { return versionID{m.Entry.OwnerOf(version), version} }
	steps := map[int64]int64{}
	err := m.ManifestEntries(ctx, func(r manifest.Entry) (err error) {
		if !a.isRewritten(&r.File) || !m.KeepsFile(r) || r.From > m.Entry.Head {
			return nil
		}
		id := entryID{idOf(r.From), r.File.Seq}
		if _, isKnown := a.entries[id]; !isKnown {
			a.entries[id], err = a.without(ctx, r.File)
		}
		rows := r.File.Rows - a.entries[id].Rows
		if steps[r.From], a.touched[id.from] = steps[r.From]+rows, true; r.To != 0 {
			steps[r.To], a.touched[idOf(r.To)] = steps[r.To]-rows, true
		}
		return err
	})
	if err != nil {
		return err
	}
	var rows int64
	for _, version := range slices.Sorted(maps.Keys(steps)) {
		rows += steps[version]
		a.lost[m] = append(a.lost[m], loss{version, rows})
	}
	return m.Changes(ctx, func(change manifest.Selection) error {
		if a.isRewritten(&change.File) {
			a.touched[idOf(change.Version)] = true
		}
		return nil
	})
}

// amendStored amends the entries that are stored under one id. That table may be freed, and serve only as an ancestor.
func (a *amender) amendStored(ctx context.Context, stored meta.Walk) error {
	owner := stored.Table
	err := stored.ManifestEntries(ctx, func(r manifest.Entry) error {
		file, isAmended := a.entries[entryID{versionID{owner, r.From}, r.File.Seq}]
		if !isAmended {
			return nil
		}
		r.File = file
		manifest.Whole(file, "").Objects(a.need)
		a.update(func(tx *meta.Tx) error {
			if file.Rows == 0 {
				return tx.DeleteManifestEntry(owner, r)
			}
			return tx.PutManifestEntry(owner, r)
		})
		return nil
	})
	if err == nil {
		err = stored.Commits(ctx, allVersions, func(c meta.Commit) error { return a.amendCommit(ctx, owner, c) })
	}
	if err != nil {
		return err
	}
	return a.texts.eraseRecords(ctx, stored)
}

var allVersions = manifest.Span{Last: manifest.Forever}

// amendCommit amends what any member keeps of a commit: its count of rows, and its changes.
func (a *amender) amendCommit(ctx context.Context, owner string, c meta.Commit) error {
	var lost int64
	var keepsChanges *member
	for _, m := range a.members {
		if c.Version > m.Entry.Head || m.Entry.OwnerOf(c.Version) != owner || m.Gaps.Overlaps(manifest.SpanOf(c.Version)) {
			continue
		}
		if lost = a.lost[m].at(c.Version); keepsChanges == nil && a.touched[versionID{owner, c.Version}] && m.KeepsChanges(c.Version) {
			keepsChanges = m
		}
	}
	if keepsChanges != nil {
		if err := a.amendChanges(ctx, keepsChanges, &c); err != nil {
			return err
		}
	}
	if c.Rows -= lost; a.texts.eraseValues(&c) || keepsChanges != nil || lost > 0 {
		a.update(func(tx *meta.Tx) error { return tx.PutCommit(owner, c) })
	}
	return nil
}
