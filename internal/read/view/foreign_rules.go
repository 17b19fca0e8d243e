package view

import (
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// Coercer is an external file whose format has its own rules for a value that is not stored in its column's type.
type Coercer interface {
	// Coercion is called for each scalar leaf. It returns nil to use the usual lossless cast.
	Coercion(stored, shown *schema.Type) *convert.Coercion
}

// Renamer is an external file whose format records elsewhere which fields the names in the file stand for.
type Renamer interface {
	// Renamed returns the file's fields, at any depth, under the names that the table's Naming has for them.
	Renamed(stored []schema.Field) []schema.Field
}

// formatOf returns the rules of an external file's format. They become part of the file's plan, so merges, scans and bounds all follow them.
func (p *Projection) formatOf(f *manifest.File, opened *parquetio.File, stored *batch.Layout) convert.ExternalRules {
	format := convert.ExternalRules{Defaults: p.table.Naming.Defaults}
	if coercer, coerces := f.Foreign.(Coercer); coerces {
		format.Coercion = func(leaf int, shown *schema.Type) *convert.Coercion {
			if opened.IsInt96(leaf) { // the unit of an INT96 timestamp cannot be mistaken
				return nil
			}
			return coercer.Coercion(&stored.Leaves[leaf].Field.Type, shown)
		}
	}
	return format
}

// readVariants makes an external file read its variants as json. Older writers do not
// annotate variants, so only the table's schema tells them from structs.
func (p *Projection) readVariants(f *manifest.File, opened *parquetio.File) {
	isJSON := map[int32]bool{}
	for i := range p.stored.Leaves {
		if field := &p.stored.Leaves[i].Field; field.Type.Kind == schema.JSON {
			isJSON[field.ID] = true
		}
	}
	if len(isJSON) > 0 {
		identified := Identify(p.namingOf(f), opened.Schema(), p.stored.Schema)
		opened.ReadVariants(batch.NewLayout(identified), func(f *schema.Field) bool { return isJSON[f.ID] })
	}
}
