package mirror

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sort"

	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/manifest"
)

// manifestEntries is the most entries of a manifest, which bounds what a change to one file rewrites. It is a variable for tests.
var manifestEntries = 512

// smallManifests is how many manifests with room for more entries a snapshot may have before some are merged.
const smallManifests = 8

// entry is a manifest entry, and a range that has the Seq of its stored file.
type entry struct {
	spec.Entry
	seqs manifest.Span
}

// manifestFile is one manifest of a snapshot that is being made. Its name has the range of its entries, so a file's entries are found
// without reading the other manifests.
type manifestFile struct {
	listed  spec.ManifestFile // it has no Path while the manifest is yet to be written
	seqs    manifest.Span
	entries []entry // nil unless they are in memory
}

// noSeqs is the range of the manifests that only their own snapshot has: those of deleted entries, and of echoes.
var noSeqs = manifest.SpanOf(0)

func listedManifest(listed spec.ManifestFile) *manifestFile {
	return &manifestFile{listed: listed, seqs: manifest.Span{First: numberOf(listed.Path, 3), Last: numberOf(listed.Path, 4)}}
}

func (m *manifestFile) isWritten() bool { return m.listed.Path != "" }

func (m *manifestFile) count() int {
	if m.isWritten() {
		return int(m.listed.AddedFiles + m.listed.ExistingFiles)
	}
	return len(m.entries)
}

func (m *manifestFile) add(entries ...entry) {
	for _, e := range entries {
		if len(m.entries) == 0 {
			m.seqs = e.seqs
		}
		m.entries, m.seqs = append(m.entries, e), manifest.Span{First: min(m.seqs.First, e.seqs.First), Last: max(m.seqs.Last, e.seqs.Last)}
	}
}

// load reads the entries of a manifest, unless they are in memory.
func (b *builder) load(ctx context.Context, m *manifestFile) error {
	if m.entries != nil || !m.isWritten() {
		return nil
	} else if err := b.writes.Wait(); err != nil {
		return err
	}
	entries, err := b.readManifest(ctx, &m.listed)
	for _, e := range entries {
		seqs := m.seqs
		if e.File.Content != spec.Data && seqs != noSeqs {
			seqs = manifest.SpanOf(seqOfDeletes(e.File.Path))
		}
		m.entries = append(m.entries, entry{e, seqs})
	}
	return err
}

// edit prepares a manifest to be replaced with one that has other entries.
func (b *builder) edit(ctx context.Context, m *manifestFile) error {
	err := b.load(ctx, m)
	m.listed.Path = ""
	return err
}

// insert adds an entry to some manifests, which are ordered by their ranges. It keeps those apart where it can.
func (b *builder) insert(ctx context.Context, manifests *[]*manifestFile, e entry) error {
	i := sort.Search(len(*manifests), func(i int) bool { return (*manifests)[i].seqs.First > e.seqs.First })
	if i > 0 {
		switch m := (*manifests)[i-1]; {
		case e.seqs.Last <= m.seqs.Last, !m.isWritten() && m.count() < manifestEntries:
			err := b.edit(ctx, m)
			m.add(e)
			return err
		case !m.isWritten() && m.count() == manifestEntries: // so that the entries of a large table are not all in memory
			if err := b.write(ctx, m, b.form); err != nil {
				return err
			}
		}
	}
	m := new(manifestFile)
	m.add(e)
	*manifests = slices.Insert(*manifests, i, m)
	return nil
}

// merge joins neighbours once many manifests are small. A manifest joins one that is at least half its size, so that an entry is
// rewritten only a few times.
func (b *builder) merge(ctx context.Context, manifests []*manifestFile) (merged []*manifestFile, _ error) {
	small := 0
	for _, m := range manifests {
		if 2*m.count() < manifestEntries {
			small++
		}
	}
	for _, m := range manifests {
		if m.count() == 0 {
			continue
		}
		for ; len(merged) > 0; merged = merged[:len(merged)-1] {
			before := merged[len(merged)-1]
			isFree := !before.isWritten() && !m.isWritten()
			if before.count()+m.count() > manifestEntries || !isFree && (small <= smallManifests || before.count() > 2*m.count()) {
				break
			} else if err := cmp.Or(b.edit(ctx, before), b.load(ctx, m)); err != nil {
				return nil, err
			}
			before.add(m.entries...)
			m = before
		}
		merged = append(merged, m)
	}
	return merged, nil
}

// writeAll writes those of some manifests that have changed, and splits any that has grown too large.
func (b *builder) writeAll(ctx context.Context, manifests []*manifestFile, in *form) (written []*manifestFile, _ error) {
	for _, m := range manifests {
		if m.isWritten() {
			written = append(written, m.trimmed())
			continue
		}
		slices.SortStableFunc(m.entries, func(a, b entry) int { return cmp.Compare(a.seqs.First, b.seqs.First) })
		parts := len(m.entries)/(manifestEntries+1) + 1
		for entries := range slices.Chunk(m.entries, min(len(m.entries)/parts+1, manifestEntries)) {
			part := new(manifestFile)
			part.add(entries...)
			if err := b.write(ctx, part, in); err != nil {
				return nil, err
			}
			written = append(written, part)
		}
	}
	return written, nil
}

// write starts to store a manifest that has entries.
func (b *builder) write(ctx context.Context, m *manifestFile, in *form) error {
	name := b.newName(b.commit.Version, fmt.Sprintf(".%d.%d%s", m.seqs.First, m.seqs.Last, manifestSuffix))
	contents := spec.Manifest{
		Path: b.url(name), Schema: &in.schema, Spec: &in.spec, Content: m.entries[0].File.Content,
		SnapshotID: b.snapshot.ID, SequenceNumber: b.snapshot.SequenceNumber, Entries: make([]spec.Entry, len(m.entries)),
	}
	for i, e := range m.entries {
		if contents.Entries[i] = e.Entry; e.Status == spec.Added && e.SnapshotID != b.snapshot.ID {
			contents.Entries[i].Status = spec.Existing
		}
	}
	data, listed, err := spec.WriteManifest(&contents)
	if err == nil {
		m.listed = listed
		m.trimmed()
		b.writes.Go(func() error { return b.putBytes(ctx, name, data) })
	}
	return err
}

// trimmed frees the entries of a written manifest, unless they are few. The next snapshots are likely to merge those.
func (m *manifestFile) trimmed() *manifestFile {
	const few = 32
	if len(m.entries) > few {
		m.entries = nil
	}
	return m
}
