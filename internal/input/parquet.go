package input

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/parquetio"
)

// An input row group takes one of two paths. If it is within these bounds and in one partition, it stays whole,
// and each chunk that already fits the table is validated and copied without encoding it again. Any other row
// group is streamed in batches, as text is, so small groups are joined and large ones are split.
const (
	minWholeRows, minWholeBytes = 16 << 10, 1 << 20
	maxWholeRows, maxWholeBytes = 2 << 20, 72 << 20
	maxCopiedChunkBytes         = 128 << 20 // decoded size of one copied chunk
	maxEncodedBytes             = 40 << 20  // decoded size of all the chunks that must be encoded again
)

func (r *Reader) feedParquet(_ context.Context, f *file, data *io.SectionReader, dest Destination, defaults map[int][]byte, sink Sink) error {
	parquet, err := parquetio.Open(data, data.Size())
	if err != nil {
		return err
	}
	options := convert.Options{Defaults: defaults, Declared: dest.Declared, Needed: dest.Needed, LooseNumbers: r.text.Rules.LooseNumbers}
	options.AsksForTypes, options.IsAllNull = dest.AsksForTypes, func(n *batch.Node) bool { return isAllNull(parquet, n) }
	columns, err := newDataFrame(parquet, dest.Layout.Schema)
	if err == nil {
		options.Ignored, err = r.placeIndex(f, &columns, &dest)
	}
	if err != nil {
		return err
	}
	if name := parquet.Hints.ShadowedIndex; name != "" {
		r.notice("left out the pandas index %q, as a column has its name; to keep it, rename the index before writing the file", name)
	}
	for _, e := range parquet.Hints.Extensions {
		r.notice("%q has the type %s, which tables lack, so it keeps only the stored values; to keep their meaning, convert it first", e.Field, e.Type)
	}
	input := columns.Schema
	for _, path := range parquet.Hints.Instants {
		if ours, theirs := typeAt(new(dest.Layout.Schema.Fields), path), typeAt(&input.Fields, path); ours != nil && theirs != nil {
			theirs.Zone = ours.Zone // Spark's INT96 values are instants, so they suit the table's zone
		}
	}
	next := rowGroup{input: batch.NewLayout(input), index: columns.ranged, dest: dest, scratchDir: r.options.ScratchDir}
	if err := next.makePlans(options); err != nil {
		return err
	}
	for i := range parquet.NumRowGroups() {
		g := next
		g.RowGroup = parquet.RowGroup(i)
		if err := g.feed(f, sink); err != nil {
			return err
		}
		r.advance(g.storedBytes())
		next.rowsBefore += g.Rows()
	}
	return nil
}

// rowGroup converts one row group of an input file.
type rowGroup struct {
	*parquetio.RowGroup
	input      *batch.Layout
	index      *parquetio.RangeIndex // if set, generates the last leaf of input
	dest       Destination
	plan       convert.Plan // converts a group that stays whole; nil if no group may
	batchPlan  convert.Plan
	absent     []bool // marks the batch columns that the file lacks
	rowsBefore int64
	scratchDir string
}

func (g *rowGroup) makePlans(options convert.Options) (err error) {
	batches, stored := g.dest.batchLayout(), len(g.dest.Layout.Columns)
	if g.batchPlan, err = g.dest.planBatches(g.input, options); err != nil {
		return err
	}
	isComplete := true
	for i, column := range batches.Columns {
		_, hasDefault := options.Defaults[i]
		g.absent = append(g.absent, g.batchPlan[column.First].Source < 0 && !hasDefault)
		isComplete = isComplete && g.absent[i] == (i >= stored)
	}
	switch {
	case g.dest.Loose == nil:
		g.plan = g.batchPlan
	case isComplete && !g.dest.OnlyBatches:
		g.plan, err = convert.NewPlan(g.input, g.dest.Layout, options)
	}
	return err
}

func (g *rowGroup) isIndex(leaf int) bool { return g.index != nil && leaf == len(g.input.Leaves)-1 }

func (g *rowGroup) indexColumn(rowsBefore int64, rows int) batch.Column {
	c := g.input.Leaves[len(g.input.Leaves)-1].NewColumn()
	for row := range int64(rows) {
		c.AppendEntry(0, c.MaxDef)
		c.Data = batch.AppendInt(c.Data, g.index.Start+(rowsBefore+row)*g.index.Step, c.Width)
	}
	return c
}

func (g *rowGroup) feed(f *file, sink Sink) error {
	weight, fits := g.wholeWeight()
	if !fits {
		return g.stream(sink)
	}
	partition, err := g.partition()
	if errors.Is(err, errSeveralPartitions) {
		return g.stream(sink)
	}
	if err == nil {
		err = g.Load()
	}
	if err != nil {
		return err
	}
	return fromSink(sink.AddGroup(partition, g.Rows(), weight, func() ([]*parquetio.Chunk, error) {
		defer g.Unload()
		chunks, err := g.chunks()
		return chunks, f.wrapError(err)
	}))
}

