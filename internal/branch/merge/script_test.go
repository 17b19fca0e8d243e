package merge_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"lakefs-mount/internal/read"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/schema"
	"lakefs-mount/versions"
)

// A script is lines like "BRANCH VERB ARGUMENTS". Rows are JSON objects whose keys need no quotes.
type script struct {
	t    *testing.T
	lake *versions.Lake
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newScript(t *testing.T) *script { return openScript(t, filepath.Join(t.TempDir(), "lake")) }

func openScript(t *testing.T, dir string) *script {
	s := &script{t, must(versions.OpenOrNew(dir))}
	t.Cleanup(func() {
		if result, err := s.lake.Check(context.Background(), versions.CheckOptions{}); err != nil || len(result.Faults) > 0 {
			t.Errorf("check finds %v, %v", result.Faults, err)
		}
		_ = s.lake.Close()
	})
	return s
}

// TestScripts runs the cases of each file in testdata. Each case starts with the lines that come before the first.
func TestScripts(t *testing.T) {
	for _, path := range must(filepath.Glob("testdata/*.txtar")) {
		archive := must(txtar.ParseFile(path))
		for _, each := range archive.Files {
			t.Run(strings.TrimSuffix(filepath.Base(path), ".txtar")+"/"+each.Name, func(t *testing.T) {
				t.Parallel()
				newScript(t).run(string(archive.Comment) + string(each.Data))
			})
		}
	}
}

func (s *script) run(lines string) {
	s.t.Helper()
	for line := range strings.Lines(lines) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			if err := s.do(line); err != nil {
				s.t.Fatalf("%s\n%v", line, err)
			}
		}
	}
}

func (s *script) on(branch string) *versions.Lake { return must(s.lake.Branch(s.t.Context(), branch)) }

var bareKey, quotedKey = regexp.MustCompile(`([{,])(\w+):`), regexp.MustCompile(`"(\w+)":`)

func rowsOf(text string) []versions.Input {
	if at := strings.Index(text, "{"); at >= 0 {
		lines := strings.ReplaceAll(bareKey.ReplaceAllString(text[at:], `$1"$2":`), "} {", "}\n{")
		return []versions.Input{{Path: "rows.jsonl", Reader: strings.NewReader(lines)}}
	}
	return nil
}

func setting(text, name string) string {
	if found := regexp.MustCompile(`\b` + name + `=(\S+)`).FindStringSubmatch(text); found != nil {
		return found[1]
	}
	return ""
}

func expect(got, want string) error {
	if got != want {
		return fmt.Errorf("got  %s\nwant %s", got, want)
	}
	return nil
}

func (s *script) rows(branch, path string) []string {
	rows := writetest.ReadFolder(s.t, read.TreeOf(s.on(branch)), path)
	for i, row := range rows {
		rows[i] = quotedKey.ReplaceAllString(regexp.MustCompile(`,"_commit_version.*`).ReplaceAllString(row, "}"), "$1:")
	}
	slices.Sort(rows)
	return rows
}

func (s *script) do(line string) (err error) {
	words := append(strings.SplitN(line, " ", 4), "", "")
	branch, verb, name, rest := words[0], words[1], words[2], words[3]
	ctx, l := s.t.Context(), s.on(branch)
	options := versions.WriteOptions{TxnID: setting(rest, "txn"), MergeSchema: setting(rest, "schema") == "merge"}
	var result versions.Result
	switch verb {
	case "branch":
		_, err = l.CreateBranch(ctx, name, versions.BranchOptions{})
	case "unbranch":
		_, err = l.DeleteBranch(ctx, name, true)
	case "merge", "conflict":
		return s.merge(l, name, rest, verb == "conflict")
	case "vacuum":
		_, err = s.lake.Vacuum(ctx, versions.VacuumOptions{Retain: new(time.Duration(0))})
	case "create":
		create := versions.CreateOptions{WriteOptions: options, Key: strings.Fields(setting(rest, "key")), PartitionBy: strings.Fields(setting(rest, "by"))}
		if columns := regexp.MustCompile(`\[([^{]*)\]`).FindStringSubmatch(strings.Split(rest, "{")[0]); columns != nil {
			create.Schema = must(schema.Parse(columns[1]))
		}
		result, err = l.Create(ctx, name, rowsOf(rest), create)
	case "drop":
		result, err = l.Drop(ctx, name, versions.DropOptions{WriteOptions: options})
	case "undrop":
		result, err = l.Undrop(ctx, name, versions.UndropOptions{})
	case "rename":
		result, err = l.Rename(ctx, name, strings.Fields(rest)[0], options)
	case "tables":
		var names []string
		for _, info := range must(l.Tables(ctx)) {
			names = append(names, fmt.Sprintf("%s@%d", info.Name, info.Version))
		}
		return expect(strings.Join(names, " "), strings.TrimSpace(name+" "+rest))
	case "has":
		if !strings.Contains(name, "/") {
			name += "/latest"
		}
		return expect(strings.Join(s.rows(branch, name), " "), rest)
	default:
		result, err = s.onTable(must(l.Table(ctx, name)), verb, rest, options)
	}
	if err == nil && result.Repeated != (setting(rest, "is") == "repeat") {
		err = fmt.Errorf("Repeated is %v", result.Repeated)
	}
	return err
}

