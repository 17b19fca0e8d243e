package sql

import (
	"bytes"
	"context"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/column/spill"
)

// sourceCopy holds the rows of an edit's source in a temporary file, and feeds them to DuckDB a slice at a time. A
// temporary table of DuckDB would stay in memory up to the engine's limit.
type sourceCopy struct {
	layout *batch.Layout // with all the source's columns
	used   []int         // the columns that the copy holds, ascending
	key    []int         // the column that is equal to each key column of the table

	file   spill.File
	slices [][]copiedBatch
	slice  []copiedBatch // what feed gives
}

// copiedBatch locates a batch in the file. Its key columns are stored once more on their own, for the lookup.
type copiedBatch struct {
	rows          int
	columns, keys spill.Extent
}

// leavesOf returns the leaves of some columns.
func leavesOf(layout *batch.Layout, columns []int) (leaves []int) {
	for _, column := range columns {
		for n, leaf := layout.Node(column), 0; n.First+leaf < n.End; leaf++ {
			leaves = append(leaves, n.First+leaf)
		}
	}
	return leaves
}

// fill runs a query of the used columns, and cuts its rows into slices of about sliceRows.
func (c *sourceCopy) fill(query *prepared, sliceRows int64) error {
	layout, rows := layoutOf(query.Columns()), sliceRows
	keys := make([]batch.Column, len(c.key))
	return query.each(layout, func(b *batch.Batch) (err error) {
		if rows >= sliceRows {
			c.slices, rows = append(c.slices, nil), 0
		}
		for i, column := range c.key {
			keys[i] = b.Columns[layout.Node(slices.Index(c.used, column)).First]
		}
		copied, last := copiedBatch{rows: b.Rows}, &c.slices[len(c.slices)-1]
		if copied.columns, err = c.file.Put(b.Columns...); err == nil {
			copied.keys, err = c.file.Put(keys...)
		}
		*last, rows = append(*last, copied), rows+int64(b.Rows)
		return err
	})
}

// feed is the Feed of a duck.Table.
func (c *sourceCopy) feed(_ context.Context, _ []bool, visit func(*batch.Batch) error) error {
	out, leaves := c.layout.NewBatch(), leavesOf(c.layout, c.used)
	held := c.newColumns(leaves)
	var buffer []byte
	for _, b := range c.slice {
		if err := c.file.Get(b.columns, &buffer, held); err != nil {
			return err
		}
		for i, leaf := range leaves {
			out.Columns[leaf] = held[i]
		}
		out.Rows = b.rows
		if err := visit(out); err != nil {
			return err
		}
	}
	return nil
}

func (c *sourceCopy) newColumns(leaves []int) (columns []batch.Column) {
	for _, leaf := range leaves {
		columns = append(columns, c.layout.Leaves[leaf].NewColumn())
	}
	return columns
}

// keys implements view.Keys for the current slice. It leaves out a key with a null, which no row of a table has.
func (c *sourceCopy) keys(visit func(key []byte) error) error {
	sorter := &spill.Sorter{Dir: c.file.Dir, Sizes: spill.DefaultSizes}
	defer sorter.Close()
	if err := c.eachKey(func(key []byte) error { return sorter.Add(key, nil) }); err != nil {
		return err
	}
	var last []byte
	return sorter.Each(func(key, _ []byte) error {
		if bytes.Equal(key, last) {
			return nil
		}
		last = append(last[:0], key...)
		return visit(key)
	})
}

func (c *sourceCopy) eachKey(visit func(key []byte) error) (err error) {
	var (
		picker      batch.Picker
		encoders    []scalar.KeyEncoder
		buffer, key []byte
	)
	for _, column := range c.key {
		encoders = append(encoders, scalar.NewKeyEncoder(&c.layout.Schema.Fields[column].Type))
	}
	held := &batch.Batch{Columns: c.newColumns(leavesOf(c.layout, c.key))}
	for _, b := range c.slice {
		if err := c.file.Get(b.keys, &buffer, held.Columns); err != nil {
			return err
		}
		held.Rows = b.rows
		picker.Index(held)
		for row := 0; row < b.rows && err == nil; row++ {
			var value []byte
			hasValue := true
			key = key[:0]
			for i := 0; i < len(encoders) && hasValue; i++ {
				if value, hasValue = picker.Scalar(i, row); hasValue {
					key = encoders[i](key, value)
				}
			}
			if hasValue {
				err = visit(key)
			}
		}
	}
	return err
}
