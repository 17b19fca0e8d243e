package sql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/input"
	"lakefs-mount/internal/input/delimited"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/schema"
)

// writtenDefinition returns the schema and options of the table that the statement writes, if there is one.
func (r *run) writtenDefinition(ctx context.Context) (lake.Info, error) {
	if r.written == nil && r.tableName.Text != "" {
		table, err := r.tableFor(ctx, r.accessToWritten(), r.tableName)
		if err != nil {
			return lake.Info{}, err
		}
		info, err := table.Info(ctx)
		if err != nil {
			return info, err
		}
		r.written = &info
	}
	return *cmp.Or(r.written, new(lake.Info)), nil
}

// typesByName holds fields by their case-folded names.
type typesByName map[string]schema.Field

// set gives a name the type of a field. An untyped field is skipped, so that the file's column keeps its inferred type.
func (types typesByName) set(name string, like schema.Field) {
	if name != "" && name != "*" && !convert.HasUntyped(like) {
		types[schema.Fold(name)] = schema.Field{Name: name, Type: like.Type}
	}
}

// expectedTypes returns the types of the table's columns that a file's columns go into or are matched with, so that
// their text is read as append reads it. DuckDB needs types before it binds a query, so this goes by the names in the
// statement's tokens. A column that the statement only computes with, or does not use, keeps its inferred type.
func (sc *scope) expectedTypes(table schema.Schema, usage *sqltext.Usage) typesByName {
	types := typesByName{}
	edit, _ := sc.statement.(*sqltext.Edit)
	takesAll := edit != nil && slices.ContainsFunc(edit.Clauses, func(c sqltext.Clause) bool { return c.TakesAll })
	_, isInsert := sc.statement.(*sqltext.Insert)
	_, isCreate := sc.statement.(*sqltext.Create)
	named := sc.names()
	for _, f := range table.Fields {
		isIt := func(name string) bool { return strings.EqualFold(name, f.Name) }
		isUsed := usage.HasStar && (isInsert || isCreate) || slices.ContainsFunc(named, isIt)
		if takesAll || isUsed && !slices.ContainsFunc(usage.Computed, isIt) {
			types.set(f.Name, f)
		}
	}
	for _, pair := range usage.Pairs {
		for side, name := range pair {
			if i := table.Find(pair[1-side]); i >= 0 && (table.Find(name) < 0 || table.Find(name) == i) {
				types.set(name, table.Fields[i])
			} else if table.Find(name) < 0 && sc.isTextColumn(pair[1-side]) {
				types.set(name, schema.Field{Type: schema.Type{Kind: schema.String}})
			}
		}
	}
	for i := 0; edit != nil && i < len(edit.Clauses); i++ {
		for column, set := range edit.Clauses[i].Sets {
			if set.Path != nil {
				column = table.Find(set.Path[len(set.Path)-1].Text)
			}
			if column >= 0 && column < len(table.Fields) {
				types.set(set.Value.Column(), table.Fields[column])
			}
		}
	}
	return types
}

// isTextColumn reports whether some table in the statement has a column of this name, and every such column is a string.
func (sc *scope) isTextColumn(name string) (isText bool) {
	for _, table := range sc.tables {
		if i := table.Find(name); i >= 0 && table.Fields[i].Type.Kind != schema.String {
			return false
		} else if i >= 0 {
			isText = true
		}
	}
	return isText
}

// addInserted adds the types of the file's columns that an INSERT selects unchanged. names are the file's column names.
func (types typesByName) addInserted(s *sqltext.Insert, table schema.Schema, f *file, names []string) {
	selected, targets := s.Query.Selected(), table.Fields
	if first, star := s.Query.FirstFile(), slices.Index(selected, "*"); star >= 0 && first != nil && first.At.String() == f.At.String() {
		selected = slices.Replace(selected, star, star+1, names...)
	} else if star >= 0 {
		selected = selected[:star]
	}
	if s.Columns != nil {
		targets = nil
	}
	for _, name := range s.Columns {
		if i := table.Find(name.Text); i >= 0 {
			targets = append(targets, table.Fields[i])
		}
	}
	for i, name := range selected {
		if column := table.Find(name); column >= 0 && goesByName(s, table, names) {
			types.set(name, table.Fields[column])
		} else if i < len(targets) && !s.ByName {
			types.set(name, targets[i])
		}
	}
}