func (s *script) onTable(table *versions.Table, verb, rest string, options versions.WriteOptions) (none versions.Result, _ error) {
	ctx := s.t.Context()
	switch verb {
	case "append":
		return table.Append(ctx, rowsOf(rest), options)
	case "upsert":
		return table.Upsert(ctx, rowsOf(rest), versions.UpsertOptions{WriteOptions: options})
	case "delete":
		return table.DeleteKeys(ctx, rowsOf(rest), versions.DeleteOptions{WriteOptions: options})
	case "remove":
		return writetest.DeleteWhere(func(row string) bool { return strings.Contains(row, rest) }).Run(ctx, read.TableOf(table).Table, write.Options{})
	case "purge":
		return table.PurgeKeys(ctx, rowsOf(rest), options)
	case "alter":
		return table.Alter(ctx, writetest.Alteration(strings.Split(rest, "; ")...).Alterations, options)
	case "compact":
		return table.Compact(ctx, versions.CompactOptions{})
	case "restore":
		return table.Restore(ctx, rest, options)
	case "schema":
		info := must(table.Info(ctx))
		var texts []string
		for _, f := range info.Schema.Fields {
			texts = append(texts, f.String()+map[bool]string{true: " masked"}[f.Masked]+map[bool]string{true: " untyped"}[f.Untyped])
		}
		return none, expect(strings.Join(texts, ", "), rest)
	case "option":
		name, _, _ := strings.Cut(rest, "=")
		return none, expect(name+"="+must(table.Info(ctx)).Options[name], rest)
	case "altered":
		for c, err := range table.History(ctx) {
			return none, cmp.Or(err, expect(strings.Join(c.Altered, "; "), rest))
		}
	}
	return none, fmt.Errorf("no verb %q", verb)
}

// merge makes a dry run and then the merge, and expects them to agree. If it is to conflict, the rest of the line lists each
// conflict as TABLE/KIND/COLUMN.
func (s *script) merge(l *versions.Lake, source, rest string, conflicts bool) error {
	var outcomes [2]string
	for i := range outcomes {
		var found []string
		options := versions.MergeOptions{Prefer: setting(rest, "prefer"), WriteOptions: versions.WriteOptions{DryRun: i == 0, TxnID: setting(rest, "txn")}}
		options.Conflict = func(c versions.Conflict) error {
			found = append(found, strings.TrimSuffix(c.Table+"/"+c.Kind+"/"+c.Column, "/"))
			return nil
		}
		before := must(l.Tables(s.t.Context()))
		result, err := l.Merge(s.t.Context(), source, options)
		if (conflicts || i == 0) && !reflect.DeepEqual(before, must(l.Tables(s.t.Context()))) {
			return errors.New("the tables have changed")
		}
		if conflicts && errors.Is(err, versions.ErrConflict) {
			err = expect(strings.Join(found, " "), strings.TrimPrefix(rest, "prefer="+options.Prefer+" "))
		} else if conflicts || err != nil {
			return fmt.Errorf("got %w, with %q", err, found)
		}
		for _, table := range result.Tables {
			outcomes[i] += table.Table + " " + table.Operation + " " + table.Summary() + "\n"
			if err = cmp.Or(err, expect(table.Time.String(), result.Time.String())); i == 1 && table.Operation == "merge" && table.Version > 0 {
				s.readChanges(l, table)
			}
		}
		if err != nil {
			return err
		}
	}
	return expect(outcomes[0], outcomes[1])
}

func (s *script) readChanges(l *versions.Lake, table versions.TableResult) {
	for _, info := range must(l.Tables(s.t.Context())) {
		if info.ID == table.TableID {
			changes := s.rows(l.BranchName(), fmt.Sprintf("%s/changes/%d..%d", info.Name, table.Version-1, table.Version))
			if int64(len(changes)) != table.Inserted+2*table.Updated+table.Deleted {
				s.t.Errorf("%s has the changes %s", table.Summary(), changes)
			}
		}
	}
}
