package source

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"lakefs-mount/internal/arrowmeta"
	"lakefs-mount/internal/batch"
	"lakefs-mount/internal/convert"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// A row group within these bounds is stored as one, so that its chunks can be
// adopted. A smaller one joins its neighbours, and a larger one is cut up.
const (
	minWholeRows, minWholeBytes = 16 << 10, 1 << 20
	maxWholeRows, maxWholeBytes = 2 << 20, 72 << 20
	maxWholeDecodedBytes        = 256 << 20
)

func (s *Set) feedParquet(f *file, r *io.SectionReader, target Target, defaults map[int][]byte, sink Sink) error {
	parquet, err := parquetio.Open(r, r.Size())
	if err != nil {
		return err
	}
	options := convert.Options{Defaults: defaults, Declared: target.Declared}
	for _, name := range parquet.PandasIndex().Unnamed {
		if target.Layout.Schema.Find(name) < 0 {
			options.Ignored = append(options.Ignored, name)
			s.notice("left out %q, a pandas index with no name; to keep it, name the index before writing the file", name)
		}
	}
	next := rowGroup{input: batch.NewLayout(inputSchema(parquet)), index: parquet.PandasIndex().Range, target: target}
	if next.plan, err = convert.NewPlan(next.input, target.Layout, options); err != nil {
		return err
	}
	for i := range parquet.Groups() {
		g := next
		g.Group = parquet.Group(i)
		if err := g.feed(f, sink); err != nil {
			return err
		}
		stored, _ := g.Size()
		s.advance(stored)
		next.rowsBefore += g.Rows()
	}
	return nil
}

// inputSchema returns a copy of the file's columns, and last, a named index that pandas stored only as a range.
func inputSchema(parquet *parquetio.File) schema.Schema {
	fields := slices.Clone(parquet.Schema().Fields)
	if index := parquet.PandasIndex().Range; index != nil {
		fields = append(fields, schema.Field{Name: index.Name, Type: schema.Type{Kind: schema.Int64}})
	}
	return schema.Schema{Fields: fields}
}

// rowGroup is a row group of an input on its way into a table.
type rowGroup struct {
	*parquetio.Group
	input      *batch.Layout
	index      *arrowmeta.RangeIndex // makes the last leaf of input, if set
	target     Target
	plan       convert.Plan
	rowsBefore int64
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
	if !g.canStayWhole() {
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
	const workingBytesPerRow = 16
	stored, _ := g.Size()
	return fromSink(sink.AddGroup(partition, g.Rows(), stored+workingBytesPerRow*g.Rows(), func() ([]*parquetio.Chunk, error) {
		chunks, err := g.chunks()
		return chunks, f.blame(err)
	}))
}

func (g *rowGroup) stream(sink Sink) error {
	rowsBefore := g.rowsBefore
	return g.Scan(func(in *batch.Batch) error {
		if g.index != nil {
			in = &batch.Batch{Rows: in.Rows, Columns: append(slices.Clip(in.Columns), g.indexColumn(rowsBefore, in.Rows))}
		}
		out, err := g.plan.Apply(in, rowsBefore)
		if err != nil {
			return err
		}
		rowsBefore += int64(in.Rows)
		return fromSink(sink.Add(out))
	})
}

func (g *rowGroup) canStayWhole() bool {
	stored, decoded := g.Size()
	if rows := g.Rows(); rows == 0 || rows < minWholeRows && stored < minWholeBytes ||
		rows > maxWholeRows || stored > maxWholeBytes || decoded > maxWholeDecodedBytes {
		return false
	}
	// The footer does not tell how large strings are once they leave their dictionary.
	return !slices.ContainsFunc(g.plan, func(rule convert.Rule) bool {
		return rule.Source >= 0 && batch.Width(&g.input.Leaves[rule.Source].Field.Type) == 0 &&
			(!rule.Verbatim() || !g.Adoptable(rule.Source))
	})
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
	values := make([][]byte, len(g.target.PartitionBy))
	for i, leaf := range g.target.PartitionBy {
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

func (g *rowGroup) chunks() (chunks []*parquetio.Chunk, err error) {
	chunks = make([]*parquetio.Chunk, len(g.plan))
	for leaf := 0; leaf < len(chunks) && err == nil; leaf++ {
		chunks[leaf], err = g.chunk(leaf)
	}
	return chunks, err
}

func (g *rowGroup) chunk(leaf int) (*parquetio.Chunk, error) {
	if rule := &g.plan[leaf]; rule.Verbatim() && !g.isIndex(rule.Source) {
		if adopted, err := g.Adopt(rule.Source); adopted != nil || err != nil {
			return adopted, err
		}
	}
	target := &g.target.Layout.Leaves[leaf]
	column := target.NewColumn()
	err := g.pages(leaf, func(page *batch.Column) error {
		if len(column.Data)+page.Bytes() > 2*maxWholeDecodedBytes {
			return errors.New("a row group expands to more than 512 MiB in one column; write the file with smaller row groups")
		}
		column.Append(page)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return parquetio.Encode(target, &column)
}
