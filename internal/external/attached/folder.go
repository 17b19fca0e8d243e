package attached

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"lakefs-mount/internal/external/tablefolder"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
)

const selectionBytes = 1 << 10

// Folder is the files of a version, or of a range of commits. The caller must not change it.
//
// A source's file is served as it is if no reader could tell it from the folder's other files. Otherwise its column chunks get a new
// footer, with only the counts and bounds that all writers agree on, and only chunks that lose rows or change type are encoded again.
type Folder struct {
	Columns    tablelog.Columns
	Projection *view.Projection
	// Files is never empty. A version's files may have no row counts yet, so that listing them reads no data file.
	Files []*view.ServedFile

	source tablefolder.Folder
	naming sync.Once
	byName map[string]*view.ServedFile
}

// Bytes implements base.Heavy.
func (f *Folder) Bytes() (total int) {
	for _, file := range f.Files {
		total += selectionBytes / 2 * (1 + len(file.Selections()))
	}
	return total
}

// Named returns the files by their names.
func (f *Folder) Named() map[string]*view.ServedFile {
	f.naming.Do(func() {
		f.byName = make(map[string]*view.ServedFile, len(f.Files))
		for _, file := range f.Files {
			f.byName[file.Name()] = file
		}
	})
	return f.byName
}

// Rows returns some of the folder's files for a query, which needs their row counts.
func (f *Folder) Rows(ctx context.Context, served []*view.ServedFile) (*read.Rows, error) {
	isUncounted := func(file *view.ServedFile) bool {
		return len(file.Selections()) == 1 && file.Selections()[0].Rows == manifest.Uncounted
	}
	if !slices.ContainsFunc(served, isUncounted) {
		return &read.Rows{Relation: view.Relation{Projection: f.Projection, Files: served}}, nil
	}
	files := make([]manifest.File, len(served))
	for i, file := range served {
		files[i] = file.Selections()[0].File
	}
	files, err := withRowCounts(ctx, f.source, files)
	return &read.Rows{Relation: f.Projection.RelationOfFiles(files)}, err
}

// Version returns the folder of a version.
func (h *History) Version(ctx context.Context, version int64) (*Folder, error) {
	return h.Folder(ctx, view.VersionFolder, -1, version)
}

type folderKey struct {
	kind        view.FolderKind
	after, upTo int64
	isDiff      bool
}

// Folder returns the version upTo or, for the other kinds of folder, the changes after one version up
// to another. after is -1 for a range from the start.
func (h *History) Folder(ctx context.Context, kind view.FolderKind, after, upTo int64) (*Folder, error) {
	key := folderKey{kind: kind, after: after, upTo: upTo}
	if f, found := h.folders.Find(h.serial, key); found {
		return f, nil
	}
	if kind == view.VersionFolder { // a range may take long to build, so it must not hold this lock
		h.building.Lock()
		defer h.building.Unlock()
	}
	return h.folders.Get(h.serial, key, func() (*Folder, error) { return h.build(ctx, key) })
}

func (h *History) build(ctx context.Context, key folderKey) (*Folder, error) {
	if err := h.Check(manifest.SpanOf(key.upTo)); err != nil {
		return nil, err
	}
	v, err := h.log.Version(ctx, key.upTo)
	if err != nil {
		return nil, h.goneIfMissing(key.upTo, err)
	}
	f := &Folder{Columns: v.Columns, source: h.Source}
	if key.kind != view.VersionFolder {
		err = h.fillRange(ctx, f, key)
	} else if f.Projection, err = h.Projection(f.Columns, view.VersionFolder); err == nil {
		f.Files = f.Projection.RelationOfFiles(v.Files).Files
	}
	if err != nil {
		return nil, err
	}
	if len(f.Files) == 0 {
		f.Files = []*view.ServedFile{f.Projection.Empty()}
	}
	return f, nil
}

