package view

import (
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// Coercer is a Foreign whose format has its own rules for a value that is stored in another type than its column's.
type Coercer interface {
	// Coercion is asked about each scalar leaf, at any depth. It returns nil to leave it to the usual lossless cast.
	Coercion(stored, shown *schema.Type) *convert.Coercion
}

// Renamer is a Foreign whose format records, apart from the file, which fields its names stand for.
type Renamer interface {
	// Renamed returns the file's fields, at any depth, under the names that its table's Naming has for them.
	Renamed(stored []schema.Field) []schema.Field
}

// formatOf returns the rules of a foreign file's format. Once they are in its plan, merges, scans and bounds all follow them.
func (s *Projection) formatOf(f *manifest.File, opened *parquetio.File, stored *batch.Layout) convert.ExternalRules {
	format := convert.ExternalRules{Defaults: s.table.Naming.Defaults}
	if coercer, coerces := f.Foreign.(Coercer); coerces {
		format.Coercion = func(leaf int, shown *schema.Type) *convert.Coercion {
			if opened.IsInt96(leaf) { // its unit cannot be mistaken
				return nil
			}
			return coercer.Coercion(&stored.Leaves[leaf].Field.Type, shown)
		}
	}
	return format
}
