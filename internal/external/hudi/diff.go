package hudi

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/internal/manifest"
)

func (h *history) Diff(ctx context.Context, version int64) (*tablelog.Diff, error) {
	after, err := h.snapshot(version)
	if err != nil {
		return nil, err
	} else if version == 0 {
		v, err := h.Version(ctx, version)
		if err != nil {
			return nil, err
		}
		return &tablelog.Diff{After: v.Columns, Added: v.Files}, nil
	}
	before, err := h.snapshot(version - 1)
	if err != nil {
		return nil, err
	}
	diff := &tablelog.Diff{Before: before.Columns, After: after.Columns}
	groups, err := h.changedGroups(ctx, before, after)
	if err != nil {
		return nil, err
	}
	old, err := before.filesOf(ctx, groups)
	if err != nil {
		return nil, err
	}
	files, err := after.filesOf(ctx, groups)
	if err != nil {
		return nil, err
	}
	for i := range groups {
		diff.Removed, diff.Added = append(diff.Removed, without(old[i], files[i])...), append(diff.Added, without(files[i], old[i])...)
	}
	diff.Removed, diff.Added = sortFiles(diff.Removed), sortFiles(diff.Added)
	return diff, nil
}

// changedGroups returns the file groups whose rows may differ between a version and the next.
func (h *history) changedGroups(ctx context.Context, before, after *snapshot) ([]groupID, error) {
	c := h.commits[after.entry.begun]
	// A higher floor can bring in a write that was archived before it was seen.
	if c == nil || before.entry.floor != after.entry.floor || !slices.Equal(before.entry.unfinished, after.entry.unfinished) {
		return h.allGroups(), nil
	}
	keepsRows := c.isTableService() && !after.rewriteMayChangeValues()
	if keepsRows && c.operation != "compact" {
		return nil, nil
	}
	groups := slices.Clone(c.replaced)
	for i := range c.writes {
		groups = append(groups, c.writes[i].group)
	}
	slices.SortFunc(groups, groupID.compare)
	// Below table version 8, Hudi 0.x or 1.x may have run the compaction, and their merge rules differ.
	if groups = slices.Compact(groups); !keepsRows || !h.slicesByCompletion && len(h.ordering) > 0 {
		return groups, nil
	}
	// A compaction drops the ordering values of deletes. A record written while it ran, which a delete had beaten, may now win.
	var overtaken []groupID
	for _, id := range groups {
		if s, err := after.sliceOf(ctx, h.groups[id]); err != nil {
			return nil, err
		} else if len(s.blocks) > 0 && h.isOrdered() {
			overtaken = append(overtaken, id)
		}
	}
	return overtaken, nil
}

// rewriteMayChangeValues reports whether a table service may store other values than a query showed. It fills in every default, and Hudi's
// releases differ in how they promote a log record's float.
func (s *snapshot) rewriteMayChangeValues() bool {
	last := s.schemaCommit()
	for _, c := range s.commits {
		if last != nil && c.schema != last.schema && strings.Contains(c.schema.Value(), `"float"`) {
			return true
		}
	}
	return len(s.defaults) > 0
}

func without(files, others []manifest.File) []manifest.File {
	identity := func(f *manifest.File) string {
		if f.Bitmap == nil {
			return f.Object
		}
		return f.Object + "\x00" + f.Bitmap.Object
	}
	return slices.DeleteFunc(slices.Clone(files), func(f manifest.File) bool {
		return slices.ContainsFunc(others, func(other manifest.File) bool { return identity(&f) == identity(&other) })
	})
}

func sortFiles(files []manifest.File) []manifest.File {
	slices.SortFunc(files, func(a, b manifest.File) int { return cmp.Compare(a.Seq, b.Seq) })
	return files
}
