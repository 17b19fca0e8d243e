package sql

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/schema"
)

// castField is castType for a field. An untyped field takes the value's own type, except that INTEGER, which DuckDB
// gives to any small literal, widens to the int64 that would be inferred from text.
func castField(from schema.Type, to *schema.Field) schema.Type {
	if !to.Untyped {
		return castType(from, to.Type)
	}
	return convert.MapFields(named([]schema.Field{{Type: from}}), func(_ int, f *schema.Field) {
		if f.Type.Kind == schema.Int32 {
			f.Type.Kind = schema.Int64
		}
	})[0].Type
}

// fitsDouble reports whether a value is a number literal that survives a round trip through float64.
func fitsDouble(value sqltext.Span) bool {
	const exactLength = 16 // characters, including the decimal point
	if !value.IsLiteral() || len(value.String()) > exactLength {
		return false
	}
	_, err := strconv.ParseFloat(value.String(), 64)
	return err == nil
}

func isFraction(value sqltext.Span) bool {
	return fitsDouble(value) && strings.Contains(value.String(), ".")
}

func asDouble(value sqltext.Span) any { return []any{"CAST(", value, " AS DOUBLE)"} }

// firstValueOf is valueOf for a field that may be untyped. A first 1.5 makes the field a float, since a
// decimal(2,1) would later refuse 10.25.
func firstValueOf(value sqltext.Span, f *schema.Field) any {
	if f.Untyped && isFraction(value) {
		return asDouble(value)
	}
	return valueOf(value)
}

// firstFractions reports which untyped targets get a fraction in some row of VALUES, so that an integer in an
// earlier row becomes a float too.
func (in *inserter) firstFractions() []bool {
	fractions := make([]bool, len(in.targets))
	for i, t := range in.targets {
		fractions[i] = in.table.Schema.Fields[t.column].Untyped &&
			slices.ContainsFunc(in.Values, func(row sqltext.Row) bool { return i < len(row.Cells) && isFraction(row.Cells[i]) })
	}
	return fractions
}

// markUntyped marks the columns of a result that have the name and type of an untyped column in a file that the
// query reads. If such a column has values after all, it gets that type with its first value.
func (sc *scope) markUntyped(columns []schema.Field) []schema.Field {
	untyped := map[string]schema.Kind{}
	for _, read := range sc.files {
		if read == nil {
			continue
		}
		for _, f := range read.layout.Schema.Fields {
			if f.Untyped {
				untyped[schema.Fold(f.Name)] = f.Type.Kind
			}
		}
	}
	for i, f := range columns {
		columns[i].Untyped = f.Untyped || f.Type.Kind == untyped[schema.Fold(f.Name)]
	}
	return columns
}

// withUntyped returns the SQL that reads a DuckDB table holding a copy of a query. It restores the untyped
// columns, which the copy has made INTEGER.
func (sc *scope) withUntyped(table string, query ...any) (string, error) {
	if !slices.ContainsFunc(slices.Collect(maps.Values(sc.tables)), func(s *schema.Schema) bool { return convert.HasUntyped(s.Fields...) }) {
		return table, nil
	}
	p, err := sc.prepare(query...)
	if err != nil {
		return "", err
	}
	defer p.Close()
	columns, err := p.TableColumns(sc.ctx)
	var nulls []string
	for _, f := range columns {
		if f.Untyped {
			nulls = append(nulls, "NULL AS "+sqltext.Quote(f.Name))
		}
	}
	if nulls == nil {
		return table, err
	}
	return "(SELECT * REPLACE (" + strings.Join(nulls, ", ") + ") FROM " + table + ")", nil
}
