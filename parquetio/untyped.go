package parquetio

import (
	"strings"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/parquetio/internal/arrowmeta"
	"lakefs-mount/schema"
)

// untypedKey names the footer entry that tells which leaves have no type yet, so that a table made from the file leaves them untyped too.
const untypedKey = "lakefs-mount.untyped"

// untypedEntry has a digit for each leaf up to the last untyped one.
func untypedEntry(s schema.Schema) string {
	var digits []byte
	end := 0
	for _, f := range leafFields(nil, s.Fields) {
		if digits = append(digits, '0'); f.Untyped {
			end = len(digits)
			digits[end-1] = '1'
		}
	}
	return string(digits[:end])
}

// MayBeUntyped reports whether a field has a type that nobody chose, provided that it is all null. Our own files say so.
// A file with no rows is there for its types.
func (f *File) MayBeUntyped(n *batch.Node) bool {
	kind := n.Field.Type.Kind
	if f.footer.CreatedBy == createdBy {
		digits, _ := f.entry(untypedKey)
		return !kind.IsNested() && n.First < len(digits) && digits[n.First] == '1'
	}
	isNullableColumn := n.Def == 1 && !n.Field.Required && !n.Field.Masked && n.First < f.NumLeaves()
	return isNullableColumn && f.writerMakesUp(kind) && f.footer.NumRows > 0 && f.NumRowGroups() > 0 && f.RowGroup(0).Bounds(n.First).Min == nil
}

// writerMakesUp reports whether the file's writer gives this type to a column with no values. Other writers' types were chosen.
func (f *File) writerMakesUp(kind schema.Kind) bool {
	writer := f.footer.CreatedBy
	switch kind {
	case schema.Float64:
		_, isOfPandas := f.entry(arrowmeta.PandasKey)
		return isOfPandas
	case schema.String:
		return strings.HasPrefix(writer, "DuckDB") || strings.HasPrefix(writer, "Polars")
	default:
		return kind == schema.Int32 && strings.HasPrefix(writer, "DuckDB version v1.")
	}
}
