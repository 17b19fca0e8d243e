package versions

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/meta"
)

// lakeState is the rows of each table, by its name.
type lakeState map[string]string

func stateOf(t *testing.T, lake *Lake) lakeState {
	state := lakeState{}
	for _, info := range must(lake.Tables(t.Context())) {
		state[info.Name] = fmt.Sprint(sorted(readRows(t, lake, info.Name+"/latest")))
	}
	return state
}

func timeNow(t *testing.T, lake *Lake) string {
	return Timestamp{Time: must(lake.engine().Now(t.Context()))}.String()
}

// TestRestoreOfALakeToAnyMoment writes, drops, undrops and renames at random, on a chain of branches. It goes back to random
// moments, by restores and by new branches.
func TestRestoreOfALakeToAnyMoment(t *testing.T) {
	eachSeed(t, 4, func(t *testing.T, seed uint64, lake *Lake) {
		ctx, rng := t.Context(), rand.New(rand.NewPCG(seed, 1))
		type moment struct {
			when  string
			state lakeState
		}
		var past []moment
		name := func() string { return string(rune('a' + rng.IntN(4))) }
		for step := range 40 {
			row := jsonInputs(fmt.Sprintf(`{"id":%d}`, step))
			switch n := rng.IntN(10); { // a step that does not suit the names is refused
			case n < 4 || step == 0:
				if table, err := lake.Table(ctx, name()); err == nil {
					must(table.Append(ctx, row, WriteOptions{}))
				} else {
					_, _ = lake.Create(ctx, name(), row, CreateOptions{})
				}
			case n == 4:
				_, _ = lake.Drop(ctx, name(), DropOptions{})
			case n == 5:
				_, _ = lake.Undrop(ctx, name(), UndropOptions{As: name()})
			case n == 6:
				_, _ = lake.Rename(ctx, name(), name(), WriteOptions{})
			case n == 7:
				at := rng.IntN(len(past))
				next := fmt.Sprint("b", step)
				must(lake.CreateBranch(ctx, next, BranchOptions{From: past[at].when}))
				made := must(lake.Branch(ctx, next))
				if got := stateOf(t, made); !maps.Equal(got, past[at].state) {
					t.Fatalf("step %d: a branch from %s has %v, want %v", step, past[at].when, got, past[at].state)
				}
				if at > len(past)/2 {
					lake, past = made, past[:at+1]
				}
			default:
				to := past[rng.IntN(len(past))]
				checkRestore(t, lake, to.when, to.state)
			}
			now := moment{timeNow(t, lake), stateOf(t, lake)}
			if len(now.state) > 0 && rng.IntN(3) == 0 {
				tag := fmt.Sprint("tag", step)
				must(lake.Tag(ctx, tag, []string{"latest", now.when}[rng.IntN(2)], TagOptions{}))
				now.when = tag
			}
			past = append(past, now)
		}
		expectSound(t, lake)
	})
}

// checkRestore restores a lake, and expects the tables of a state at one time, or a refusal that changes nothing.
func checkRestore(t *testing.T, lake *Lake, when string, want lakeState) {
	t.Helper()
	before := stateOf(t, lake)
	result, err := lake.Restore(t.Context(), when, WriteOptions{})
	got := stateOf(t, lake)
	if errors.Is(err, ErrExists) || len(want) == 0 && errors.Is(err, ErrNotFound) {
		if !maps.Equal(got, before) {
			t.Fatalf("a refused restore turns %v into %v", before, got)
		}
		return
	} else if err != nil {
		t.Fatal(err)
	}
	for name, rows := range got {
		if rows != cmp.Or(want[name], before[name]) {
			t.Fatalf("a restore to %s turns %v into %v, want %v", when, before, got, want)
		}
	}
	for name := range want {
		if got[name] == "" {
			t.Fatalf("a restore to %s gives %v, want %v", when, got, want)
		}
	}
	for _, table := range result.Tables {
		if !table.Unchanged && table.Time != result.Time {
			t.Errorf("at %s, a restore gives %+v", result.Time, table)
		}
	}
}

func TestRestoreOfALakeRefusesWhatIsVacuumed(t *testing.T) {
	ctx, lake := t.Context(), newLake(t)
	var tables []*Table
	for _, name := range []string{"a", "b"} {
		must(lake.Create(ctx, name, jsonInputs(`{"id":1}`), CreateOptions{}))
		tables = append(tables, must(lake.Table(ctx, name)))
	}
	then := timeNow(t, lake)
	for _, table := range tables {
		must(table.Append(ctx, jsonInputs(`{"id":2}`), WriteOptions{}))
	}
	refuses := func(cause string) {
		t.Helper()
		_, restoreErr := lake.Restore(ctx, then, WriteOptions{})
		_, tagErr := lake.Tag(ctx, "late", then, TagOptions{})
		for _, err := range []error{restoreErr, tagErr} {
			if !errors.Is(err, ErrNotFound) || !strings.Contains(err.Error(), cause) || must(tables[0].Info(ctx)).Version != 1 {
				t.Errorf("got %v, want no change and %q", err, cause)
			}
		}
	}
	must(tables[1].Vacuum(ctx, VacuumOptions{Retain: new(time.Duration)}))
	refuses("v0 of b has been vacuumed")
	must(lake.Drop(ctx, "b", DropOptions{}))
	must(lake.Vacuum(ctx, VacuumOptions{Retain: new(time.Duration)}))
	refuses("b has been dropped and vacuumed")
}

