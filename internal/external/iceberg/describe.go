package iceberg

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/internal/manifest"
)

// state is the table at one version.
type state struct {
	*definition
	*snapshot
}

func (h *history) stateAt(ctx context.Context, version int64) (s state, err error) {
	if !h.versions.Covers(manifest.SpanOf(version)) {
		return s, &tablelog.GoneError{Version: version, Reason: "its snapshot has expired"}
	}
	if s.definition, err = h.definitionAt(version); err == nil {
		s.snapshot, err = h.snapshotAt(ctx, version)
	}
	return s, err
}

func (h *history) Version(ctx context.Context, version int64) (*tablelog.Version, error) {
	s, err := h.stateAt(ctx, version)
	if err != nil {
		return nil, err
	}
	v := &tablelog.Version{Columns: s.Columns}
	if v.Files, err = s.describe(s.data); err != nil {
		return nil, err
	}
	v.Schema.Fields = slices.Clone(v.Schema.Fields)
	for i := range v.Schema.Fields {
		f := &v.Schema.Fields[i]
		f.Masked = f.Type.Kind.IsInteger() && !f.Required && s.mayHaveNulls(f.ID)
	}
	return v, nil
}

func (s state) mayHaveNulls(column int32) bool {
	return slices.ContainsFunc(s.data, func(m *manifestFiles) bool {
		return slices.ContainsFunc(m.files, func(f *file) bool {
			if value, isGiven := f.identity(column); isGiven {
				return value == nil
			}
			nulls, _, _ := f.metrics.column(column)
			return nulls != 0
		})
	})
}

// describe returns the data files of some of the state's manifests, in order.
func (s state) describe(manifests []*manifestFiles) (files []manifest.File, err error) {
	deletes, err := s.indexDeletes()
	if err != nil {
		return nil, err
	}
	isListed := map[string]bool{}
	for _, m := range manifests {
		for _, f := range m.files {
			if isListed[f.path] {
				return nil, s.folder.Fault(s.name, fmt.Errorf("a snapshot has the file %s twice, so Iceberg leaves its rows undefined", f.path))
			}
			isListed[f.path] = true
			files = append(files, (&tableFile{f, s.definition, deletes.applyingTo(f)}).describe())
		}
	}
	slices.SortFunc(files, func(a, b manifest.File) int {
		return cmp.Or(cmp.Compare(a.Seq, b.Seq), strings.Compare(a.Object, b.Object))
	})
	return files, nil
}

// describe takes a file's Seq and Time from the instant index, which outlasts its snapshot. A file that is older counts as v0's.
func (f *tableFile) describe() manifest.File {
	added := f.definition.firstOf[f.snapshotID]
	described := manifest.File{
		Blob: manifest.Blob{Object: f.path, Size: f.size, Foreign: f}, Seq: int64(added) + 1, Time: f.definition.entries[added].time, Rows: f.rows,
	}
	if len(f.deletes) == 0 {
		return described
	}
	described.Bitmap, described.Rows = f.deletionVector(), manifest.Uncounted
	if only := f.deletes[0]; len(f.deletes) == 1 && only.vectorSize > 0 && only.rows <= f.rows {
		described.Rows = f.rows - only.rows
	}
	return described
}

func (h *history) Diff(ctx context.Context, version int64) (_ *tablelog.Diff, err error) {
	before := state{snapshot: new(snapshot)}
	diff := new(tablelog.Diff)
	if version > 0 {
		if before, err = h.stateAt(ctx, version-1); err != nil {
			return nil, err
		}
		diff.Before = before.Columns
	}
	after, err := h.stateAt(ctx, version)
	if err != nil {
		return nil, err
	}
	diff.After = after.Columns
	if version > 0 {
		previous, s := h.entries[version-1].snapshot, h.snapshots[h.entries[version].snapshot]
		isChild := s != nil && s.ParentID != nil && *s.ParentID == previous
		if diff.IsAltered = isChild; previous == h.entries[version].snapshot || isChild && s.Operation() == spec.Replace {
			return diff, nil
		}
	}
	// Other delete files may change any data file.
	old, current := before.data, after.data
	if len(unshared(before.deletes, after.deletes))+len(unshared(after.deletes, before.deletes)) == 0 {
		old, current = unshared(old, current), unshared(current, old)
	}
	var removed []manifest.File
	if len(old) > 0 {
		removed, err = before.describe(old)
	}
	if err != nil {
		return nil, err
	}
	added, err := after.describe(current)
	diff.Removed, diff.Added = without(removed, added, rowsOf), without(added, removed, rowsOf)
	return diff, err
}

func unshared(manifests, others []*manifestFiles) []*manifestFiles {
	return without(manifests, others, func(m *manifestFiles) manifestKey { return m.manifestKey })
}

// rowsOf returns what identifies a file's live rows.
func rowsOf(f manifest.File) [2]string {
	if f.Bitmap == nil {
		return [2]string{f.Object}
	}
	return [2]string{f.Object, f.Bitmap.Object}
}

// without returns the items whose keys no other item has.
func without[T any, K comparable](items, others []T, keyOf func(T) K) []T {
	isOther := make(map[K]bool, len(others))
	for _, other := range others {
		isOther[keyOf(other)] = true
	}
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return isOther[keyOf(item)] })
}
