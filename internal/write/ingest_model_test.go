package write_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain/check"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/internal/write/writetest"
)

type modelRow struct{ ID, P, V int }

func (r modelRow) String() string { return fmt.Sprintf(`{"id":%d,"p":%d,"v":%d}`, r.ID, r.P, r.V) }

func parseModelRow(text string) (r modelRow) {
	must(0, json.Unmarshal([]byte(text), &r))
	return r
}

func textsOf(rows []modelRow) (texts []string) {
	for _, r := range rows {
		texts = append(texts, r.String())
	}
	return texts
}

// modelChanges returns the least changes that turn one list of rows into another.
func modelChanges(before, after []modelRow, isKeyed bool) (changes []string) {
	came, left := slices.Clone(after), []modelRow(nil)
	for _, r := range before {
		if i := slices.Index(came, r); i >= 0 {
			came = slices.Delete(came, i, i+1)
		} else {
			left = append(left, r)
		}
	}
	note := func(rows, others []modelRow, single, paired string) {
		for _, r := range rows {
			kind := single
			if isKeyed && slices.ContainsFunc(others, func(other modelRow) bool { return other.ID == r.ID }) {
				kind = paired
			}
			changes = append(changes, kind+" "+r.String())
		}
	}
	note(left, came, manifest.Delete, manifest.Preimage)
	note(came, left, manifest.Insert, manifest.Postimage)
	return slices.Sorted(slices.Values(changes))
}

// changesOf returns the changes of a version, as modelChanges spells them.
func changesOf(t *testing.T, table *writetest.Table, version int64) (changes []string) {
	for _, row := range writetest.ReadFolder(t, table.Tree, fmt.Sprint("t/changes/", version)) {
		values, rest, _ := strings.Cut(row, `,"_change_type":"`)
		kind, _, _ := strings.Cut(rest, `"`)
		changes = append(changes, kind+" "+values+"}")
	}
	return slices.Sorted(slices.Values(changes))
}

func expectSound(t *testing.T, table *writetest.Table) {
	t.Helper()
	if faults := must(check.Run(t.Context(), table.Tree, check.Options{})).Faults; len(faults) > 0 {
		t.Fatalf("check finds %v", faults)
	}
}

type ingestModel struct {
	*rand.Rand
	table   *writetest.Table
	isKeyed bool
	rows    []modelRow
}

func (m *ingestModel) newRows(most int) (rows []modelRow) {
	for range m.IntN(most + 1) {
		rows = append(rows, modelRow{m.IntN(map[bool]int{true: 60, false: 4}[m.isKeyed]), m.IntN(2), m.IntN(3)})
	}
	return rows
}

func (m *ingestModel) file(rows []modelRow) string {
	texts := textsOf(rows)
	return writetest.EngineFile(m.table.Lake, writetest.Encode(numbered("id int64, p int, v int"), texts[:len(texts)/2], texts[len(texts)/2:]))
}

// step returns a random operation, and the rows that it leaves.
func (m *ingestModel) step(t *testing.T) (writetest.Operation, []modelRow) {
	added := m.newRows(5)
	switch m.IntN(8) {
	case 0, 1: // an append, less rows that it deletes again
		file, after := write.IngestFile{Name: m.file(added), Skip: roaring.New()}, slices.Clone(m.rows)
		for i, r := range added {
			if m.IntN(3) == 0 {
				file.Skip.AddInt(i)
			} else {
				after = append(after, r)
			}
		}
		return writetest.Ingest{Files: []write.IngestFile{file}}, after
	case 2: // a stream's upsert
		gone, match := append(m.newRows(4), added...), write.IngestMatch{Columns: []int32{2, 1}}
		if match.Name = m.file(gone); m.isKeyed && m.IntN(3) > 0 {
			match.Columns = []int32{1}
		}
		kept := slices.DeleteFunc(slices.Clone(m.rows), func(r modelRow) bool {
			return slices.ContainsFunc(gone, func(g modelRow) bool { return g.ID == r.ID && (len(match.Columns) == 1 || g.P == r.P) })
		})
		return writetest.Ingest{Files: []write.IngestFile{{Name: m.file(added)}}, Matches: []write.IngestMatch{match}}, append(kept, added...)
	case 3:
		return writetest.Ingest{Removed: allFiles(t, m.table), Compacts: true, AlwaysCommits: true}, m.rows
	}
	after, becomes := m.newRows(1), map[string]string{}
	op := writetest.EngineEdit{CopiesOnWrite: m.IntN(2) == 0, Inserts: textsOf(after), Change: func(row string) string { return becomes[row] }}
	for _, r := range m.rows {
		if _, isDecided := becomes[r.String()]; !isDecided {
			choices := append([]string{"", modelRow{r.ID, m.IntN(2), m.IntN(3)}.String(), modelRow{r.ID ^ 1, r.P, r.V}.String()}, slices.Repeat([]string{r.String()}, 7)...)
			becomes[r.String()] = choices[m.IntN(len(choices))]
		}
		if row := becomes[r.String()]; row != "" {
			after = append(after, parseModelRow(row))
		}
	}
	return op, after
}

func hasEqualKeys(rows []modelRow) bool {
	seen := map[int]bool{}
	for _, r := range rows {
		seen[r.ID] = true
	}
	return len(seen) < len(rows)
}

func TestIngestAgreesWithAModel(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			m := ingestModel{Rand: rand.New(rand.NewPCG(seed, 0)), isKeyed: seed&1 == 0}
			create := write.Create{Schema: numbered("id int64, p int8, v int"), PartitionBy: []string{"p"}}
			if m.isKeyed {
				create.Key, create.Precombine = []string{"id"}, []string{"v"}[:seed>>2&1]
			}
			if seed&2 == 0 {
				create.Options = map[string]string{lake.MergeOption: string(lake.MergeOnWrite)}
			}
			m.table = writetest.New(t, create)
			m.table.Lake.AutoCompaction.Files = 3
			for step := range 30 {
				op, after := m.step(t)
				result, err := op.Run(t.Context(), m.table.Table, write.Options{})
				if isRefused := m.isKeyed && hasEqualKeys(after); isRefused != errors.As(err, new(*keyed.DuplicateKeyError)) || !isRefused && err != nil {
					t.Fatalf("step %d, from %v to %v, gives %v", step, m.rows, after, err)
				} else if isRefused {
					after = m.rows
				}
				var changes []string
				if err == nil && !result.Unchanged {
					changes = changesOf(t, m.table, result.Version)
				}
				if want := modelChanges(m.rows, after, m.isKeyed); !slices.Equal(changes, want) {
					t.Fatalf("step %d changes\n%v; want\n%v", step, changes, want)
				}
				m.rows = after
				m.table.Expect("t/latest", textsOf(after)...)
			}
			expectSound(t, m.table)
		})
	}
}
