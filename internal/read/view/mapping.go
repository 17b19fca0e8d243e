package view

import (
	"errors"
	"fmt"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/parquetio"
)

// mapping shows the columns of one stored file as those of a shape, by field id.
type mapping struct {
	file, shown *batch.Layout
	plan        convert.Plan
}

// history returns the conversions that a file has yet to go through. A
// conversion revises every file of its version, so only changes/ meets any.
func (s *Projection) history(f *manifest.File) convert.History {
	return s.table.History.After(max(f.Written, f.Revised))
}

// Conversions counts those that the shape puts a file's values through.
func (s *Projection) Conversions(f *manifest.File) int { return len(s.history(f)) }

func (s *Projection) mappingOf(f *manifest.File, opened *parquetio.File) (m mapping, err error) {
	if m.shown = s.stored; f.Foreign == nil {
		m.file = batch.NewLayout(opened.Schema())
		if m.plan, err = s.history(f).NewPlan(m.file, m.shown, nil); err == nil && s.kind == ChangesFolder {
			s.history(f).NullFailedCasts(m.plan)
		}
		return m, err
	}
	stored, constants, err := s.identify(f, opened.Schema())
	if err != nil {
		return m, BlobError(&f.Blob, err)
	}
	m.file = batch.NewLayout(stored)
	if m.plan, err = s.formatOf(f, opened, m.file).NewPlan(m.file, m.shown, constants); err != nil && s.kind == VersionFolder {
		err = BlobError(&f.Blob, err)
	}
	return m, err
}

// isIdentity reports whether each leaf of the shape is the one that the file has in the same place.
func (m *mapping) isIdentity() bool {
	for leaf := range m.plan {
		if m.plan[leaf].Source != leaf || !m.plan[leaf].Verbatim() {
			return false
		}
	}
	return true
}

// isAdded reports whether the file lacks the whole column of a leaf.
func (m *mapping) isAdded(leaf int) bool { return m.plan[leaf].Source < 0 }

// chunkSpecs returns how to make the leaves that pass a test, in their order. None of them is added.
func (m *mapping) chunkSpecs(wanted func(leaf int) bool) (recipes []parquetio.ChunkSpec) {
	for leaf := range m.plan {
		if !m.isAdded(leaf) && wanted(leaf) {
			recipes = append(recipes, ChunkSpecOf(&m.plan[leaf], &m.shown.Leaves[leaf]))
		}
	}
	return recipes
}

// ChunkSpecOf returns how to make a leaf by a rule that has a Source.
func ChunkSpecOf(rule *convert.Rule, leaf *batch.Leaf) parquetio.ChunkSpec {
	recipe := parquetio.ChunkSpec{Source: rule.Source, Leaf: leaf, LevelsOnly: rule.ShapeOnly(), MakesNulls: rule.NullsFailedCasts()}
	if !rule.Verbatim() {
		recipe.Convert = func(in *batch.Column) (batch.Column, error) { return rule.Apply(in, 0, 0) }
	}
	return recipe
}

// storedLeaves returns the file's leaves that the shape needs, in their order.
func (m *mapping) storedLeaves() (leaves []int) {
	for _, rule := range m.plan {
		if rule.Source >= 0 {
			leaves = append(leaves, rule.Source)
		}
	}
	slices.Sort(leaves)
	return slices.Compact(leaves)
}

// ValueError is a stored value that a shape's schema cannot hold.
type ValueError struct {
	Column string
	Err    error
}

func (e *ValueError) Error() string { return fmt.Sprintf("column %q: %v", e.Column, e.Err) }
func (e *ValueError) Unwrap() error { return e.Err }

// explain rewords the fault of a stored value that the shape's schema cannot hold. Its row means nothing to a user.
func (s *Projection) explain(err error) error {
	fault, isMisfit := errors.AsType[*convert.RowError](err)
	if !isMisfit {
		return err
	}
	if err = (&ValueError{fault.Column, fault.Err}); s.kind != ChangesFolder {
		return err
	} else if s.table.Naming != nil {
		return fmt.Errorf("a row that has left does not fit the columns of the range's last version; read the versions on both sides of the change of type (%w)", err)
	}
	return fmt.Errorf("a row that has since been replaced or deleted does not fit the columns of the range's last version; "+
		"read the range in two parts, of which the first ends before the column was altered (%w)", err)
}

// Partition returns a file's partition values as the shape's types spell them: 7 becomes 7.00 when its column is widened so.
func (s *Projection) Partition(f *manifest.File) manifest.Partition {
	if f.Foreign != nil {
		return s.foreignPartition(f)
	}
	values := slices.Clone(f.Partition)
	for i, text := range values {
		if text == nil {
			continue
		}
		// The text reads the same in any type that its own widens to.
		column, history := &s.partitionBy[i], s.history(f)
		from := append(history.Types(column.ID), &column.Type)[0]
		cast, possible := history.Cast(from, column)
		value, err := scalar.Parse(nil, from, []byte(*text))
		if cast != nil && err == nil {
			value, err = cast(nil, value)
		}
		if err == nil && possible {
			values[i] = new(string(scalar.Format(nil, &column.Type, value)))
		} else if s.kind == ChangesFolder && history.WasReset(column.ID) { // otherwise, reading the rows reports it
			values[i] = nil
		}
	}
	return values
}
