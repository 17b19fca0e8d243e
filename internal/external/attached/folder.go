package attached

import (
	"context"
	"slices"
	"sync"

	"lakefs-mount/internal/external/foreign"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
)

const selectionBytes = 1 << 10

// Folder is the files of a version, or of a range of commits. The caller must not change it.
type Folder struct {
	Columns foreign.Columns
	Shape   *view.Projection
	// Files are never none. Those of a version may be uncounted, so that listing them reads no data file.
	Files []*view.ServedFile

	source foreign.Folder
	naming sync.Once
	byName map[string]*view.ServedFile
}

// Bytes implements memo.Heavy.
func (f *Folder) Bytes() (total int) {
	for _, part := range f.Files {
		total += selectionBytes / 2 * (1 + len(part.Selections()))
	}
	return total
}

// Named returns the parts by their names.
func (f *Folder) Named() map[string]*view.ServedFile {
	f.naming.Do(func() {
		f.byName = make(map[string]*view.ServedFile, len(f.Files))
		for _, part := range f.Files {
			f.byName[part.Name()] = part
		}
	})
	return f.byName
}

// Counted returns some of the folder's parts as a query needs them.
func (f *Folder) Counted(ctx context.Context, parts []*view.ServedFile) ([]*view.ServedFile, error) {
	isUncounted := func(part *view.ServedFile) bool {
		return len(part.Selections()) == 1 && part.Selections()[0].Rows == manifest.Uncounted
	}
	if !slices.ContainsFunc(parts, isUncounted) {
		return parts, nil
	}
	files := make([]manifest.File, len(parts))
	for i, part := range parts {
		files[i] = part.Selections()[0].File
	}
	files, err := withRowCounts(ctx, f.source, files)
	return f.Shape.RelationOfFiles(files).Files, err
}

type folderKey struct {
	stamps      view.FolderKind
	after, upTo int64
}

// Folder returns a version, or with stamps, what the commits after one version did up to another. after is -1 from the start.
func (h *History) Folder(ctx context.Context, stamps view.FolderKind, after, upTo int64) (*Folder, error) {
	key := folderKey{stamps, after, upTo}
	if f, found := h.folders.Find(h.serial, key); found {
		return f, nil
	}
	if stamps == view.VersionFolder { // a range may take long, and must not hold those up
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
	if key.stamps != view.VersionFolder {
		err = h.fillRange(ctx, f, key)
	} else if f.Shape, err = h.ShapeOf(f.Columns, view.VersionFolder); err == nil {
		f.Files = f.Shape.RelationOfFiles(v.Files).Files
	}
	if err != nil {
		return nil, err
	}
	if len(f.Files) == 0 {
		f.Files = []*view.ServedFile{f.Shape.Empty()}
	}
	return f, nil
}

// CheckedFolder is Folder, but also fails if the source has lost one of the files, and that is not of the newest version.
func (h *History) CheckedFolder(ctx context.Context, stamps view.FolderKind, after, upTo int64) (f *Folder, err error) {
	if f, err = h.Folder(ctx, stamps, after, upTo); err != nil || stamps == view.VersionFolder && upTo == h.Head() {
		return f, err
	}
	rows := make([][]manifest.Selection, len(f.Files))
	for i, part := range f.Files {
		rows[i] = part.Selections()
	}
	return f, h.checkPresent(ctx, upTo, rows...)
}

// checkPresent takes the version that has rows which are no change.
func (h *History) checkPresent(ctx context.Context, version int64, parts ...[]manifest.Selection) error {
	var names []string
	var holders []int64
	for _, rows := range parts {
		for i := range rows {
			if checker, is := rows[i].File.Foreign.(foreign.Checkable); is {
				for _, name := range checker.RequiredFiles() {
					names, holders = append(names, name), append(holders, holderOf(&rows[i], version))
				}
			}
		}
	}
	return h.Source.StatAll(ctx, names, func(i int, _ foreign.Info, err error) error { return h.goneIfMissing(holders[i], err) })
}

func holderOf(rows *manifest.Selection, version int64) int64 {
	if rows.Leaves() {
		return rows.Version - 1
	} else if rows.Change != "" {
		return rows.Version
	}
	return version
}

// OldestComplete returns the first version from which the source has all versions and changes, up to the newest.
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
