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

// mapping matches the columns of one stored file to the columns of a projection, by field id.
type mapping struct {
	file, shown *batch.Layout
	plan        convert.Plan
}

// history returns the conversions that a file's values still need. A conversion revises every file of its version, so only changes/ meets any.
func (p *Projection) history(f *manifest.File) convert.History {
	return p.table.History.After(max(f.Written, f.Revised))
}

// Conversions returns how many conversions the projection applies to a file's values.
func (p *Projection) Conversions(f *manifest.File) int { return len(p.history(f)) }

func (p *Projection) mappingOf(f *manifest.File, opened *parquetio.File) (m mapping, err error) {
	if m.shown = p.stored; f.Foreign == nil {
		m.file = batch.NewLayout(opened.Schema())
		if m.plan, err = p.history(f).NewPlan(m.file, m.shown, nil); err == nil && p.kind == ChangesFolder {
			p.history(f).NullFailedCasts(m.plan)
		}
		return m, err
	}
	stored, constants, err := p.identify(f, opened.Schema())
	if err != nil {
		return m, BlobError(&f.Blob, err)
	}
	m.file = batch.NewLayout(stored)
	if m.plan, err = p.formatOf(f, opened, m.file).NewPlan(m.file, m.shown, constants); p.kind == VersionFolder {
		err = BlobError(&f.Blob, err)
	}
	return m, err
}

// isIdentity reports whether each projected leaf is the file's leaf at the same position, unchanged.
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

// chunkSpecs returns how to rewrite each stored leaf that passes a test, in order. It skips the columns that the file lacks.
func (m *mapping) chunkSpecs(wanted func(leaf int) bool) (specs []parquetio.ChunkSpec) {
	for leaf := range m.plan {
		if !m.isAdded(leaf) && wanted(leaf) {
			specs = append(specs, ChunkSpecOf(&m.plan[leaf], &m.shown.Leaves[leaf]))
		}
	}
	return specs
}

// ChunkSpecOf returns how to write a leaf by a rule, which must have a Source.
func ChunkSpecOf(rule *convert.Rule, leaf *batch.Leaf) parquetio.ChunkSpec {
	spec := parquetio.ChunkSpec{Source: rule.Source, Leaf: leaf, LevelsOnly: rule.ShapeOnly, MakesNulls: rule.NullsFailedCasts}
	if !rule.Verbatim() {
		spec.Convert = func(in *batch.Column) (batch.Column, error) { return rule.Apply(in, 0, 0) }
	}
	return spec
}

// storedLeaves returns the file's leaves that the projection needs, in order.
func (m *mapping) storedLeaves() (leaves []int) {
	for _, rule := range m.plan {
		if rule.Source >= 0 {
			leaves = append(leaves, rule.Source)
		}
	}
	slices.Sort(leaves)
	return slices.Compact(leaves)
}

// ValueError says that a stored value does not fit a projection's schema.
type ValueError struct {
	Column string
	Err    error
}

func (e *ValueError) Error() string { return fmt.Sprintf("column %q: %v", e.Column, e.Err) }
func (e *ValueError) Unwrap() error { return e.Err }

// explain rewords the error of a stored value that does not fit the projection. It drops the row's number, which means nothing to a user.
func (p *Projection) explain(err error) error {
	fault, isMisfit := errors.AsType[*convert.RowError](err)
	if !isMisfit {
		return err
	}
	if err = (&ValueError{fault.Column, fault.Err}); p.kind != ChangesFolder {
		return err
	} else if p.table.Naming != nil {
		return fmt.Errorf("a row that has left does not fit the columns of the range's last version; read the versions on both sides of the change of type (%w)", err)
	}
	return fmt.Errorf("a row that has since been replaced or deleted does not fit the columns of the range's last version; "+
		"read the range in two parts, of which the first ends before the column was altered (%w)", err)
}

// Partition returns a file's partition values as the projected types spell them. So 7 becomes 7.00 once its column is widened to such a decimal.
func (p *Projection) Partition(f *manifest.File) manifest.Partition {
	if f.Foreign != nil {
		return p.foreignPartition(f)
	} else if len(p.partitionBy) == 0 { // as for two tables whose partitions do not compare
		return nil
	}
	values := slices.Clone(f.Partition)
	for i, text := range values {
		if text == nil {
			continue
		}
		// The stored text also parses in any type that the file's own type widens to.
		column, history := &p.partitionBy[i], p.history(f)
		from := append(history.Types(column.ID), &column.Type)[0]
		cast, possible := history.Cast(from, column)
		value, err := scalar.Parse(nil, from, []byte(*text))
		if cast != nil && err == nil {
			value, err = cast(nil, value)
		}
		if err == nil && possible {
			values[i] = new(string(scalar.Format(nil, &column.Type, value)))
		} else if p.kind == ChangesFolder && history.WasReset(column.ID) { // otherwise, reading the rows reports the error
			values[i] = nil
		}
	}
	return values
}
