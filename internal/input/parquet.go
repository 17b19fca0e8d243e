package input

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/parquetio"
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
	return r.feedGroups(f, parquet, next, options, sink)
}

// feedGroups sends a file's row groups to the sink. next has what they all share.
func (r *Reader) feedGroups(f *file, parquet *parquetio.File, next rowGroup, options convert.Options, sink Sink) error {
	if err := next.makePlans(options); err != nil {
		return err
	}
	for i := range parquet.NumRowGroups() {
		g := next
		if g.RowGroup, g.number = parquet.RowGroup(i), i; f.object != nil {
			g.kept = f.object.keptRows(g.rowsBefore, g.Rows())
		}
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

	number int          // in its file
	kept   []batch.Span // the rows to read, or nil for all
	// reopen is set for an Object. It calls use with a row group that reads the file afresh, so that any goroutine may do so later.
	reopen func(number int, use func(*parquetio.RowGroup) error) error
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
	parts := g.planParts()
	if parts == nil {
		return g.stream(sink)
	}
	partition, err := g.partition()
	switch {
	case errors.Is(err, errSeveralPartitions):
		return g.stream(sink)
	case err != nil:
		return err
	case len(parts) > 1:
		return g.feedParts(f, sink, partition, parts)
	}
	if g.reopen == nil {
		if err := g.Load(); err != nil { // so that the next file can be opened meanwhile
			return err
		}
	}
	return fromSink(sink.AddGroup(partition, g.Rows(), []parquetio.Part{{Weight: parts[0].weight(), Encode: func(watch watchers) ([]*parquetio.Chunk, error) {
		chunks, err := g.wholeChunks(parts[0], watch)
		return chunks, f.wrapError(err)
	}}}))
}

// watchers gives the watcher for a leaf of the table. It may be nil.
type watchers = func(leaf int) parquetio.Watcher

// wholeChunks returns the chunks of a group that has one part. An Object's group is read only now, so that the reads go side by side.
func (g rowGroup) wholeChunks(p part, watch watchers) ([]*parquetio.Chunk, error) {
	if g.reopen != nil {
		err := g.reopen(g.number, func(again *parquetio.RowGroup) error {
			g.RowGroup = again
			return again.Load()
		})
		if err != nil {
			return nil, err
		}
	}
	defer g.Unload()
	chunks, err := g.chunks(p, watch)
	if err == nil {
		err = g.CheckRowSizes(g.scratchDir)
	}
	return chunks, err
}

// feedParts passes on a group whose parts are each read just before they are encoded.
func (g *rowGroup) feedParts(f *file, sink Sink, partition [][]byte, planned []part) error {
	var parts []parquetio.Part
	for _, p := range planned {
		parts = append(parts, parquetio.Part{First: p.first, Weight: p.weight(), Encode: func(watch watchers) (_ []*parquetio.Chunk, err error) {
			loaded := *g
			if loaded.RowGroup, err = g.LoadLeaves(g.sources(p.first, p.end)); err != nil {
				return nil, f.wrapError(err)
			}
			defer loaded.Unload()
			chunks, err := loaded.chunks(p, watch)
			return chunks, f.wrapError(err)
		}})
	}
	if err := sink.AddGroup(partition, g.Rows(), parts); err != nil {
		return fromSink(err)
	}
	return g.CheckRowSizes(g.scratchDir)
}

func (g *rowGroup) stream(sink Sink) error {
	rowsBefore, absent := g.rowsBefore, make([][]batch.Span, len(g.absent))
	return g.ScanRows(g.scratchDir, g.kept, func(in *batch.Batch) error {
		if g.index != nil {
			in = &batch.Batch{Rows: in.Rows, Columns: append(slices.Clip(in.Columns), g.indexColumn(rowsBefore, in.Rows))}
		}
		out, err := g.batchPlan.Apply(in, rowsBefore)
		if err != nil {
			return err
		}
		everyRow := []batch.Span{{End: uint32(in.Rows)}}
		for i := range absent {
			if g.absent[i] {
				absent[i] = everyRow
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

// chunks returns the chunks of a part. The leaves of a column are checked against each other, so they stay on one goroutine.
func (g *rowGroup) chunks(p part, watch watchers) ([]*parquetio.Chunk, error) {
	const helpersBytes, mostHelpers = 16 << 20, 3 // each helper may hold a page that the part's weight does not count
	chunks, layout := make([]*parquetio.Chunk, p.end-p.first), g.dest.Layout
	columns := layout.Columns[layout.Leaves[p.first].Column : layout.Leaves[p.end-1].Column+1]
	return chunks, base.Spread(len(columns), int(min(helpersBytes/(p.largest+1), mostHelpers)), func(i int) (err error) {
		for leaf := columns[i].First; leaf < columns[i].End && err == nil; leaf++ {
			chunks[leaf-p.first], err = g.chunk(leaf, watch)
		}
		return err
	})
}

func (g *rowGroup) chunk(leaf int, watch watchers) (*parquetio.Chunk, error) {
	if rule := &g.plan[leaf]; rule.Verbatim() && !g.isIndex(rule.Source) {
		var watcher parquetio.Watcher
		if watch != nil {
			watcher = watch(leaf)
		}
		if copied, err := g.CopyWatched(rule.Source, watcher); copied != nil || err != nil {
			return copied, err
		}
	}
	dest := &g.dest.Layout.Leaves[leaf]
	if rule := &g.plan[leaf]; g.convertsByPage(rule) {
		apply := func(in *batch.Column) (batch.Column, error) { return rule.Apply(in, 0, 0) }
		converted, err := g.ConvertChunk(&parquetio.ChunkSpec{Source: rule.Source, Leaf: dest, Convert: apply})
		if errors.As(err, new(*convert.RowError)) { // its row number is wrong
			err = cmp.Or(g.pages(leaf, func(*batch.Column) error { return nil }), err)
		}
		return converted, err
	}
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
