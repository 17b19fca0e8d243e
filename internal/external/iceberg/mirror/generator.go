package mirror

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
	"lakefs-mount/meta"
)

// generator makes the snapshots that a state has and earlier metadata lacks. It runs under the family's mirror lock.
type generator struct {
	*state
	*shower
	lake   *lake.Lake
	forms  map[int64]*form // by the definition's version
	writes errgroup.Group

	// begun and ended have the manifest entries by the versions at which they start and end, from the first version that needed them.
	begun, ended map[int64][]manifest.Entry
	commits      map[int64]meta.Commit // that have been read ahead
}

func newGenerator(l *lake.Lake, f folder, s *state) *generator {
	const copiesAtOnce = 4 // each holds a row group
	copying := semaphore.NewWeighted(int64(min(runtime.GOMAXPROCS(0), copiesAtOnce)))
	g := &generator{state: s, shower: &shower{folder: f, copying: copying}, lake: l, forms: map[int64]*form{}}
	g.writes.SetLimit(storage.ParallelRequests)
	return g
}

func (g *generator) view(ctx context.Context, read func(*meta.Tx, meta.Table) error) error {
	return viewUnpurged(ctx, g.lake, g.entry, read)
}

// run stores the metadata of the state, reusing what it can of the last.
func (g *generator) run(ctx context.Context, last *loaded) (*loaded, error) {
	next := &loaded{index: index{State: g.digest(), Files: last.index.Files}}
	known, err := g.reusable(ctx, last)
	if err != nil {
		return nil, err
	} else if known != nil {
		if next.index.Marks = last.index.Marks; int64(last.metadata.CurrentSchemaID) == g.definition.Version { // other types may fit
			next.index.LeftOut = slices.Clone(last.index.LeftOut)
		}
	}
	snapshots, err := g.snapshotsOf(ctx, known, &next.index.LeftOut)
	if err = cmp.Or(g.writes.Wait(), err); errors.Is(err, errUnreadable) && known != nil {
		return newGenerator(g.lake, g.folder, g.state).run(ctx, &loaded{index: last.index})
	} else if err != nil {
		return nil, err
	} else if err := g.carryMarks(ctx, snapshots, &next.index.Marks); err != nil {
		return nil, err
	}
	next.metadata = g.metadataOf(snapshots)
	next.metadata.LastColumnID = g.lastFieldID
	if err := g.view(ctx, nil); err != nil { // the sweep of that purge waits for the lock
		return nil, err
	}
	return next, g.save(ctx, g.head.Version, next)
}

// reusable returns the snapshots of earlier metadata that are still right, by version. It returns nil if that metadata is of another
// history, as it is after a restore from a backup.
func (g *generator) reusable(ctx context.Context, last *loaded) (known map[int64]*spec.Snapshot, _ error) {
	if last.metadata == nil || last.metadata.CurrentSnapshot() == nil {
		return nil, nil
	}
	err := g.view(ctx, func(tx *meta.Tx, entry meta.Table) error {
		newest := last.metadata.CurrentSnapshot()
		if versionOf(newest) > entry.Head {
			return nil
		} else if c, err := tx.Commit(entry, versionOf(newest)); err != nil || SnapshotID(c) != newest.ID {
			return err
		}
		known = map[int64]*spec.Snapshot{}
		for i := range last.metadata.Snapshots {
			s := &last.metadata.Snapshots[i]
			if !g.offered.Covers(manifest.SpanOf(versionOf(s))) || s.SchemaID == nil {
				continue
			}
			in, err := g.formOf(tx, int64(*s.SchemaID))
			if err != nil {
				return err
			}
			variant := fieldOf(s.ManifestList, 3)
			if variant == variantOf(in, false) || variant == variantOf(in, true) && g.offered.Covers(manifest.SpanOf(versionOf(s)-1)) {
				known[versionOf(s)] = s
			}
		}
		return nil
	})
	return known, err
}

// versionOf returns the version that a snapshot shows.
func versionOf(s *spec.Snapshot) int64 { return s.SequenceNumber - 1 }

func (g *generator) formOf(tx *meta.Tx, definition int64) (*form, error) {
	if in := g.forms[definition]; in != nil {
		return in, nil
	}
	d, err := tx.Definition(g.entry, definition)
	if err == nil {
		g.forms[definition], err = newForm(g.store, d, g.definition)
	}
	return g.forms[definition], err
}

