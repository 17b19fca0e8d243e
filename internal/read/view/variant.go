package view

import (
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// readVariants makes json of a foreign file's variants. Older writers do not annotate those, so only the table tells them from structs.
func (s *Projection) readVariants(f *manifest.File, opened *parquetio.File) {
	isJSON := map[int32]bool{}
	for i := range s.stored.Leaves {
		if field := &s.stored.Leaves[i].Field; field.Type.Kind == schema.JSON {
			isJSON[field.ID] = true
		}
	}
	if len(isJSON) > 0 {
		identified := Identify(s.namingOf(f), opened.Schema(), s.stored.Schema)
		opened.ReadVariants(batch.NewLayout(identified), func(f *schema.Field) bool { return isJSON[f.ID] })
	}
}