func (g *rowGroup) stream(sink Sink) error {
	var everyRow []int32
	rowsBefore, absent := g.rowsBefore, make([][]int32, len(g.absent))
	return g.Scan(g.scratchDir, func(in *batch.Batch) error {
		if g.index != nil {
			in = &batch.Batch{Rows: in.Rows, Columns: append(slices.Clip(in.Columns), g.indexColumn(rowsBefore, in.Rows))}
		}
		out, err := g.batchPlan.Apply(in, rowsBefore)
		if err != nil {
			return err
		}
		for len(everyRow) < in.Rows {
			everyRow = append(everyRow, int32(len(everyRow)))
		}
		for i := range absent {
			if g.absent[i] {
				absent[i] = everyRow[:in.Rows]
			}
		}
		out.Absent, rowsBefore = absent, rowsBefore+int64(in.Rows)
		return fromSink(sink.Add(out))
	})
}

func (g *rowGroup) storedBytes() (total int64) {
	for leaf := range g.input.Leaves {
		if !g.isIndex(leaf) {
			stored, _ := g.Size(leaf)
			total += stored
		}
	}
	return total
}

// wholeWeight returns the memory needed to keep the group whole, and whether the group qualifies for that.
func (g *rowGroup) wholeWeight() (weight int64, fits bool) {
	const madeBytesPerRow = 16
	rows, stored := g.Rows(), g.storedBytes()
	if g.plan == nil || rows == 0 || rows < minWholeRows && stored < minWholeBytes || rows > maxWholeRows || stored > maxWholeBytes {
		return 0, false
	}
	var encoded, expanded, largest int64
	for _, rule := range g.plan {
		if rule.Source < 0 || g.isIndex(rule.Source) || rule.ShapeOnly {
			encoded += madeBytesPerRow * rows
			continue
		}
		switch _, decoded := g.Size(rule.Source); {
		case rule.Verbatim() && g.CanCopy(rule.Source):
			if largest = max(largest, decoded); g.CopyDecompresses(rule.Source) {
				expanded += decoded
			}
		case batch.Width(&g.input.Leaves[rule.Source].Field.Type) == 0:
			return 0, false // the footer does not give the size of strings once their dictionary is expanded
		default:
			encoded += decoded
		}
	}
	// A copied chunk may be a single page. Encoding holds three buffers: the column, its growth and the result.
	return stored + largest + 2*expanded + 3*encoded, largest <= maxCopiedChunkBytes && encoded <= maxEncodedBytes
}

// pages calls visit with the group's rows for one leaf of the table, a page at a time.
func (g *rowGroup) pages(leaf int, visit func(*batch.Column) error) error {
	rule, rowsBefore := &g.plan[leaf], g.rowsBefore
	apply := func(in *batch.Column, rows int) error {
		out, err := rule.Apply(in, rows, rowsBefore)
		if err != nil {
			return err
		}
		rowsBefore += int64(rows)
		return visit(&out)
	}
	switch rows := int(g.Rows()); {
	case rule.Source < 0:
		return apply(nil, rows)
	case g.isIndex(rule.Source):
		return apply(new(g.indexColumn(rowsBefore, rows)), rows)
	}
	return g.Pages(rule.Source, func(in *batch.Column) error { return apply(in, in.Rows()) })
}

var errSeveralPartitions = errors.New("the rows belong to several partitions")

// partition returns the partition values that all the group's rows share.
func (g *rowGroup) partition() ([][]byte, error) {
	values := make([][]byte, len(g.dest.PartitionBy))
	for i, leaf := range g.dest.PartitionBy {
		hasNull := false
		err := g.pages(leaf, func(c *batch.Column) error {
			hasNull = hasNull || c.Values() < len(c.Def)
			for v := range c.Values() {
				if values[i] == nil {
					values[i] = append([]byte{}, c.Value(v)...)
				}
				if !bytes.Equal(values[i], c.Value(v)) {
					return errSeveralPartitions
				}
			}
			if hasNull && values[i] != nil {
				return errSeveralPartitions
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

func (g *rowGroup) chunks() (_ []*parquetio.Chunk, err error) {
	chunks := make([]*parquetio.Chunk, len(g.plan))
	for leaf := range chunks {
		if chunks[leaf], err = g.chunk(leaf); err != nil {
			return chunks, err
		}
	}
	return chunks, g.CheckRowSizes(g.scratchDir)
}

func (g *rowGroup) chunk(leaf int) (*parquetio.Chunk, error) {
	if rule := &g.plan[leaf]; rule.Verbatim() && !g.isIndex(rule.Source) {
		if copied, err := g.CopyChunk(rule.Source); copied != nil || err != nil {
			return copied, err
		}
	}
	dest := &g.dest.Layout.Leaves[leaf]
	column := dest.NewColumn()
	err := g.pages(leaf, func(page *batch.Column) error {
		if len(column.Data)+page.Bytes() > 2*maxCopiedChunkBytes {
			return errors.New("a row group expands to more than 256 MiB in one column; write the file with smaller row groups")
		}
		column.Append(page)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return parquetio.Encode(dest, &column)
}