// goesByName reports whether an INSERT matches its query's columns by name. It does so for BY NAME, and for a *
// over a single file whose columns are all in the table.
func goesByName(s *sqltext.Insert, table schema.Schema, names []string) bool {
	return s.ByName || s.Columns == nil && s.Query.IsRowsOfFile() && !slices.ContainsFunc(names, func(name string) bool { return table.Find(name) < 0 })
}

// findColumns infers a file's columns, and gives each its name and type.
func (sc *scope) findColumns(f *file) error {
	written, err := sc.writtenDefinition(sc.ctx)
	if err != nil {
		return err
	}
	usage := &sqltext.Usage{Lists: map[string]string{}}
	for _, span := range sc.text {
		span.AddUsage(usage)
	}
	types := sc.expectedTypes(written.Schema, usage)
	header := cmp.Or(f.flags["header"], written.Options["header"])
	hasHeader := !strings.EqualFold(header, "none") || f.format() == string(textio.JSON)
	for _, name := range sc.selfTyped {
		delete(types, name)
	}
	if known := maps.Clone(types); hasHeader && f.format() != input.Parquet {
		for _, c := range f.declared {
			known.set(c.Name, c)
		}
		for _, name := range slices.Sorted(maps.Keys(known)) {
			f.known.Fields = append(f.known.Fields, known[name])
		}
	}
	reader, found, isSampled, err := f.infer(sc.ctx, sc.maySample)
	// One cell with a known name is enough to make a line the header. If its other cells look like values, it may be a row instead.
	if err == nil && header == "" && f.format() == string(textio.CSV) && slices.ContainsFunc(found, f.isLikeValue) && len(f.known.Fields) > 0 {
		f.known = schema.Schema{}
		reader, found, isSampled, err = f.infer(sc.ctx, sc.maySample)
	}
	isRenamed := header == "" && f.format() == string(textio.CSV) && (f.names != nil || f.isListed)
	if isRenamed && errors.Is(err, delimited.ErrHeaderLooksLikeRow) {
		f.flags["header"], f.known = "none", schema.Schema{}
		if f.text, err = textio.NewOptions(f.flags, written.Options); err == nil {
			return sc.findColumns(f)
		}
	}
	if err != nil {
		return f.explain(err)
	}
	fields := convert.Finalize(found)
	if isRenamed && !f.provesHeader(fields) {
		return fmt.Errorf("the first line of %s may be a header or a row; say which with header = true or header = false", f.specs[0].Path)
	}
	if !hasHeader {
		f.nameColumns(len(fields), written.Schema)
	}
	if fields, err = f.show(fields); err != nil {
		return err
	}
	names := make([]string, len(f.shown))
	for i, c := range f.shown {
		names[i] = c.name
	}
	if i := written.Schema.Find(usage.Lists[f.At.String()]); i >= 0 && len(names) == 1 {
		types.set(names[0], written.Schema.Fields[i])
	}
	if s, isInsert := sc.statement.(*sqltext.Insert); isInsert && !s.Query.IsEmpty() {
		types.addInserted(s, written.Schema, f, names)
	}
	if reader.IsParquet() {
		clear(types)
	}
	inferred, err := f.setTypes(fields, types)
	if err != nil {
		return err
	}
	f.typeCheck.expect(f, sc.names())
	if f.isSampled = isSampled; isSampled && f.isRetyped && (inferred > 0 || reader.HasJSON()) { // a retyped scan cannot confirm the sample
		return sc.requestFullInference()
	} else if f.isRetyped {
		reader.SetTextOptions(f.text)
	}
	f.idle.Store(reader)
	isFilename := func(name string) bool { return strings.EqualFold(name, filenameColumn) }
	if slices.ContainsFunc(names, isFilename) && f.showsName {
		return errors.New("the file has a column named filename already; leave out that option")
	}
	f.hasName = !slices.ContainsFunc(names, isFilename) && (f.showsName || slices.ContainsFunc(sc.names(), isFilename))
	return nil
}

// isLikeValue reports whether a column's name is unexpected and begins like a number or a date.
func (f *file) isLikeValue(column schema.Field) bool {
	return strings.IndexAny(column.Name, "-0123456789") == 0 && f.known.Find(column.Name) < 0
}

