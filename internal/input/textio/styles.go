package textio

import (
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/input/spelling"
	"lakefs-mount/schema"
)

// styles returns how to read each leaf of a table, and tells of the choices that the user may not expect.
func (f *File) styles(target Destination) (_ []spelling.Style, err error) {
	s := target.Survey
	if target.Confirm != nil {
		s, err = target.Confirm()
	} else if s == nil {
		s, err = f.survey(target.Layout.Schema, nil, -1)
	}
	if err != nil {
		return nil, err
	}
	leaves, habits := target.Layout.Leaves, s.start
	clues := make([]spelling.Clues, len(leaves))
	s.root.placeClues(clues, target.Layout.Columns)
	for i := range leaves {
		habits.Add(&clues[i], leaves[i].Field.Type.Kind)
	}
	styles := make([]spelling.Style, len(leaves))
	for i := range leaves {
		habits.Rules = f.Options.rulesFor(&leaves[i])
		styles[i] = habits.Style(&clues[i])
		if kind := leaves[i].Field.Type.Kind; kind != schema.JSON && (!leaves[i].Field.Untyped || clues[i].HasOnlyErrors()) {
			for _, notice := range styles[i].Notices(&clues[i], leaves[i].Name(), kind, f.book != nil) {
				f.notice("%s", notice)
			}
		}
	}
	return styles, nil
}

// placeClues copies the clues of a struct's members to the places of their leaves.
func (f *field) placeClues(byLeaf []spelling.Clues, members []batch.Node) {
	for i := range members {
		seen, n := f.byName[schema.Fold(members[i].Field.Name)], &members[i]
		for seen != nil && n.Children != nil && n.Field.Type.Kind != schema.Struct {
			seen, n = seen.element, &n.Children[len(n.Children)-1]
		}
		if seen != nil && n.Children == nil {
			byLeaf[n.First] = seen.clues
		} else if seen != nil {
			seen.placeClues(byLeaf, n.Children)
		}
	}
}
