package parquetio

import (
	"strings"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/parquetio/internal/arrowmeta"
	"lakefs-mount/schema"
)

// untypedKey names the footer entry that lists the untyped leaves, so that a table loaded from the file leaves them untyped too.
const untypedKey = "lakefs-mount.untyped"

// untypedEntry returns the entry's value: 1 for an untyped leaf and 0 for any other, up to the last untyped leaf.
func untypedEntry(s schema.Schema) string {
	var digits []byte
	for _, f := range LeafFields(nil, s.Fields) {
		digits = append(digits, '0')
		if f.Untyped {
			digits[len(digits)-1] = '1'
		}
	}
	return strings.TrimRight(string(digits), "0")
}

// MayBeUntyped reports whether a field's type was chosen by nobody, provided that the caller finds the field to be all null.
// Our own files list such fields. Another writer's file with no rows exists only to give types, so its types count as chosen.
func (f *File) MayBeUntyped(n *batch.Node) bool {
	kind := n.Field.Type.Kind
	if f.footer.CreatedBy == createdBy {
		digits, _ := f.footerEntry(untypedKey)
		return !kind.IsNested() && n.First < len(digits) && digits[n.First] == '1'
	}
	isNullableColumn := n.Def == 1 && !n.Field.Required && !n.Field.Masked && n.First < f.NumLeaves()
	return isNullableColumn && f.isDefaultType(kind) && f.footer.NumRows > 0 && f.NumRowGroups() > 0 && f.RowGroup(0).Bounds(n.First).Min == nil
}

// isDefaultType reports whether the file's writer makes up this type for a column with no values: DuckDB and Polars give an
// empty CSV column a string, DuckDB 1 uses int32, and pandas uses float64 (but not its nullable Float64).
func (f *File) isDefaultType(kind schema.Kind) bool {
	writer := f.footer.CreatedBy
	switch kind {
	case schema.Float64:
		_, isOfPandas := f.footerEntry(arrowmeta.PandasKey)
		return isOfPandas
	case schema.String:
		return strings.HasPrefix(writer, "DuckDB") || strings.HasPrefix(writer, "Polars")
	default:
		return kind == schema.Int32 && strings.HasPrefix(writer, "DuckDB version v1.")
	}
}
