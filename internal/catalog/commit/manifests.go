package commit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync/atomic"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/external/iceberg/spec"
)

// maxEntries limits the entries of the manifests that one commit adds, and of those that it drops.
const maxEntries = 1 << 20

// parallelReads is how many manifests or delete files are read at once. Each is held in memory whole.
const parallelReads = 4

// A file is what a commit needs of a manifest's entry.
type file struct {
	path, referenced string
	content          spec.Content
	isLive           bool
	isReadable       bool // Parquet, and not encrypted
	isPartitioned    bool
	sequence         int64
	equalityIDs      []int32
}

// A fileDiff is how a snapshot's files differ from those of the table's current snapshot. It comes from the manifests that only one
// of them has, so its cost follows the commit, and the engine's summary and statuses need no trust.
type fileDiff struct {
	added, removed []file
	named          []string // the URLs of the snapshot's manifest list, of its new manifests, and of all their files
}

// diffFiles compares a snapshot with the current one. Either may be nil, and then has no files.
func (c *change) diffFiles(ctx context.Context, next *spec.Snapshot) (d fileDiff, err error) {
	var before, after []spec.ManifestFile
	if current := c.shown.Metadata.CurrentSnapshot(); current != nil {
		before, err = readList(ctx, c.readGenerated, current.ManifestList)
	}
	if next != nil && err == nil {
		after, err = readList(ctx, c.location.read, next.ManifestList)
		d.named = append(d.named, next.ManifestList)
	}
	if err != nil {
		return d, err
	}
	newManifests, oldManifests, err := difference(after, before, func(m spec.ManifestFile) string { return m.Path })
	if err != nil {
		return d, err
	}
	oldFiles, err := c.readManifests(ctx, c.readGenerated, oldManifests)
	if err != nil {
		return d, err
	}
	newFiles, err := c.readManifests(ctx, c.location.read, newManifests)
	if err != nil {
		return d, err
	}
	d.named = append(d.named, urlsOf(newManifests, newFiles)...)
	isDeleted := func(f file) bool { return !f.isLive }
	d.added, d.removed, err = difference(slices.DeleteFunc(newFiles, isDeleted), slices.DeleteFunc(oldFiles, isDeleted), func(f file) string { return f.path })
	return d, err
}

// difference returns the items that only one of two lists has, in their order. The first list may have no path twice.
func difference[T any](after, before []T, pathOf func(T) string) (added, removed []T, err error) {
	inAfter, inBefore := make(map[string]bool, len(after)), make(map[string]bool, len(before))
	for _, item := range before {
		inBefore[canonical(pathOf(item))] = true
	}
	for _, item := range after {
		path := canonical(pathOf(item))
		if inAfter[path] {
			return nil, nil, fmt.Errorf("the snapshot has %.300q twice; add each file once", pathOf(item))
		}
		if inAfter[path] = true; !inBefore[path] {
			added = append(added, item)
		}
	}
	return added, slices.DeleteFunc(before, func(item T) bool { return inAfter[canonical(pathOf(item))] }), nil
}

func urlsOf(manifests []spec.ManifestFile, files []file) (urls []string) {
	for _, m := range manifests {
		urls = append(urls, m.Path)
	}
	for _, f := range files {
		urls = append(urls, f.path)
	}
	return urls
}

// A reader passes the manifest or manifest list at a URL to parse, if a commit may name it.
type reader func(ctx context.Context, url string, parse func([]byte) error) error

// readGenerated is the reader of the files that the table's metadata names.
func (c *change) readGenerated(ctx context.Context, url string, parse func([]byte) error) error {
	data, err := c.location.store.ReadFile(ctx, c.location.inStore(url), spec.MaxManifestBytes)
	if err != nil {
		return staleIfMissing(err)
	}
	return parse(data)
}

func staleIfMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return stale("a purge or a vacuum has removed files of the table's metadata")
	}
	return err
}

// read is the reader of an engine's files.
func (l *location) read(ctx context.Context, url string, parse func([]byte) error) error {
	name, err := l.name(url)
	if err != nil {
		return err
	}
	data, err := l.store.ReadFile(ctx, name, spec.MaxManifestBytes)
	if err == nil {
		err = parse(data)
	}
	return faultOf(url, err)
}

func readList(ctx context.Context, read reader, url string) (list []spec.ManifestFile, err error) {
	err = read(ctx, url, func(data []byte) (err error) {
		list, err = spec.ReadManifestList(data)
		return err
	})
	return list, err
}

func (c *change) readManifests(ctx context.Context, read reader, manifests []spec.ManifestFile) ([]file, error) {
	files := make([][]file, len(manifests))
	var entries atomic.Int64
	err := base.Parallel(ctx, len(manifests), parallelReads, func(ctx context.Context, i int) error {
		m := &manifests[i]
		return read(ctx, m.Path, func(data []byte) error {
			return spec.ScanManifest(data, m, func(e *spec.Entry) error {
				if entries.Add(1) > maxEntries {
					return fmt.Errorf("the commit's manifests have more than %d files, which is the limit; split it", maxEntries)
				}
				f := &e.File
				files[i] = append(files[i], file{
					path: f.Path, referenced: f.ReferencedDataFile, content: f.Content, isLive: e.Status != spec.Deleted, sequence: e.SequenceNumber,
					isReadable: f.Format == spec.Parquet && !f.IsEncrypted, isPartitioned: len(f.Partition) > 0, equalityIDs: f.EqualityIDs,
				})
				return nil
			})
		})
	})
	return slices.Concat(files...), err
}

// namedByEarlier returns the URLs that the snapshots before a request's last one name, as far as they can be read.
// A file that one snapshot adds and the next one removes is in no other list.
func (c *change) namedByEarlier(ctx context.Context) (urls []string) {
	seen := map[string]bool{}
	for _, url := range c.leftovers {
		seen[url] = true
	}
	for _, s := range c.draft.snapshots[:max(0, len(c.draft.snapshots)-1)] {
		manifests, _ := readList(ctx, c.location.read, s.ManifestList)
		manifests = slices.DeleteFunc(manifests, func(m spec.ManifestFile) bool {
			isDone := seen[m.Path] || !c.location.contains(m.Path)
			seen[m.Path] = true
			return isDone
		})
		files, _ := c.readManifests(ctx, c.location.read, manifests)
		urls = append(append(urls, s.ManifestList), urlsOf(manifests, files)...)
	}
	return urls
}
