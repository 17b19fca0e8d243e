package merge

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"

	"lakefs-mount/internal/branch/merge/keyless"
	"lakefs-mount/internal/branch/merge/threeway"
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

// newDiff aligns two versions. If narrow is set, only the key and the columns that it returns count.
func (m *merger) newDiff(older, newer *version, narrow func([]schema.Field) []schema.Field) (*view.Diff, error) {
	a := align(older, newer, m.joint.Lake.Store)
	if narrow != nil {
		a.Old, a.New = narrowed(a.Old, narrow), narrowed(a.New, narrow)
	}
	return a.Diff(manifest.Files(older.files), manifest.Files(newer.files))
}

// compare is newDiff, and matches the rows.
func (m *merger) compare(ctx context.Context, older, newer *version, narrow func([]schema.Field) []schema.Field) (*view.Diff, error) {
	l := m.joint.Lake
	d, err := m.newDiff(older, newer, narrow)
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
	return d, d.Match(ctx, view.MatchOptions{Key: d.New.Projection.Key(), NewSorter: func() *spill.Sorter { return &spill.Sorter{Dir: scratch, Sizes: l.SortSizes} }})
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
	if isSame, err := newer.isSameAs(ctx, older); isSame || err != nil {
		return false, err
	}
	if err := cmp.Or(older.load(ctx), newer.load(ctx)); err != nil {
		return false, err
	}
	if older.commit.Rows != newer.commit.Rows || len(align(older, newer, nil).Changes) > 0 ||
		!maps.Equal(lake.OptionsOf(older.definition), lake.OptionsOf(newer.definition)) || !older.definition.SameAnnotations(newer.definition) {
		return true, nil
	}
	d, err := m.compare(ctx, older, newer, nil)
	return err == nil && d.New.Own.Count() > d.New.Matched.Count(), err
}

// changesField reports whether a side has updated a field in any row of the base. A new row has no earlier value.
func (t *tableMerge) changesField(ctx context.Context, s side, path evolve.Path) (bool, error) {
	base, newer := t.on[baseSide], t.on[s]
	narrow := func(fields []schema.Field) []schema.Field { return only(fields, path) }
	if len(newer.definition.Key) > 0 {
		d, err := t.compare(ctx, base, newer, narrow)
		return err == nil && len(d.New.Updated) > 0, err
	}
	d, err := t.newDiff(base, newer, narrow)
	if err != nil {
		return false, err
	}
	return keyless.ChangesValues(ctx, t.txn, threeway.Side{Files: base.files, Projection: d.Old.Projection}, threeway.Side{Files: newer.files, Projection: d.New.Projection})
}

// only returns fields with just the one at a path. A map keeps its key.
func only(fields []schema.Field, path evolve.Path) []schema.Field {
	at := slices.IndexFunc(fields, func(f schema.Field) bool { return f.Name == path[0] })
	if at < 0 {
		return nil
	}
	f := fields[at]
	if whole := f.Type.Fields; len(path) > 1 {
		if f.Type.Fields = only(whole, path[1:]); f.Type.Kind == schema.Map && path[1] != whole[0].Name {
			f.Type.Fields = slices.Concat(whole[:1], f.Type.Fields)
		}
	}
	return []schema.Field{f}
}