// provesHeader reports whether the first line must be a header: some column below it is not text, or all its names are expected.
func (f *file) provesHeader(columns []schema.Field) bool {
	isUnexpected := func(column schema.Field) bool {
		return f.known.Find(column.Name) < 0 && !slices.ContainsFunc(f.names, func(name string) bool { return strings.EqualFold(name, column.Name) })
	}
	isTyped := func(column schema.Field) bool {
		return column.Type.Kind != schema.String && f.known.Find(column.Name) < 0
	}
	return slices.ContainsFunc(columns, isTyped) || !slices.ContainsFunc(columns, isUnexpected)
}

// nameColumns names the columns of a file with no header, unless the options name them.
func (f *file) nameColumns(count int, table schema.Schema) {
	for i := len(f.names); i < count && !f.isListed; i++ {
		switch {
		case f.countsFromZero:
			f.names = append(f.names, fmt.Sprintf("column%0*d", len(fmt.Sprint(count-1)), i))
		case i < len(f.declared) && f.declared[i].Name != "":
			f.names = append(f.names, f.declared[i].Name)
		case i < len(table.Fields):
			f.names = append(f.names, table.Fields[i].Name)
		}
	}
}

// show chooses the columns that the query sees. It returns the fields, plus any listed column that no JSON object has.
func (f *file) show(fields []schema.Field) ([]schema.Field, error) {
	if f.isListed && f.format() == string(textio.JSON) {
		for _, c := range f.declared {
			column := schema.Schema{Fields: fields}.Find(c.Name)
			if column < 0 {
				column, fields = len(fields), append(fields, c)
			}
			f.shown = append(f.shown, shownColumn{column, c.Name})
		}
		return fields, nil
	}
	for i := 0; f.isListed && i < len(f.declared); i++ {
		f.names = append(f.names[:i], f.declared[i].Name)
	}
	isOfFolder := func(field schema.Field) bool { return strings.Contains(f.specs[0].Path, field.Name+"=") }
	if len(fields) == 0 {
		return nil, fmt.Errorf("%s has no columns; give a file that has some", f.specs[0].Path)
	} else if len(f.names) > len(fields) || f.isListed && len(f.names) < len(fields) && !isOfFolder(fields[len(f.names)]) {
		return nil, fmt.Errorf("%d columns are named, but %s has %d; name each one", len(f.names), f.specs[0].Path, len(fields))
	}
	for i, field := range fields {
		if f.shown = append(f.shown, shownColumn{i, field.Name}); i < len(f.names) {
			f.shown[i].name = f.names[i]
		}
	}
	return fields, nil
}

// setTypes builds the file's layout. Types from the options win over expected types, which win over inferred
// types. It returns how many columns keep an inferred type.
func (f *file) setTypes(fields []schema.Field, expected typesByName) (inferred int, err error) {
	isGiven := make([]bool, len(fields))
	give := func(column int, t schema.Type) {
		f.isRetyped = f.isRetyped || t.String() != fields[column].Type.String()
		fields[column].Type, isGiven[column] = t, true
	}
	for i := range fields {
		if known := f.known.Find(fields[i].Name); known >= 0 {
			fields[i].Type, isGiven[i] = f.known.Fields[known].Type, true
		}
		fields[i].Required = false
	}
	for _, c := range f.shown {
		switch field, isExpected := expected[schema.Fold(c.name)]; {
		case f.isText:
			give(c.column, schema.Type{Kind: schema.String})
		case slices.Contains(f.run.selfTyped, schema.Fold(c.name)):
			f.selfTyped = append(f.selfTyped, c.column)
		case isExpected:
			give(c.column, field.Type)
			f.imposed = append(f.imposed, c)
		}
	}
	for i, d := range f.declared {
		if d.Name != "" {
			i = slices.IndexFunc(f.shown, func(c shownColumn) bool { return schema.Fold(c.name) == schema.Fold(d.Name) })
		}
		if i < 0 || i >= len(f.shown) {
			return 0, fmt.Errorf("a type is given for a column %q that %s does not have; leave it out", d.Name, f.specs[0].Path)
		}
		give(f.shown[i].column, d.Type)
	}
	for i := range fields {
		fields[i].Untyped = fields[i].Untyped && (fields[i].Type.Kind == schema.String || !isGiven[i])
		if !isGiven[i] {
			inferred++
		}
	}
	f.layout = layoutOf(fields)
	return inferred, f.layout.Schema.Validate()
}
