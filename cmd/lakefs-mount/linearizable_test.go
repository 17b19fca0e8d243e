package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"golang.org/x/sync/errgroup"
)

var (
	historySeed   = flag.Uint64("linearizable.seed", 1, "the seed of the clients' choices")
	historyRounds = flag.Int("linearizable.rounds", 1, "how many times each client runs its commands")
)

// cells are a table's values by key. 0 stands for no row.
type cells [4]int64

var taggedCells = cells{100, 200, 300}

// request is one command.
type request struct {
	verb        string
	key         int
	value       int64
	conditional bool
	ifVersion   int64
	txn         int // 0 for none
}

// commitCounts is the part of a commit's record that the model predicts.
type commitCounts struct {
	Version, Inserted, Updated, Deleted, Rows int64
	Unchanged                                 bool
}

// reply is a write's counts or its status 3, or the rows or version that were read.
type reply struct {
	commitCounts
	conflict bool
	repeated bool
	cells    cells
}

// tableModel is the table as one process at a time would leave it.
type tableModel struct {
	version int64
	cells   cells
	txns    string // a line for each transaction, so that models compare with ==
}

var txnOfV0 = regexp.MustCompile(`\n\d+ \{0 .*`)

// step reports whether the model allows a reply, and returns the next one.
func (m tableModel) step(in request, out reply) (bool, tableModel) {
	txn := fmt.Sprintf("\n%d ", in.txn)
	line := fmt.Sprint(txn, out.commitCounts)
	switch {
	case in.verb == "show":
		return out.cells == m.cells, m
	case in.verb == "version":
		return out.Version == m.version, m
	case in.verb == "vacuum":
		return true, m
	case strings.Contains(m.txns, txn):
		return out.repeated && strings.Contains(m.txns, line), m
	case in.conditional && in.ifVersion != m.version:
		return out.conflict, m
	}
	after := m.cells.after(in)
	want := m.cells.changesTo(after)
	// Files and tombstones, which the model lacks, decide whether these make a version when no row changes.
	mayCommit := in.verb == "compact" || in.verb == "delete" || in.verb == "restore"
	txns := m.txns
	if in.verb == "restore" { // to v0, so it undoes every transaction but those that left v0 as it was
		txns = strings.Join(txnOfV0.FindAllString(txns, -1), "")
	}
	if want.Unchanged = after == m.cells && txns == m.txns && (out.Unchanged || !mayCommit); !want.Unchanged {
		m.version, m.txns = m.version+1, txns
	}
	if want.Version, m.cells = m.version, after; in.txn != 0 {
		m.txns += line
	}
	return out == reply{commitCounts: want}, m
}

func (c cells) after(in request) cells {
	switch {
	case in.verb == "upsert":
		c[in.key] = in.value
	case in.verb == "delete":
		c[in.key] = 0
	case in.verb == "increment" && c[in.key] != 0:
		c[in.key]++
	case in.verb == "restore":
		c = taggedCells
	}
	return c
}

func (c cells) changesTo(after cells) (r commitCounts) {
	for key, value := range after {
		if value != 0 {
			r.Rows++
		}
		switch {
		case value == c[key]:
		case value == 0:
			r.Deleted++
		case c[key] == 0:
			r.Inserted++
		default:
			r.Updated++
		}
	}
	return r
}

func isLinearizable(history []porcupine.Operation) bool {
	return porcupine.CheckOperations(porcupine.Model{
		Init: func() any { return tableModel{cells: taggedCells} },
		Step: func(m, in, out any) (bool, any) { return m.(tableModel).step(in.(request), out.(reply)) },
	}, history)
}

// command returns the arguments and the standard input of a request.
func (in request) command(table string) (args []string, input string) {
	switch in.verb {
	case "show":
		args = []string{"show", table}
	case "version":
		args = []string{"show", table + "/version"}
	case "upsert":
		args, input = []string{"upsert", table, "-", "--format", "csv"}, fmt.Sprintf("id,n\n%d,%d\n", in.key, in.value)
	case "delete":
		args, input = []string{"delete", table, "--keys", "-", "--format", "csv"}, fmt.Sprintf("id\n%d\n", in.key)
	case "increment":
		args = []string{"sql", filepath.Dir(table), fmt.Sprintf("UPDATE t SET n = n + 1 WHERE id = %d", in.key)}
	case "restore":
		args = []string{"restore", table, "start"}
	case "compact":
		args = []string{"compact", table}
	case "vacuum":
		args = []string{"vacuum", table, "--retain", "0"}
	}
	if in.conditional {
		args = append(args, "--if-version", strconv.FormatInt(in.ifVersion, 10))
	}
	if in.txn != 0 {
		args = append(args, "--txn-id", strconv.Itoa(in.txn))
	}
	return append(args, "--json"), input
}

func (in request) parse(output []byte) (out reply, err error) {
	switch in.verb {
	case "vacuum":
	case "version":
		err = json.Unmarshal(output, &out.Version)
	case "show":
		var rows []struct{ ID, N int64 }
		err = json.Unmarshal(output, &rows)
		for _, row := range rows {
			if out.cells[row.ID] != 0 {
				return out, fmt.Errorf("a key is there twice: %s", output)
			}
			out.cells[row.ID] = row.N
		}
	default:
		err, out.repeated = json.Unmarshal(output, &out.commitCounts), bytes.Contains(output, []byte(`"repeated":true`))
	}
	return out, err
}

