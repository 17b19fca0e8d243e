package sql

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/read/view"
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
	// isFound says for each row of the slice whether the table has its key. With skipsFound, feed leaves those rows out.
	isFound    []bool
	skipsFound bool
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
	leaves := leavesOf(c.layout, c.used)
	held, picked, out := c.newBatch(leaves), c.newBatch(leaves), c.layout.NewBatch()
	var (
		picker batch.Picker
		buffer []byte
		kept   []int32
	)
	first := 0
	for _, b := range c.slice {
		kept = kept[:0]
		for row := range b.rows {
			if !c.skipsFound || !c.isFound[first+row] {
				kept = append(kept, int32(row))
			}
		}
		if first += b.rows; len(kept) == 0 {
			continue
		}
		if err := c.file.Get(b.columns, &buffer, held.Columns); err != nil {
			return err
		}
		rows := held
		if held.Rows = b.rows; len(kept) < b.rows {
			rows = picked
			picked.Reset()
			picker.Index(held)
			picker.Pick(picked, kept)
		}
		for i, leaf := range leaves {
			out.Columns[leaf] = rows.Columns[i]
		}
		out.Rows = len(kept)
		if err := visit(out); err != nil {
			return err
		}
	}
	return nil
}

// newBatch returns a batch of only some leaves.
func (c *sourceCopy) newBatch(leaves []int) *batch.Batch {
	b := new(batch.Batch)
	for _, leaf := range leaves {
		b.Columns = append(b.Columns, c.layout.Leaves[leaf].NewColumn())
	}
	return b
}

// lookUp returns the table's rows that have the keys of the current slice, and sets isFound.
func (c *sourceCopy) lookUp(ctx context.Context, table view.Relation) (*view.Found, error) {
	finder, err := table.NewFinder(ctx)
	if err != nil {
		return nil, err
	}
	defer finder.Close()
	sorter := &spill.Sorter{Dir: c.file.Dir, Sizes: spill.DefaultSizes}
	defer sorter.Close()
	var number, last []byte
	c.isFound = c.isFound[:0]
	err = c.eachKey(func(key []byte) error {
		number, c.isFound = binary.AppendUvarint(number[:0], uint64(len(c.isFound))), append(c.isFound, false)
		if key == nil {
			return nil
		}
		return sorter.Add(key, number)
	})
	if err != nil {
		return nil, err
	}
	isFound := false
	return &finder.Found, sorter.Each(func(key, number []byte) (err error) {
		if !bytes.Equal(key, last) {
			last = append(last[:0], key...)
			isFound, err = finder.Find(key)
		}
		row, _ := batch.CutNumber(number)
		c.isFound[row] = isFound
		return err
	})
}

// eachKey visits the encoded key of each row of the current slice. A key with a null, which no stored row has, is nil.
func (c *sourceCopy) eachKey(visit func(key []byte) error) (err error) {
	var (
		picker      batch.Picker
		encoders    []scalar.KeyEncoder
		buffer, key []byte
	)
	for _, column := range c.key {
		encoders = append(encoders, scalar.NewKeyEncoder(&c.layout.Schema.Fields[column].Type))
	}
	held := c.newBatch(leavesOf(c.layout, c.key))
	for _, b := range c.slice {
		if err := c.file.Get(b.keys, &buffer, held.Columns); err != nil {
			return err
		}
		held.Rows = b.rows
		picker.Index(held)
		for row := 0; row < b.rows && err == nil; row++ {
			key = key[:0]
			for i, encode := range encoders {
				value, hasValue := picker.Scalar(i, row)
				if !hasValue {
					key = nil
					break
				}
				key = encode(key, value)
			}
			err = visit(key)
		}
	}
	return err
}
