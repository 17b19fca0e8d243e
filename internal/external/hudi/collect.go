package hudi

import (
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/external/avroio"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// collector sorts the records of a slice by key, and then in the order of the merge.
type collector struct {
	*mergedSlice
	output *batch.Layout // of the merged file
	// whole has the output's columns and the key, ordering and delete columns. narrow has only the latter.
	whole, narrow *mergeFields
	sorter        *spill.Sorter
	sorterErr     error
	serial        uint64
	logged        *roaring.Bitmap // short hashes of the logs' keys, so that most untouched base rows need no sorting

	picker                batch.Picker
	current               record
	key, sortKey, scratch []byte
}

const (
	baseSerial   = 1 << 63 // plus a position
	loggedHashes = 1 << 26
)

func (m *mergedSlice) newCollector(scratchDir string) (c *collector, err error) {
	needed := slices.Concat(m.keyFields(), []string{deletedColumn, operationColumn, m.deleteField})
	if m.isOrdered() {
		needed = append(needed, m.ordering...)
	}
	isNeeded := func(f schema.Field) bool {
		return slices.ContainsFunc(needed, func(field string) bool {
			column, _, _ := strings.Cut(field, ".")
			return strings.EqualFold(column, f.Name)
		})
	}
	stored := m.stored.Fields
	if m.stored.Find(operationColumn) < 0 { // files may have it though the schema does not
		stored = append(slices.Clip(stored), textField(operationColumn))
	}
	var shown, hidden, narrow []schema.Field
	isShown := m.aliased.Index()
	for _, f := range stored {
		f.Required = false // a partial record or a delete may lack any value
		if isShown.Find(f.Name) >= 0 {
			shown = append(shown, f)
		} else if isNeeded(f) {
			hidden = append(hidden, f)
		}
		if isNeeded(f) {
			narrow = append(narrow, f)
		}
	}
	layoutOf := func(fields []schema.Field) *batch.Layout {
		return batch.NewLayout(schema.Schema{Fields: evolve.Numbered(fields, new(int32))})
	}
	c = &collector{mergedSlice: m, output: layoutOf(shown), sorter: &spill.Sorter{Dir: scratchDir, Sizes: spill.DefaultSizes}, logged: roaring.New()}
	if c.whole, err = m.mergeFieldsIn(layoutOf(slices.Concat(shown, hidden))); err == nil {
		c.narrow, err = m.mergeFieldsIn(layoutOf(narrow))
	}
	return c, err
}

func (c *collector) collect(ctx context.Context) error {
	for i := range c.blocks {
		if err := c.collectBlock(ctx, &c.blocks[i], c.blockNames[i]); err != nil {
			return c.blame(c.blocks[i].file, err)
		}
	}
	if c.base.path == "" {
		return nil
	}
	r := c.narrow
	if slices.ContainsFunc(c.blocks, func(b block) bool { return b.isPartial }) {
		r = c.whole
	}
	c.serial = baseSerial
	content := c.baseContent
	content.partition = partition{} // the merge uses the file's own values, not the folder's
	return c.blame(c.base.path, c.scanParquet(ctx, c.base.path, content, c.shapeOf(r, false), func(b *batch.Batch) error {
		return c.addRows(r, b, isOfBase, nil)
	}))
}

// blame names the file being read in an error, unless the sorter has failed.
func (c *collector) blame(file string, err error) error {
	if c.sorterErr != nil {
		return c.sorterErr
	}
	return c.fileError(file, err)
}

func (c *collector) collectBlock(ctx context.Context, b *block, names writtenNames) error {
	object, err := c.folder.Open(ctx, b.file)
	if err != nil {
		return err
	}
	defer func() { _ = object.Close() }()
	if b.kind == deleteBlock {
		return b.eachDelete(object, func(key []byte, ordering []deleteOrdering) error {
			if len(key) == 0 {
				return errNoKey
			} else if err := c.whole.fillDelete(&c.current, ordering); err != nil {
				return err
			}
			return c.add(key)
		})
	}
	var kind flags
	var lacks []bool
	if b.isPartial {
		written, err := c.schemaOf(object, b)
		if err != nil {
			return err
		}
		has := schema.Schema{Fields: names.Renamed(written.Layout.Schema.Fields)}
		for _, f := range c.output.Schema.Fields {
			kind, lacks = isPartial, append(lacks, has.Find(f.Name) < 0)
		}
	}
	add := func(rows *batch.Batch) error { return cmp.Or(c.addRows(c.whole, rows, kind, lacks), ctx.Err()) }
	if b.kind == parquetBlock {
		return c.scanParquet(ctx, b.file, embeddedFile{baseFile{writtenNames: names, folder: c.folder, name: b.file}, b.content}, c.shapeOf(c.whole, true), add)
	}
	return c.scanAvro(object, b, names, c.shapeOf(c.whole, true), add)
}

// shapeOf returns how to read the base file, or else a log block, in the layout of r.
func (c *collector) shapeOf(r *mergeFields, isOfLog bool) view.Table {
	return view.Table{Schema: r.Schema, Naming: &manifest.Naming{Defaults: defaultsByID(c.defaults, r.Schema.Fields, isOfLog)}}
}

func shortHash(key []byte) uint32 { return uint32(xxh3.Hash(key) % loggedHashes) }

// addRows adds rows in the layout of r. For a partial block, lacks tells which columns the block does not have.
func (c *collector) addRows(r *mergeFields, rows *batch.Batch, kind flags, lacks []bool) (err error) {
	c.picker.Index(rows)
	for row := range rows.Rows {
		if c.key, err = r.appendKey(c.key[:0], &c.picker, row); err != nil {
			return err
		} else if kind == isOfBase && !c.logged.Contains(shortHash(c.key)) {
			c.serial++
			continue
		}
		c.current.flags, c.current.cells = kind, c.current.cells[:0]
		r.fillRecord(&c.current, &c.picker, row)
		for column := 0; r == c.whole && !c.current.is(isDelete) && column < len(c.output.Columns); column++ {
			if c.scratch = c.scratch[:0]; lacks == nil || !lacks[column] {
				c.scratch = c.picker.AppendCell(c.scratch, r.Node(column), row)
			}
			c.current.cells = batch.AppendSized(c.current.cells, c.scratch)
		}
		if err := c.add(c.key); err != nil {
			return err
		}
	}
	return nil
}

// add gives the current record to the sorter, after every record so far.
func (c *collector) add(key []byte) error {
	c.logged.Add(shortHash(key))
	c.sortKey = binary.BigEndian.AppendUint64(batch.AppendSized(c.sortKey[:0], key), c.serial)
	c.scratch = c.current.appendTo(c.scratch[:0])
	c.serial++
	c.sorterErr = c.sorter.Add(c.sortKey, c.scratch)
	return c.sorterErr
}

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