func runProcess(ctx context.Context, input string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "lakefs-mount", args...) // TestMain has put this binary in PATH
	cmd.Stdin, cmd.Stderr, cmd.Env = strings.NewReader(input), &stderr, append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%q: %w: %s", args, err, &stderr)
	}
	return output, err
}

// client runs one process at a time, and records them.
type client struct {
	id      int
	table   string
	epoch   time.Time
	seen    int64 // the newest version that it has been told of
	history []porcupine.Operation
}

func (c *client) do(ctx context.Context, in request) error {
	args, input := in.command(c.table)
	call := time.Since(c.epoch)
	output, err := runProcess(ctx, input, args...)
	returned := time.Since(c.epoch)
	var out reply
	if exit, exited := errors.AsType[*exec.ExitError](err); exited && exit.ExitCode() == 3 && in.conditional {
		out.conflict, err = true, nil
	} else if err == nil {
		out, err = in.parse(output)
	}
	c.seen = max(c.seen, out.Version)
	c.history = append(c.history, porcupine.Operation{ClientId: c.id, Input: in, Call: int64(call), Output: out, Return: int64(returned)})
	return err
}

// work runs rounds of the same requests in random orders, so that even a short history has every kind, and repeats each transaction.
func (c *client) work(ctx context.Context, rng *rand.Rand) error {
	for round := range *historyRounds {
		requests := []request{
			{verb: "upsert"}, {verb: "upsert", conditional: true}, {verb: "upsert", txn: 2*round + 1},
			{verb: "increment"}, {verb: "increment", conditional: true}, {verb: "increment", txn: 2*round + 2},
			{verb: "delete", conditional: c.id == 0}, {verb: "restore", conditional: c.id == 1},
			{verb: "show"}, {verb: "show"}, {verb: "show"}, {verb: "version"},
		}
		for _, i := range rng.Perm(len(requests)) {
			in := requests[i]
			in.key, in.value = rng.IntN(len(cells{})), int64(len(c.history)+1)*1e6+int64(c.id)*1e4 // no other write gives this value
			in.ifVersion = c.seen + rng.Int64N(3)                                                  // others have usually committed since
			if err := c.do(ctx, in); err != nil {
				return err
			}
		}
	}
	return nil
}

// recordHistory ends with a read, a write of a new value, a refused write and a read, with nothing beside them.
func recordHistory(ctx context.Context, table string) (history []porcupine.Operation, err error) {
	const workers = 4
	clients, epoch := make([]client, workers+2), time.Now()
	for id := range clients {
		clients[id] = client{id: id, table: table, epoch: epoch}
	}
	var finished atomic.Int32
	group, running := errgroup.WithContext(ctx)
	for id := range workers {
		group.Go(func() error {
			defer finished.Add(1)
			return clients[id].work(running, rand.New(rand.NewPCG(*historySeed, uint64(id))))
		})
	}
	for i, verb := range []string{"compact", "vacuum"} {
		group.Go(func() (err error) {
			for err == nil && finished.Load() < workers {
				err = clients[workers+i].do(running, request{verb: verb})
			}
			return err
		})
	}
	last := &clients[workers+1]
	if err = group.Wait(); err == nil {
		err = last.do(ctx, request{verb: "version"})
	}
	write := request{verb: "upsert", value: -1, conditional: true, ifVersion: last.seen}
	for _, in := range []request{{verb: "show"}, write, write, {verb: "show"}} {
		if err == nil {
			err = last.do(ctx, in)
		}
	}
	for _, c := range clients {
		history = append(history, c.history...)
	}
	return history, err
}

func TestProcessesAreLinearizable(t *testing.T) {
	ctx, table := t.Context(), filepath.Join(t.TempDir(), "lake", "t")
	must := func(_ []byte, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	rows := fmt.Sprintf("id,n\n0,%d\n1,%d\n2,%d\n", taggedCells[0], taggedCells[1], taggedCells[2])
	must(runProcess(ctx, rows, "create", table, "-", "--format", "csv", "--key", "id", "--schema", "id int64, n int64"))
	must(runProcess(ctx, "", "tag", table, "start"))
	history, err := recordHistory(ctx, table)
	must(nil, err)
	must(runProcess(ctx, "", "check", table))

	if !isLinearizable(history) {
		slices.SortFunc(history, func(a, b porcupine.Operation) int { return int(a.Call - b.Call) })
		for _, op := range history {
			t.Logf("%v to %v: %+v gave %+v", time.Duration(op.Call), time.Duration(op.Return), op.Input, op.Output)
		}
		t.Fatalf("no order of these commands explains their results (seed %d)", *historySeed)
	}
	history[len(history)-1].Output = history[len(history)-4].Output
	if isLinearizable(history) {
		t.Error("the checker accepts a read that misses a finished write")
	}
}
