package sql

import (
	"context"
	"slices"
	"strconv"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/schema"
)

// listing is a result that comes from the metadata.
type listing struct {
	Printer
	layout *batch.Layout
	row    *batch.Batch
}

func (r *run) newListing(columns string) (*listing, error) {
	s, err := schema.Parse(columns)
	if err != nil {
		return nil, err
	}
	layout := batch.NewLayout(s)
	return &listing{r.print(layout), layout, layout.NewBatch()}, nil
}

// add takes the text of each cell, which is empty for null.
func (l *listing) add(cells ...string) error {
	l.row.Reset()
	for i, text := range cells {
		c := &l.row.Columns[i]
		if text == "" {
			c.AppendEntry(0, 0)
			continue
		}
		value, err := scalar.Parse(nil, &l.layout.Leaves[i].Field.Type, []byte(text))
		if err != nil {
			return err
		}
		c.AppendEntry(0, c.MaxDef)
		c.AppendValue(value)
	}
	l.row.Rows = 1
	return l.Write(l.row)
}

func number(n int64) string { return strconv.FormatInt(n, 10) }

func (r *run) showTables(ctx context.Context) error {
	if _, err := lake.Open(r.lake.Dir); err != nil {
		return err
	}
	tables, err := r.lake.Tables(ctx)
	if err != nil {
		return err
	}
	list, err := r.newListing("name string, version int64, rows int64, updated timestamptz")
	for i := 0; i < len(tables) && err == nil; i++ {
		err = list.add(tables[i].Name, number(tables[i].Version), number(tables[i].Rows), tables[i].Updated.String())
	}
	if err != nil {
		return err
	}
	return list.Close()
}

func (r *run) describe(ctx context.Context, s *sqltext.Describe) error {
	table, err := r.table(ctx, s.Table)
	if err != nil {
		return err
	}
	info, err := table.Info(ctx)
	columns := info.Schema
	if err == nil && s.AsOf != nil {
		err = r.within(ctx, inOrder, func(sc *scope) error {
			rows, err := sc.version(*s.AsOf)
			if err == nil {
				columns = rows.Schema()
			}
			return err
		})
	}
	if err != nil {
		return err
	}
	list, err := r.newListing("column_name string, column_type string, nullable bool, key bool, precombine bool, partition bool")
	for i := 0; i < len(columns.Fields) && err == nil; i++ {
		f := &columns.Fields[i]
		isAmong := func(names []string) bool { // by id, as it may have been renamed since
			return slices.ContainsFunc(names, func(name string) bool { return info.Schema.Fields[info.Schema.Find(name)].ID == f.ID })
		}
		isKey, truth := isAmong(info.Key), strconv.FormatBool
		err = list.add(f.Name, f.Type.String(), truth(!f.Required && !isKey), truth(isKey), truth(isAmong(info.Precombine)), truth(isAmong(info.PartitionBy)))
	}
	if err != nil {
		return err
	}
	return list.Close()
}

func (r *run) history(ctx context.Context, s *sqltext.History) error {
	table, err := r.table(ctx, s.Table)
	if err != nil {
		return err
	}
	left, err := strconv.ParseUint(s.Limit.String(), 10, 64)
	if err != nil && !s.Limit.IsEmpty() {
		return s.Limit.Errorf("expected a number")
	}
	list, err := r.newListing("version int64, time timestamptz, operation string, inserted int64, updated int64, deleted int64, rows int64, " +
		"user string, message string, txn_id string, predicate string")
	if err != nil {
		return err
	}
	for c, err := range table.History(ctx) {
		if left == 0 && !s.Limit.IsEmpty() {
			break
		}
		if left--; err == nil {
			err = list.add(number(c.Version), c.Time.String(), c.Operation, number(c.Inserted), number(c.Updated), number(c.Deleted), number(c.Rows),
				c.User, c.Message, c.TxnID, c.Predicate)
		}
		if err != nil {
			return err
		}
	}
	return list.Close()
}
