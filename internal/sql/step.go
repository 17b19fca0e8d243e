package sql

import (
	"fmt"
	"slices"
	"strings"

	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/schema"
)

// stepOf works out which columns a clause sets, and to what.
func (e *editor) stepOf(c sqltext.Clause) (*step, error) {
	s := &step{Clause: c}
	switch {
	case c.Action == sqltext.SoftDeletes:
		return s, e.setNulls(s)
	case c.TakesAll:
		return s, e.setFromSource(s)
	case len(c.Sets) > 0 && c.Sets[0].Path == nil:
		return s, e.setInOrder(s)
	}
	return s, e.setNamed(s)
}

func (s *step) set(column int, at sqltext.Span, value any) {
	s.targets, s.values = append(s.targets, assignedColumn{column, at}), append(s.values, value)
}

func (e *editor) setNulls(s *step) error {
	for column, f := range e.table.Fields {
		if slices.Contains(e.edits.RoleColumns, column) {
			continue
		} else if f.Required {
			return fmt.Errorf(`a soft delete would set %q to null, but that column is "not null"; leave out --soft`, f.Name)
		}
		s.set(column, s.At, "NULL")
	}
	return nil
}

func (e *editor) setFromSource(s *step) error {
	index := e.sourceColumns.Index()
	for column, f := range e.table.Fields {
		match := index.Find(f.Name)
		if match < 0 {
			return s.At.Errorf("this takes every column from the source, which has no %q; add it there, or list the columns", f.Name)
		}
		s.set(column, s.At, sqltext.Quote(e.SourceAlias)+"."+sqltext.Quote(e.sourceColumns.Fields[match].Name))
	}
	return nil
}

func (e *editor) setInOrder(s *step) error {
	if len(s.Sets) != len(e.table.Fields) {
		return wrongCount(s.At, len(s.Sets), len(e.table.Fields))
	}
	for column, set := range s.Sets {
		s.set(column, set.Value, firstValueOf(set.Value, &e.table.Fields[column]))
	}
	return nil
}

func (e *editor) setNamed(s *step) error {
	sets := slices.Clone(s.Sets)
	for i, set := range sets {
		sets[i].Path = e.pathInTable(set.Path)
	}
	return eachField(e.table.Fields, sqltext.Quote(e.Alias.Text), sets, s.set)
}

// pathInTable returns the path of a set without the table's alias.
func (e *editor) pathInTable(path []sqltext.Name) []sqltext.Name {
	if len(path) > 1 && strings.EqualFold(path[0].Text, e.Alias.Text) && e.table.Find(path[1].Text) >= 0 {
		return path[1:]
	}
	return path
}

// makeWhole turns an update that sets every column outside the key into a delete and an insert. The write pairs them
// by key, and mostly tells from the key index whether the row has changed, without reading it.
func (e *editor) makeWhole(s *step) {
	kept := slices.DeleteFunc(slices.Clone(e.edits.Rows.Projection.Key()), func(column int) bool {
		return slices.ContainsFunc(s.targets, func(t assignedColumn) bool { return t.column == column })
	})
	if s.isWhole = len(s.targets)+len(kept) == len(e.table.Fields); s.isWhole {
		for _, column := range kept {
			s.set(column, s.At, sqltext.Quote(e.Alias.Text)+"."+sqltext.Quote(e.table.Fields[column].Name))
		}
	}
}

// eachField calls visit with the SQL for the new value of each field that some sets assign, whole or in part.
// parent is the SQL for the row or struct that holds the fields.
func eachField(fields []schema.Field, parent string, sets []sqltext.Set, visit func(field int, at sqltext.Span, value any)) error {
	var order []int
	byField := map[int][]sqltext.Set{}
	for _, set := range sets {
		field, err := findColumn(fields, set.Path[0])
		switch earlier := byField[field]; {
		case err != nil:
			return err
		case earlier == nil:
			order = append(order, field)
		case len(set.Path) == 1 || len(earlier[0].Path) == 1:
			return givenTwice(set.Path[0])
		}
		byField[field] = append(byField[field], set)
	}
	for _, field := range order {
		first := byField[field][0]
		value, err := newValue(&fields[field], parent, byField[field])
		if err != nil {
			return err
		}
		visit(field, first.Path[0].At, value)
	}
	return nil
}

// newValue returns the SQL for a field's new value, given the sets whose paths start at that field.
func newValue(f *schema.Field, parent string, sets []sqltext.Set) (any, error) {
	if len(sets[0].Path) == 1 {
		return firstValueOf(sets[0].Value, f), nil
	}
	if f.Type.Kind != schema.Struct {
		return nil, sets[0].Path[1].At.Errorf("%q is %s, so it has no fields; set it whole", f.Name, f.Type)
	}
	for i := range sets {
		sets[i].Path = sets[i].Path[1:]
	}
	old, members := parent+"."+sqltext.Quote(f.Name), make([]any, len(f.Type.Fields))
	for i, member := range f.Type.Fields {
		members[i] = sqltext.Quote(member.Name) + ": " + old + "." + sqltext.Quote(member.Name)
	}
	err := eachField(f.Type.Fields, old, sets, func(field int, _ sqltext.Span, value any) {
		members[field] = []any{sqltext.Quote(f.Type.Fields[field].Name), ": ", value}
	})
	return []any{"{", sqltext.Join(members), "}"}, err
}
