package textio

import (
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/input/spelling"
	"lakefs-mount/schema"
)

// columnFormats decides how each leaf of the table is read, and gives notice of choices that the user may not expect.
func (f *File) columnFormats(dest Destination) (_ []spelling.ColumnFormat, err error) {
	p := dest.Profile
	if dest.VerifySample != nil {
		p, err = dest.VerifySample()
	} else if p == nil {
		p, err = f.infer(dest.Layout.Schema, nil, -1)
	}
	if err != nil {
		return nil, err
	}
	leaves, conventions := dest.Layout.Leaves, p.initial
	profile := make([]spelling.Profile, len(leaves))
	p.root.collectProfiles(profile, dest.Layout.Columns)
	for i := range leaves {
		conventions.Add(&profile[i], leaves[i].Field.Type.Kind)
	}
	columnFormats := make([]spelling.ColumnFormat, len(leaves))
	for i := range leaves {
		conventions.Rules = f.Options.rulesFor(&leaves[i])
		columnFormats[i] = conventions.ColumnFormat(&profile[i])
		if kind := leaves[i].Field.Type.Kind; kind != schema.JSON && (!leaves[i].Field.Untyped || profile[i].HasOnlyErrors()) {
			for _, notice := range columnFormats[i].Notices(&profile[i], leaves[i].Name(), kind, f.book != nil) {
				f.notice("%s", notice)
			}
		}
	}
	return columnFormats, nil
}

// collectProfiles copies the profiles of a struct's members into byLeaf, at the positions of the table's leaves.
func (f *field) collectProfiles(byLeaf []spelling.Profile, members []batch.Node) {
	for i := range members {
		seen, n := f.byName[schema.Fold(members[i].Field.Name)], &members[i]
		for seen != nil && n.Children != nil && n.Field.Type.Kind != schema.Struct {
			seen, n = seen.element, &n.Children[len(n.Children)-1]
		}
		if seen != nil && n.Children == nil {
			byLeaf[n.First] = seen.profile
		} else if seen != nil {
			seen.collectProfiles(byLeaf, n.Children)
		}
	}
}
