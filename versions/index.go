package versions

import (
	"slices"

	"lakefs-mount/internal/keyindex"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// retyping compares a definition's key and precombine columns with those of an earlier schema.
func retyping(was schema.Schema, d meta.Definition) keyed.Retyping {
	retyped := func(ids []int32) (columns []keyed.Retyped) {
		for _, id := range ids {
			columns = append(columns, keyed.Retyped{Field: *fieldWithID(d.Schema, id), Was: fieldWithID(was, id).Type})
		}
		return columns
	}
	return keyed.Retyping{Key: retyped(d.Key), Precombine: retyped(d.Precombine)}
}

// olderRuns describes the runs of a state to a later definition.
func olderRuns(s state) meta.OlderRuns {
	d, older := s.definition, meta.OlderRuns{LastRun: s.entry.LastRun}
	for _, f := range d.Schema.Fields {
		if slices.Contains(d.Key, f.ID) || slices.Contains(d.Precombine, f.ID) {
			older.Columns.Fields = append(older.Columns.Fields, f)
		}
	}
	return older
}

// runsIn returns an index that answers in the types of a definition.
func runsIn(d meta.Definition, stacked []meta.StackedRun) []keyindex.Run {
	var runs []keyindex.Run
	for _, run := range stacked {
		if columns, isOlder := columnsOfRun(d, run); isOlder {
			run.Older = retyping(columns, d).Translator()
		}
		if run.Entries > 0 {
			runs = append(runs, run.Run)
		}
	}
	return runs
}

// columnsOfRun returns columns among which are the key and precombine ones as a run of a definition's index has them.
func columnsOfRun(d meta.Definition, run meta.StackedRun) (_ schema.Schema, isOlder bool) {
	if at := slices.IndexFunc(d.OlderRuns, func(o meta.OlderRuns) bool { return run.Number <= o.LastRun }); at >= 0 {
		return d.OlderRuns[at].Columns, true
	}
	return d.Schema, false
}

// keyedTable returns the table at the start of a turn, with an index that answers in the types of a definition.
func (s *turnState) keyedTable(d meta.Definition) keyed.Table {
	return keyed.Table{Revision: s.revision, Runs: runsIn(d, s.runs), DigestsFrom: d.DigestsFrom, MarkersFrom: s.entry.TombstonesFrom}
}

// stack numbers the runs that are new, which lie on top of those that are left of the old.
func stack(runs []keyindex.Run, old []meta.StackedRun, lastNumber int64) []meta.StackedRun {
	stacked := make([]meta.StackedRun, len(runs))
	var below int64
	for i, run := range slices.Backward(runs) {
		if same := slices.IndexFunc(old, func(r meta.StackedRun) bool { return r.Object == run.Object }); same >= 0 {
			stacked[i] = old[same]
		} else {
			lastNumber++
			stacked[i] = meta.StackedRun{Run: run, Number: lastNumber, Below: below}
		}
		below = stacked[i].Number
	}
	return stacked
}
