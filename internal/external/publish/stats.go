package publish

import (
	"context"
	"net/url"
	"slices"

	"github.com/go-json-experiment/json"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/external/delta"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// leavesWithStats is Delta's own default, which keeps the log of a wide table small.
const leavesWithStats = 32

// byField holds a value for each field, nested as the schema's structs are.
type byField map[string]any

func (m byField) set(path []string, value any) {
	for _, name := range path[:len(path)-1] {
		if m[name] == nil {
			m[name] = byField{}
		}
		m = m[name].(byField)
	}
	m[path[len(path)-1]] = value
}

type stats struct {
	NumRecords int64   `json:"numRecords"`
	MinValues  byField `json:"minValues,omitempty"`
	MaxValues  byField `json:"maxValues,omitempty"`
	NullCount  byField `json:"nullCount,omitempty"`
}

func countRows(files []*delta.Add) (rows int64) {
	for _, add := range files {
		var s struct {
			NumRecords int64 `json:"numRecords"`
		}
		_ = json.Unmarshal([]byte(add.Stats), &s) // another writer's file may have none
		rows += s.NumRecords
	}
	return rows
}

// statsOf returns a file's row count and, for its first leavesWithStats columns and struct fields, null counts and bounds. It gives bounds
// for all the columns that can have them, or for none: deltalake 1.5 takes a missing bound beside others for null, and a filter on that
// column then finds no rows.
func (t *table) statsOf(file *parquetio.File) (delta.Stats, error) {
	s := stats{NumRecords: file.NumRows(), MinValues: byField{}, MaxValues: byField{}, NullCount: byField{}}
	taken, isBounded := 0, true
	for i := range t.layout.Leaves {
		leaf := &t.layout.Leaves[i]
		if leaf.MaxRep > 0 || slices.Contains(t.partitionBy, leaf.Column) || taken == leavesWithStats {
			continue
		}
		taken++
		nulls, err := countNulls(file, i)
		if err != nil {
			return "", err
		}
		s.NullCount.set(leaf.Path, nulls)
		if kind := leaf.Field.Type.Kind; nulls == s.NumRecords || kind == schema.Binary || kind == schema.Bool || !isBounded {
			continue
		}
		least, most, err := boundsOf(file, i, new(durationAsInt(leaf.Field.Type)))
		if err != nil {
			return "", err
		}
		isBounded = least != nil && most != nil
		s.MinValues.set(leaf.Path, least)
		s.MaxValues.set(leaf.Path, most)
	}
	if !isBounded {
		s.MinValues, s.MaxValues = nil, nil
	}
	text, err := json.Marshal(s, json.Deterministic(true))
	return delta.Stats(text), err
}

func countNulls(file *parquetio.File, leaf int) (nulls int64, err error) {
	for i := 0; i < file.NumRowGroups() && err == nil; i++ {
		if group := file.RowGroup(i); group.Bounds(leaf).HasNulls {
			err = group.DictionaryPages(leaf, func(page, _ *batch.Column, _ []uint32) error {
				nulls += int64(len(page.Def) - batch.Count(page.Def, page.MaxDef))
				return nil
			})
		}
	}
	return nulls, err
}

// statsRevision counts the corrections to exported statistics. Revision 1 rounds the bounds of wide decimals outwards.
const statsRevision = 1

// correctStats computes the statistics of kept files again, for an export that an earlier release made. Adding a file again replaces its
// statistics, and changes no row.
func (d *destination) correctStats(ctx context.Context, t *table, c *change) error {
	isWideDecimal := func(f schema.Field) bool { return f.Type.Kind == schema.Decimal && f.Type.Precision > doubleDigits }
	if !convert.AnyField(isWideDecimal, t.schema.Fields...) {
		return nil
	}
	for i, add := range c.kept {
		name, _ := url.PathUnescape(add.Path) // intactFiles has already parsed this path
		stats, err := d.readStats(ctx, t, name)
		if err != nil {
			return d.folder.Fault(name, err)
		}
		if stats != add.Stats {
			restated := *add
			restated.Stats, restated.DataChange = stats, false
			c.kept[i], c.corrected = &restated, append(c.corrected, &restated)
		}
	}
	return nil
}

func (d *destination) readStats(ctx context.Context, t *table, name string) (delta.Stats, error) {
	object, err := d.folder.Open(ctx, name)
	if err != nil {
		return "", err
	}
	defer func() { _ = object.Close() }()
	file, _, err := parquetio.OpenExternal(object, object.Size())
	if err != nil {
		return "", err
	}
	return t.statsOf(file)
}
