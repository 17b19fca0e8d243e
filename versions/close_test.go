package versions

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"lakefs-mount/internal/base/testutil"
)

// resources returns the process's open descriptors, and the goroutines that run this module's or its drivers' code.
func resources() (held []string) {
	for _, fd := range must(filepath.Glob("/proc/self/fd/*")) {
		if target, err := os.Readlink(fd); err == nil && !strings.HasPrefix(target, "anon_inode:") { // the runtime's poller stays
			held = append(held, target)
		}
	}
	stacks := make([]byte, 1<<22)
	for stack := range strings.SplitSeq(strings.TrimSpace(string(stacks[:runtime.Stack(stacks, true)])), "\n\n") {
		if id, _, _ := strings.Cut(stack, " ["); !strings.Contains(stack, "testing.tRunner") {
			held = append(held, id+": "+stack[strings.LastIndex(stack, "\n")+1:])
		}
	}
	return held
}

// It is not parallel, so that no other test holds anything meanwhile.
func TestCloseReleasesEverything(t *testing.T) {
	kinds := map[string]func(*testing.T) InitOptions{"local": func(*testing.T) InitOptions { return InitOptions{} }}
	if !testing.Short() {
		kinds["shared"] = func(t *testing.T) InitOptions { return InitOptions{Meta: testutil.Postgres(t), Data: testutil.S3(t)} }
	}
	for name, options := range kinds {
		t.Run(name, func(t *testing.T) {
			defer debug.SetGCPercent(debug.SetGCPercent(-1)) // a finalizer would hide a file that was left open
			ctx, dir, options := t.Context(), t.TempDir(), options(t)
			before := resources()
			must(Init(ctx, dir, options))
			lake, other := must(Open(dir)), must(Open(dir))
			must(lake.Create(ctx, "t", jsonInputs(`{"id":1}`, `{"id":2}`), CreateOptions{Key: []string{"id"}}))
			table := must(lake.Table(ctx, "t"))
			must(table.DeleteKeys(ctx, valuesOf(struct{ ID int }{1}), DeleteOptions{}))
			must(lake.Backup(ctx, t.TempDir(), BackupOptions{}))
			readFolder(t, lake, "t/latest")
			rows := must(lake.Rows(ctx, "t/v0"))
			for range Scan[map[string]any](ctx, rows, ScanOptions{}) {
				break
			}
			removed := func() int64 { return must(other.Vacuum(ctx, VacuumOptions{Retain: new(time.Duration)}))[0].Removed }
			if removed() != 0 {
				t.Fatal("vacuum removes a leased version")
			}
			if err := cmp.Or(lake.Close(), lake.Close()); err != nil {
				t.Fatal(err)
			}
			if removed() != 1 {
				t.Error("the lease outlasts Close")
			}
			reading, done := Reading(ctx)
			must(other.Rows(reading, "t"))
			_ = other.Close() // it must not wait for done
			done()

			var leaked []string
			for deadline := time.Now().Add(5 * time.Second); ; time.Sleep(time.Millisecond) { // a goroutine takes a moment to end
				leaked = slices.DeleteFunc(resources(), func(r string) bool { return slices.Contains(before, r) })
				if len(leaked) == 0 || time.Now().After(deadline) {
					break
				}
			}
			if len(leaked) > 0 {
				t.Errorf("these outlast Close:\n%s", strings.Join(leaked, "\n"))
			}

			second := func(_ any, err error) error { return err }
			calls := map[string]error{
				"Tables": second(lake.Tables(ctx)), "Rows": second(lake.Rows(ctx, "t")), "FS": second(fs.ReadDir(lake.FS(ctx), "t")),
				"Create": second(lake.Create(ctx, "u", jsonInputs(`{"id":1}`), CreateOptions{})), "Append": second(table.Append(ctx, jsonInputs(`{"id":3}`), WriteOptions{})),
				"Info": second(table.Info(ctx)), "Compact": second(table.Compact(ctx, CompactOptions{})), "Vacuum": second(lake.Vacuum(ctx, VacuumOptions{})),
				"Check": second(lake.Check(ctx, CheckOptions{})), "Backup": second(lake.Backup(ctx, t.TempDir(), BackupOptions{})), "Drop": second(lake.Drop(ctx, "t", DropOptions{})),
				"Export": lake.Export(ctx, "t", t.TempDir(), ExportOptions{}), "WriteParquet": rows.WriteParquet(ctx, io.Discard),
				"WriteText": rows.WriteText(ctx, io.Discard, TextExportOptions{Format: "csv"}), "Scan": nil, "JSON": nil,
			}
			for _, err := range Scan[map[string]any](ctx, rows, ScanOptions{}) {
				calls["Scan"] = err
			}
			for _, err := range rows.JSON(ctx) {
				calls["JSON"] = err
			}
			for call, err := range calls {
				if !errors.Is(err, ErrClosed) {
					t.Errorf("after Close, %s gives %v", call, err)
				}
			}
		})
	}
}
