package diff

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/schema"
)

// The values of RowChange.Change.
const (
	Insert = "insert"
	Update = "update"
	Delete = "delete"
)

// RowChange is documented as versions.RowChange.
type RowChange struct {
	Change  string          `json:"change"`
	Key     json.RawMessage `json:"key,omitempty"`
	Changed []string        `json:"changed,omitempty"`
	Before  json.RawMessage `json:"before,omitempty"`
	After   json.RawMessage `json:"after,omitempty"`

	columns       *columns
	before, after cells
}

// cells is the JSON of each column of a row. It is nil for no row.
type cells [][]byte

// columns is the layout in which the two sides of a comparison are shown.
type columns struct {
	fields []schema.Field
	key    []int
	all    []int    // the key columns first
	names  [][]byte // as JSON
}

func columnsOf(t view.Table) *columns {
	c := &columns{fields: t.Schema.Fields, key: t.Key, all: slices.Clone(t.Key)}
	for i, f := range c.fields {
		name, _ := jsontext.AppendQuote(nil, f.Name) // a name is UTF-8
		if c.names = append(c.names, name); !slices.Contains(c.key, i) {
			c.all = append(c.all, i)
		}
	}
	return c
}

// appendNext appends the next row of a batch, in the form that cutCells reads.
func (c *columns) appendNext(dst []byte, rows *textio.JSONRows) []byte {
	var cell []byte
	for i := range c.fields {
		cell = rows.Value(cell[:0], i)
		dst = batch.AppendSized(dst, cell)
	}
	return dst
}

func (c *columns) cutCells(encoded []byte) cells {
	row := make(cells, len(c.fields))
	for i := range row {
		row[i], encoded = batch.CutSized(encoded)
	}
	return row
}

// change describes what became of a row. Either side may be nil.
func (c *columns) change(before, after cells) RowChange {
	r := RowChange{Change: Update, Before: c.object(before, nil), After: c.object(after, nil), columns: c, before: before, after: after}
	switch {
	case before == nil:
		r.Change = Insert
	case after == nil:
		r.Change = Delete
	default:
		for i, f := range c.fields {
			if !bytes.Equal(before[i], after[i]) {
				r.Changed = append(r.Changed, f.Name)
			}
		}
	}
	if len(c.key) > 0 {
		r.Key = c.object(r.newest(), c.key)
	}
	return r
}

// object returns some columns of a row as a JSON object, or all of them if none are given.
func (c *columns) object(row cells, only []int) (text json.RawMessage) {
	if row == nil {
		return nil
	}
	for i := range cmp.Or(len(only), len(row)) {
		if only != nil {
			i = only[i]
		}
		text = append(append(append(append(text, ','), c.names[i]...), ':'), row[i]...)
	}
	text[0] = '{'
	return append(text, '}')
}

func (r RowChange) newest() cells {
	if r.after != nil {
		return r.after
	}
	return r.before
}

// String gives the row in a line, as in `~ id=7  name: "Ada" -> "Ada King"`.
func (r RowChange) String() string {
	if r.columns == nil {
		return ""
	}
	marks := map[string]string{Insert: "+ ", Update: "~ ", Delete: "- "}
	return marks[r.Change] + r.describe(r.columns.all)
}

// describe gives the values of some columns. Of an update, it gives only the key and the changed cells.
func (r RowChange) describe(which []int) string {
	var parts []string
	for _, i := range which {
		f := &r.columns.fields[i]
		if r.Change != Update || slices.Contains(r.columns.key, i) {
			parts = append(parts, label(f.Name)+"="+cellText(f, r.newest()[i]))
		} else if !bytes.Equal(r.before[i], r.after[i]) {
			parts = append(parts, fmt.Sprintf("%s: %s -> %s", label(f.Name), cellText(f, r.before[i]), cellText(f, r.after[i])))
		}
	}
	return strings.Join(parts, "  ")
}

// cellText returns a cell's JSON, in which text has quotes, and so is never taken for NULL or for a mark.
func cellText(f *schema.Field, cell []byte) string {
	if string(cell) == "null" && !f.Required {
		return "NULL"
	}
	return strings.ReplaceAll(string(cell), "\t", "") // in JSON, a raw tab is always white space
}