// Diff returns the folder of the net changes between two versions. It fails if the source has lost a file of either.
func (h *History) Diff(ctx context.Context, versions view.DiffRange) (*Folder, error) {
	to, err := h.CheckedFolder(ctx, view.VersionFolder, -1, versions.To)
	if err != nil {
		return nil, err
	}
	from := &Folder{Projection: to.Projection}
	if versions.From >= 0 {
		if from, err = h.CheckedFolder(ctx, view.VersionFolder, -1, versions.From); err != nil {
			return nil, err
		}
	}
	return h.folders.Get(h.serial, folderKey{view.ChangesFolder, versions.From, versions.To, true}, func() (*Folder, error) {
		old, oldErr := from.Rows(ctx, from.Files)
		current, currentErr := to.Rows(ctx, to.Files)
		micros, err := h.Time(ctx, versions.To)
		if err := cmp.Or(oldErr, currentErr, err); err != nil {
			return nil, err
		}
		c, err := view.Compare(ctx, old.Relation, current.Relation, view.Aligner{ByID: true, ByName: true}, view.MatchOptions{NewSorter: h.NewSorter})
		if err != nil {
			return nil, err
		}
		served, err := c.Serve(versions, micros)
		return &Folder{Columns: to.Columns, Projection: served.Projection, Files: served.Files, source: h.Source}, err
	})
}

// CheckedFolder is Folder, but also fails if the source has lost one of the files. It does not check the newest version.
func (h *History) CheckedFolder(ctx context.Context, kind view.FolderKind, after, upTo int64) (f *Folder, err error) {
	if f, err = h.Folder(ctx, kind, after, upTo); err != nil || kind == view.VersionFolder && upTo == h.Head() {
		return f, err
	}
	rows := make([][]manifest.Selection, len(f.Files))
	for i, file := range f.Files {
		rows[i] = file.Selections()
	}
	return f, h.checkPresent(ctx, upTo, rows...)
}

// checkPresent fails if the source has lost a file that some rows need. Rows that are not a change belong to version.
func (h *History) checkPresent(ctx context.Context, version int64, files ...[]manifest.Selection) error {
	var names []string
	var holders []int64
	for _, rows := range files {
		for i := range rows {
			if checker, is := rows[i].File.Foreign.(tablelog.Checkable); is {
				for _, name := range checker.RequiredFiles() {
					names, holders = append(names, name), append(holders, holderOf(&rows[i], version))
				}
			}
		}
	}
	return h.Source.StatAll(ctx, names, func(i int, _ tablefolder.Info, err error) error { return h.goneIfMissing(holders[i], err) })
}

func holderOf(rows *manifest.Selection, version int64) int64 {
	if rows.IsRemoval() {
		return rows.Version - 1
	} else if rows.Change != "" {
		return rows.Version
	}
	return version
}

// OldestComplete returns the first version from which the source has every version and every change, up to the newest.
func (h *History) OldestComplete(ctx context.Context) (first int64, err error) {
	first = h.Versions()[len(h.Versions())-1].First
	for version := first + 1; version <= h.Head(); version++ {
		c, err := h.Changes(ctx, version)
		if err == nil {
			err = h.checkPresent(ctx, version, c.Rows)
		}
		if isGone(err) {
			first = version
		} else if err != nil {
			return 0, err
		}
	}
	for ; ; first++ {
		if _, err := h.CheckedFolder(ctx, view.VersionFolder, -1, first); !isGone(err) || first == h.Head() {
			return first, err
		}
	}
}

// listed remembers the files that were listed in folders such as latest/, so that they can be opened after later commits. A served file's
// name alone does not lead to the source's file, so only the process that listed a name can open it then.
type listed struct {
	mutex  sync.Mutex
	files  map[[2]string]listedFile // by folder and name
	pruned time.Time
}

type listedFile struct {
	folder  *Folder // the folder without its files
	file    *view.ServedFile
	expires time.Time
}

// KeepListed lets FindListed find the files of the folder at a path, for a term.
func (t *Table) KeepListed(path string, f *Folder, term time.Duration) {
	l, now := &t.listed, time.Now()
	named, bare := f.Named(), &Folder{Columns: f.Columns, Projection: f.Projection, source: f.source}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.files == nil {
		l.files = map[[2]string]listedFile{}
	}
	if now.Sub(l.pruned) > time.Minute {
		maps.DeleteFunc(l.files, func(_ [2]string, p listedFile) bool { return now.After(p.expires) })
		l.pruned = now
	}
	for name, file := range named {
		l.files[[2]string{path, name}] = listedFile{bare, file, now.Add(term)}
	}
}

// FindListed returns a listed file and its folder, or nils.
func (t *Table) FindListed(path, name string) (*Folder, *view.ServedFile) {
	t.listed.mutex.Lock()
	defer t.listed.mutex.Unlock()
	found := t.listed.files[[2]string{path, name}]
	return found.folder, found.file
}