// commitOf returns the commit of a version, whose form is then known. It reads the next ones too.
func (g *generator) commitOf(ctx context.Context, version int64) (meta.Commit, error) {
	const ahead = 256
	if c, has := g.commits[version]; has {
		return c, nil
	}
	g.commits = map[int64]meta.Commit{}
	db, err := g.lake.Readable(ctx)
	if err == nil {
		err = db.Walk(g.entry).Commits(ctx, manifest.Span{First: max(version-1, 0), Last: min(version+ahead, g.head.Version)}, func(c meta.Commit) error {
			g.commits[c.Version] = c
			if g.forms[c.Definition] != nil {
				return nil
			}
			return g.view(ctx, func(tx *meta.Tx, _ meta.Table) error {
				_, err := g.formOf(tx, c.Definition)
				return err
			})
		})
	}
	if _, has := g.commits[version]; !has && err == nil {
		err = lake.Errorf(lake.ErrDamaged, "the commit of v%d of %s is missing; run: lakefs-mount check", version, g.entry.Name)
	}
	return g.commits[version], err
}

// snapshotsOf returns the snapshots of the offered versions, oldest first. It leaves out an old version that Iceberg cannot hold.
func (g *generator) snapshotsOf(ctx context.Context, known map[int64]*spec.Snapshot, leftOut *manifest.SpanSet) (snapshots []spec.Snapshot, _ error) {
	var misfit *MisfitError
	var misfitDefinition int64
	for _, span := range g.offered {
		var parent *built // of the version before; it has no form until its manifests are read
		for version := span.First; version <= span.Last; version++ {
			if s := known[version]; s != nil {
				snapshots, parent = append(snapshots, *s), &built{snapshot: *s}
				continue
			}
			isOld := version < g.head.Version
			if isOld && leftOut.Covers(manifest.SpanOf(version)) {
				parent = nil
				continue
			}
			c, err := g.commitOf(ctx, version)
			if err != nil {
				return nil, err
			}
			if misfit != nil && misfitDefinition == c.Definition && version <= misfit.versions.Last {
				err = misfit
			} else {
				parent, err = g.snapshotOf(ctx, c, parent)
			}
			switch found, isMisfit := errors.AsType[*MisfitError](err); {
			case isMisfit && isOld:
				misfit, misfitDefinition, parent = found, c.Definition, nil
				leftOut.Add(manifest.SpanOf(version))
			case isMisfit:
				found.Table = g.entry.Name
				return nil, found
			case err != nil:
				return nil, err
			default:
				snapshots = append(snapshots, parent.snapshot)
			}
		}
	}
	return snapshots, nil
}

func (g *generator) snapshotOf(ctx context.Context, c meta.Commit, parent *built) (*built, error) {
	b := &builder{generator: g, commit: c, parent: parent}
	b.form = g.forms[c.Definition]
	b.snapshot = spec.Snapshot{ID: SnapshotID(c), SequenceNumber: c.Version + 1, TimestampMS: millis(c.Time), SchemaID: &b.form.schema.ID}
	if before, has := g.commits[c.Version-1]; has { // also if it has no snapshot, so that an incremental read fails rather than skip it
		b.snapshot.ParentID = new(SnapshotID(before))
	}
	if err := g.readManifests(ctx, parent); err != nil {
		return nil, err
	}
	isIncremental := parent != nil && (parent.form == b.form || b.form.keepsEntries(parent.form))
	var err error
	if parent != nil {
		err = g.readEdits(ctx, c.Version)
	}
	entries := g.begun[c.Version]
	b.revived = revivedFiles(entries, g.ended[c.Version])
	if err == nil && !isIncremental {
		err = g.view(ctx, func(tx *meta.Tx, entry meta.Table) (err error) {
			entries, err = lake.VerifiedManifest(tx, entry, c)
			return err
		})
	}
	if err == nil {
		err = b.build(ctx, entries, g.ended[c.Version], isIncremental)
	}
	delete(g.begun, c.Version)
	delete(g.ended, c.Version)
	return &built{b.snapshot, b.form, b.manifests}, err
}

// readManifests reads the manifest list of a snapshot from earlier metadata.
func (g *generator) readManifests(ctx context.Context, s *built) error {
	if s == nil || s.form != nil {
		return nil
	}
	s.form = g.forms[int64(*s.snapshot.SchemaID)]
	list, err := g.readList(ctx, s.snapshot.ManifestList)
	for _, listed := range list {
		if m := listedManifest(listed); m.count() > 0 {
			s.manifests[listed.Content] = append(s.manifests[listed.Content], m)
		}
	}
	for _, manifests := range s.manifests {
		sortedByRange(manifests)
	}
	return err
}

func (g *generator) readEdits(ctx context.Context, version int64) error {
	if g.begun != nil {
		return nil
	}
	g.begun, g.ended = map[int64][]manifest.Entry{}, map[int64][]manifest.Entry{}
	return g.view(ctx, func(tx *meta.Tx, entry meta.Table) error {
		entries, err := tx.ManifestSince(entry, version)
		for _, r := range entries {
			if r.From >= version {
				g.begun[r.From] = append(g.begun[r.From], r)
			}
			if r.To != 0 {
				g.ended[r.To] = append(g.ended[r.To], r)
			}
		}
		return err
	})
}
