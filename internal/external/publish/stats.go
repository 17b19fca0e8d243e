package publish

import (
	"slices"

	"github.com/go-json-experiment/json"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/external/delta"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// leavesWithStats is Delta's own default, which keeps the log of a wide table small.
const leavesWithStats = 32

// byField nests as the schema's structs do.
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

// statsOf gives bounds for all the columns that can have them, or for none: deltalake
// takes one that is missing beside others for null, and then a filter on it finds no rows.
func (t *table) statsOf(file *parquetio.File) (delta.Stats, error) {
	s := stats{MinValues: byField{}, MaxValues: byField{}, NullCount: byField{}}
	for group := range file.NumRowGroups() {
		s.NumRecords += file.RowGroup(group).Rows()
	}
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
