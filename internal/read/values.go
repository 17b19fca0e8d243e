package read

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"iter"
	"reflect"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/govalue"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/internal/read/view"
)

var errStopped = errors.New("the caller wants no more rows")

// yielding returns an iterator that runs a scan, and ends with the scan's error. The scan returns errStopped once yield has returned false.
func yielding[Row any](scan func(yield func(Row, error) bool) error) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		if err := scan(yield); err != nil && !errors.Is(err, errStopped) {
			yield(*new(Row), err)
		}
	}
}

// JSON yields each row as a JSON object. It ends after an error.
func (r *Rows) JSON(ctx context.Context) iter.Seq2[json.RawMessage, error] {
	return yielding(func(yield func(json.RawMessage, error) bool) error {
		return r.Scan(ctx, func(b *batch.Batch) error {
			rows := textio.NewJSONRows(r.Projection.Layout, b)
			for range b.Rows {
				if !yield(rows.Next(nil), nil) {
					return errStopped
				}
			}
			return nil
		})
	})
}

// Values yields the rows that pass a condition as Go values. It ends after an error.
// With no names, it reads the columns that a struct has fields for, or else all columns.
func Values[Row any](ctx context.Context, r *Rows, names []string, where view.Condition) iter.Seq2[Row, error] {
	if len(names) == 0 {
		names = govalue.Columns(reflect.TypeFor[Row]())
	}
	return yielding(func(yield func(Row, error) bool) error {
		columns, err := r.columnsNamed(names)
		if err = cmp.Or(r.checkOpen(), err); err != nil {
			return err
		}
		var decoder *govalue.Decoder
		start := func(scan *view.Scan) (err error) {
			var nodes []batch.Node
			for _, column := range columns {
				nodes = append(nodes, *scan.Node(column))
			}
			decoder, err = govalue.NewDecoder(scan.Layout, nodes, reflect.TypeFor[Row]())
			return err
		}
		var row Row
		into := reflect.ValueOf(&row).Elem()
		return r.ScanWhere(ctx, columns, where, start, func(b *batch.Batch) error {
			decoder.Start(b)
			for range b.Rows {
				into.SetZero()
				if err := decoder.Next(into); err != nil {
					return err
				} else if !yield(row, nil) {
					return errStopped
				}
			}
			return ctx.Err()
		})
	})
}

// columnsNamed returns the positions of some columns, each once, or of all columns if there are no names.
func (r *Rows) columnsNamed(names []string) (columns []int, err error) {
	for _, name := range names {
		column, err := r.Projection.FindColumn(name)
		if err != nil {
			return nil, err
		}
		columns = append(columns, column)
	}
	for i := 0; len(names) == 0 && i < len(r.Schema().Fields); i++ {
		columns = append(columns, i)
	}
	slices.Sort(columns)
	return slices.Compact(columns), nil
}