func TestRestoreOfALakeKnowsTheDropsOfEarlierReleases(t *testing.T) {
	ctx, lake := t.Context(), newLake(t)
	table := newTable(t, lake, "id int64")
	existed := timeNow(t, lake)
	err := lake.engine().Update(ctx, func(tx *meta.Tx) error { return tx.DropTable(must(table.engine().Entry(tx)), tx.Now().UnixMicro()) })
	if err != nil {
		t.Fatal(err)
	}
	absent := timeNow(t, lake)
	for range 2 { // the second time, the drop is known only from the undrop
		must(lake.Restore(ctx, existed, WriteOptions{}))
		must(lake.Table(ctx, "t"))
		if _, err := lake.Restore(ctx, absent, WriteOptions{}); !errors.Is(err, ErrNotFound) {
			t.Errorf("a restore to when the table was dropped gives %v", err)
		}
	}
}

func TestHistoryOfALakeMergesPagesByTime(t *testing.T) {
	ctx, lake := t.Context(), newLake(t)
	var want []string
	for i := range 70 {
		name := []string{"a", "b"}[min(i%35, 1)]
		if table, err := lake.Table(ctx, name); err == nil {
			want = append(want, fmt.Sprint(name, must(table.Alter(ctx, writetest.Alteration(fmt.Sprint("set retain=", i, "d")).Alterations, WriteOptions{})).Version))
		} else {
			want = append(want, fmt.Sprint(name, must(lake.Create(ctx, name, jsonInputs(`{"id":1}`), CreateOptions{})).Version))
		}
	}
	var got []string
	for e, err := range lake.History(ctx) {
		got = append(got, fmt.Sprint(must(e, err).Table, e.Version))
	}
	if slices.Reverse(got); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestABranchRepeatsTheTransactionsFromBeforeIt(t *testing.T) {
	ctx, main := t.Context(), newLake(t)
	branchOf := func(from *Lake, name string) *Lake {
		must(from.CreateBranch(ctx, name, BranchOptions{}))
		return must(from.Branch(ctx, name))
	}
	table := newTable(t, main, "id int64")
	must(main.Tag(ctx, "empty", "latest", TagOptions{}))
	must(table.Append(ctx, jsonInputs(`{"id":1}`), WriteOptions{}))
	parent := branchOf(main, "parent")
	earlier := branchOf(parent, "earlier")
	undo, move := WriteOptions{TxnID: "undo"}, WriteOptions{TxnID: "move"}
	must(parent.Restore(ctx, "empty", undo))
	must(parent.Rename(ctx, "t", "u", move))
	later := branchOf(parent, "later")
	must(main.DeleteBranch(ctx, "parent", true))
	must(main.Vacuum(ctx, VacuumOptions{Retain: new(time.Duration)}))

	if must(earlier.Restore(ctx, "empty", undo)).Repeated || must(earlier.Rename(ctx, "t", "u", move)).Repeated {
		t.Error("a branch has transactions from after it began")
	}
	if !must(later.Restore(ctx, "empty", undo)).Repeated || !must(later.Rename(ctx, "t", "u", move)).Repeated {
		t.Error("a branch lacks transactions from before it began")
	}
	must(later.Rename(ctx, "u", "t", WriteOptions{}))
	if must(later.Rename(ctx, "t", "u", move)).Repeated {
		t.Error("a rename is a repeat, though the branch has undone it")
	}
	expectSound(t, main)
}

func TestATableThatIsRestoredFromAnotherBranchRepeatsItsTransactions(t *testing.T) {
	ctx, main := t.Context(), newLake(t)
	load := func(table *Table, txnID string) Result {
		return must(table.Append(ctx, jsonInputs(`{"id":1}`), WriteOptions{TxnID: txnID}))
	}
	table := newTable(t, main, "id int64")
	load(table, "before")
	must(main.Tag(ctx, "good", "latest", TagOptions{}))
	load(table, "after")
	must(main.Drop(ctx, "t", DropOptions{}))
	must(main.CreateBranch(ctx, "b", BranchOptions{}))
	b := must(main.Branch(ctx, "b"))
	must(b.Restore(ctx, "good", WriteOptions{}))
	table = must(b.Table(ctx, "t"))
	if before, after := load(table, "before"), load(table, "after"); !before.Repeated || after.Repeated || after.Rows != 2 {
		t.Errorf("the write before the tag gives %+v, and the one after it %+v", before, after)
	}
	expectSound(t, main)
}
