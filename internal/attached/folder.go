package attached

import (
	"context"
	"slices"
	"sync"

	"lakefs-mount/internal/foreign"
	"lakefs-mount/internal/spans"
	"lakefs-mount/internal/view"
)

const selectionBytes = 1 << 10

// Folder is the files of a version, or of a range of commits. The caller must not change it.
type Folder struct {
	Columns foreign.Columns
	Shape   *view.Shape
	// Parts are never none. Those of a version may be uncounted, so that listing them reads no data file.
	Parts []*view.Part

	naming sync.Once
	byName map[string]*view.Part
}

// Bytes implements memo.Heavy.
func (f *Folder) Bytes() (total int) {
	for _, part := range f.Parts {
		total += selectionBytes / 2 * (1 + len(part.Selections()))
	}
	return total
}

// Named returns the parts by their names.
func (f *Folder) Named() map[string]*view.Part {
	f.naming.Do(func() {
		f.byName = make(map[string]*view.Part, len(f.Parts))
		for _, part := range f.Parts {
			f.byName[part.Name()] = part
		}
	})
	return f.byName
}

// Counted returns some of the folder's parts as a query needs them.
func (f *Folder) Counted(ctx context.Context, parts []*view.Part) ([]*view.Part, error) {
	isUncounted := func(part *view.Part) bool {
		return len(part.Selections()) == 1 && part.Selections()[0].Rows == view.Uncounted
	}
	if !slices.ContainsFunc(parts, isUncounted) {
		return parts, nil
	}
	files := make([]view.File, len(parts))
	for i, part := range parts {
		files[i] = part.Selections()[0].File
	}
	files, err := counted(ctx, files)
	return f.Shape.Whole(files).Parts, err
}

type folderKey struct {
	stamps      view.Stamps
	after, upTo int64
}

// Folder returns a version, or with stamps, what the commits after one version did up to another. after is -1 from the start.
func (h *History) Folder(ctx context.Context, stamps view.Stamps, after, upTo int64) (*Folder, error) {
	key := folderKey{stamps, after, upTo}
	if f, found := h.folders.Find(h.serial, key); found {
		return f, nil
	}
	if stamps == view.NoStamps { // a range may take long, and must not hold those up
		h.building.Lock()
		defer h.building.Unlock()
	}
	return h.folders.Get(h.serial, key, func() (*Folder, error) { return h.build(ctx, key) })
}

func (h *History) build(ctx context.Context, key folderKey) (*Folder, error) {
	if err := h.Check(spans.Of(key.upTo)); err != nil {
		return nil, err
	}
	v, err := h.log.Version(ctx, key.upTo)
	if err != nil {
		return nil, h.goneIfMissing(key.upTo, err)
	}
	f := &Folder{Columns: v.Columns}
	if key.stamps != view.NoStamps {
		err = h.fillRange(ctx, f, key)
	} else if f.Shape, err = h.ShapeOf(f.Columns, view.NoStamps); err == nil {
		f.Parts = f.Shape.Whole(v.Files).Parts
		for i := 0; i < len(v.Files) && key.upTo < h.Head() && err == nil; i++ {
			err = h.checkPresent(ctx, &v.Files[i], key.upTo)
		}
	}
	if err != nil {
		return nil, err
	}
	if len(f.Parts) == 0 {
		f.Parts = []*view.Part{f.Shape.Empty()}
	}
	return f, nil
}

func (h *History) checkPresent(ctx context.Context, f *view.File, version int64) error {
	if checker, is := f.Foreign.(foreign.Checker); is {
		return h.goneIfMissing(version, checker.Check(ctx))
	}
	return nil
}

// fillRange adds the parts of a folder that has the columns of its last version.
func (h *History) fillRange(ctx context.Context, f *Folder, key folderKey) (err error) {
	rows, hasOneSchema, err := h.changesIn(ctx, key)
	if err != nil {
		return err
	}
	if f.Columns.Schema.Fields = slices.Clone(f.Columns.Schema.Fields); !hasOneSchema {
		f.Columns.Schema.Fields = Relaxed(f.Columns.Schema.Fields)
	}
	for i := range f.Columns.Schema.Fields {
		field := &f.Columns.Schema.Fields[i]
		field.Masked = field.Type.Kind.IsInteger() && !field.Required // a row that has left may have a null
	}
	if f.Shape, err = h.ShapeOf(f.Columns, key.stamps); err != nil {
		return err
	}
	if key.stamps == view.CommitStamps {
		if rows, err = h.surviving(ctx, f.Columns, rows); err != nil {
			return err
		}
	}
	for _, block := range view.Blocks(key.after+1, key.upTo) {
		end := 0
		for end < len(rows) && rows[end].Version <= block.Last() {
			end++
		}
		f.Parts, rows = append(f.Parts, f.Shape.ChangeParts(block, rows[:end])...), rows[end:]
	}
	return nil
}

func (h *History) changesIn(ctx context.Context, key folderKey) (rows []view.Selection, hasOneSchema bool, err error) {
	if err := h.Check(spans.Span{First: max(key.after, 0), Last: key.upTo}); err != nil {
		return nil, false, err
	}
	hasOneSchema = true
	for version := key.after + 1; version <= key.upTo; version++ {
		c, err := h.Changes(ctx, version)
		if err != nil {
			return nil, false, err
		}
		micros, err := h.Time(ctx, version)
		if err != nil {
			return nil, false, err
		}
		changes := c.Rows
		if version > 0 && c.Before.Naming != c.After.Naming && !isSame(c.Before, c.After) {
			hasOneSchema = false
			// After an overwrite with other types, the earlier rows are of no account, and could not be compared.
			if total, err := h.Count(ctx, version); key.stamps == view.CommitStamps && err == nil && total == c.Count(view.Insert) {
				rows, changes = nil, slices.DeleteFunc(slices.Clone(changes), func(s view.Selection) bool { return s.Leaves() })
			}
		}
		for _, change := range changes {
			holder := version
			if change.Leaves() {
				holder--
			}
			if err := h.checkPresent(ctx, &change.File, holder); err != nil {
				return nil, false, err
			}
			change.Time = micros
			rows = append(rows, change)
		}
	}
	return rows, hasOneSchema, nil
}

// surviving returns the rows that came in some changes, and did not leave again.
func (h *History) surviving(ctx context.Context, columns foreign.Columns, rows []view.Selection) ([]view.Selection, error) {
	leaves := func(s view.Selection) bool { return s.Leaves() }
	for len(rows) > 0 && leaves(rows[0]) { // nothing has come yet
		rows = rows[1:]
	}
	if !slices.ContainsFunc(rows, leaves) {
		return rows, nil
	}
	shape, err := h.ShapeOf(columns, view.NoStamps)
	if err == nil {
		rows, err = h.settle(ctx, shape, rows, nil)
	}
	return slices.DeleteFunc(rows, leaves), err
}

// Oldest returns the first version from which the source has all versions and changes, up to the newest.
func (h *History) Oldest(ctx context.Context) (first int64, err error) {
	first = h.Versions()[len(h.Versions())-1].First
	for version := first + 1; version <= h.Head(); version++ {
		if _, _, err := h.changesIn(ctx, folderKey{view.ChangeStamps, version - 1, version}); isGone(err) {
			first = version
		} else if err != nil {
			return 0, err
		}
	}
	for ; ; first++ {
		if _, err := h.Folder(ctx, view.NoStamps, -1, first); !isGone(err) || first == h.Head() {
			return first, err
		}
	}
}
