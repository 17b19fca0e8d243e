package hudi

import (
	"context"
	"io"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/external/avroio"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// The bounds of a batch of Avro records.
const scanRows, scanBytes = 4096, 4 << 20

// scanParquet calls visit with the rows of a base file or a block, in order and in the columns of a table.
func (r *reader) scanParquet(ctx context.Context, name string, content manifest.Foreign, as view.Table, visit func(*batch.Batch) error) error {
	shape, err := view.NewProjection(as, view.VersionFolder)
	if err != nil {
		return err
	}
	file := manifest.File{Blob: manifest.Blob{Object: r.folder.Path(name), Foreign: content}, Rows: manifest.Uncounted}
	return shape.Serve(file).Scan(ctx, visit)
}

// schemaOf returns the schema that a block was written with.
func (r *reader) schemaOf(file io.ReaderAt, b *block) (*avroio.Schema, error) {
	text, err := b.readSchema(file)
	if err != nil {
		return nil, err
	}
	return r.schemas.Get(0, text, func() (*avroio.Schema, error) { return avroio.Parse(text) })
}

// scanAvro is scanParquet for an Avro block.
func (r *reader) scanAvro(file io.ReaderAt, b *block, names writtenNames, as view.Table, visit func(*batch.Batch) error) error {
	written, err := r.schemaOf(file, b)
	if err != nil {
		return err
	}
	stored := batch.NewLayout(view.Identify(as.Naming, schema.Schema{Fields: names.Renamed(written.Layout.Schema.Fields)}, as.Schema))
	format := convert.ExternalRules{Defaults: as.Naming.Defaults, Coercion: func(leaf int, shown *schema.Type) *convert.Coercion {
		return promotions{}.Coercion(&stored.Leaves[leaf].Field.Type, shown)
	}}
	plan, err := format.NewPlan(stored, batch.NewLayout(as.Schema), nil)
	if err != nil {
		return err
	}
	rows, bytes := written.Layout.NewBatch(), 0
	flush := func() error {
		defer rows.Reset()
		bytes = 0
		converted, err := plan.Apply(rows, 0)
		if err != nil {
			return err
		}
		return visit(converted)
	}
	err = b.eachRecord(file, parquetio.MaxRowBytes, func(record []byte) error {
		added, err := written.Append(rows, record)
		if bytes += added; err != nil || rows.Rows < scanRows && bytes < scanBytes {
			return err
		}
		return flush()
	})
	if err != nil || rows.Rows == 0 {
		return err
	}
	return flush()
}
