package merge

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"

	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/schema"
)

// align shows two versions of a table in the columns of the newer one.
func align(older, newer *version, store storage.Store) *view.Alignment {
	return view.Aligner{ByID: true, ByName: true}.Align(
		read.ViewOf(older.entry.ID, older.definition, store), read.ViewOf(newer.entry.ID, newer.definition, store))
}

// compare matches the rows of two aligned versions. If narrow is set, only the key and the columns that it returns count.
func (m *merger) compare(ctx context.Context, older, newer *version, narrow func([]schema.Field) []schema.Field) (*view.Diff, error) {
	l := m.joint.Lake
	a := align(older, newer, l.Store)
	if narrow != nil {
		a.Old, a.New = narrowed(a.Old, narrow), narrowed(a.New, narrow)
	}
	d, err := a.Diff(manifest.Files(older.files), manifest.Files(newer.files))
	if err == nil {
		err = d.FindUnshared(ctx)
	}
	if err != nil {
		return nil, err
	}
	scratch := os.TempDir()
	if !m.joint.Options.DryRun {
		scratch = l.ScratchDir()
	}
	return d, d.Match(ctx, view.MatchOptions{Key: a.New.Key, NewSorter: func() *spill.Sorter { return &spill.Sorter{Dir: scratch, Sizes: l.SortSizes} }})
}

func narrowed(t view.Table, narrow func([]schema.Field) []schema.Field) view.Table {
	var key []schema.Field
	var positions []int
	others := slices.Clone(t.Schema.Fields)
	for i, column := range t.Key {
		key, positions = append(key, others[column]), append(positions, i)
	}
	others = slices.DeleteFunc(others, func(f schema.Field) bool {
		return slices.ContainsFunc(key, func(k schema.Field) bool { return k.Name == f.Name })
	})
	t.Schema.Fields, t.Key, t.PartitionBy = slices.Concat(key, narrow(others)), positions, nil
	return t
}

// differ reports whether two versions have different columns, options or rows, however their files are arranged.
func (m *merger) differ(ctx context.Context, older, newer *version) (bool, error) {
	if isSame, err := newer.onlyMaintainedSince(ctx, older); isSame || err != nil {
		return false, err
	}
	if err := cmp.Or(older.load(ctx), newer.load(ctx)); err != nil {
		return false, err
	}
	if older.commit.Rows != newer.commit.Rows || len(align(older, newer, nil).Changes) > 0 ||
		!maps.Equal(lake.OptionsOf(older.definition), lake.OptionsOf(newer.definition)) {
		return true, nil
	}
	d, err := m.compare(ctx, older, newer, nil)
	return err == nil && d.New.Own.Count() > d.New.Matched.Count(), err
}

// changesField reports whether a row has another value in a field than it had in an older version. A new row has no earlier value.
// Without a key, a row is known to be the same only if all its other values are.
func (m *merger) changesField(ctx context.Context, older, newer *version, path evolve.Path) (bool, error) {
	if len(newer.definition.Key) > 0 {
		d, err := m.compare(ctx, older, newer, func(fields []schema.Field) []schema.Field { return filtered(fields, path, true) })
		return err == nil && len(d.New.Updated) > 0, err
	} else if len(filtered(newer.definition.Schema.Fields, path, false)) == 0 {
		return m.differ(ctx, older, newer)
	}
	with, err := m.compare(ctx, older, newer, nil)
	if err != nil {
		return false, err
	}
	without, err := m.compare(ctx, older, newer, func(fields []schema.Field) []schema.Field { return filtered(fields, path, false) })
	return err == nil && with.Old.Unpaired().Count() > without.Old.Unpaired().Count(), err
}

// filtered returns fields with only the one at a path, or with all but that one. A map keeps its key.
func filtered(fields []schema.Field, path evolve.Path, only bool) (kept []schema.Field) {
	for _, f := range fields {
		if isOnPath := f.Name == path[0]; isOnPath && len(path) > 1 {
			whole := f.Type.Fields
			if f.Type.Fields = filtered(whole, path[1:], only); f.Type.Kind == schema.Map && only {
				f.Type.Fields = slices.Concat(whole[:1], f.Type.Fields)
			}
			if len(f.Type.Fields) == len(whole) || len(f.Type.Fields) > 0 && f.Type.Kind == schema.Struct {
				kept = append(kept, f)
			}
		} else if isOnPath == only {
			kept = append(kept, f)
		}
	}
	return kept
}
