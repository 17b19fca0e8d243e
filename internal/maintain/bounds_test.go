package maintain_test

import (
	"bytes"
	"errors"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"lakefs-mount/internal/maintain"
	"lakefs-mount/internal/maintain/check"
	"lakefs-mount/internal/maintain/inventory"
	"lakefs-mount/internal/maintain/restore"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/meta"
)

// storedBounds returns the files in all of a table's manifest entries and changes, whether or not they are kept.
func storedBounds(t *testing.T, table *writetest.Table) (entries []manifest.Entry, changes []manifest.Selection) {
	entry := must(meta.Query(t.Context(), table.Lake, table.Entry))
	all := must(inventory.Load(t.Context(), must(table.Lake.Readable(t.Context())), entry))
	err := errors.Join(
		all.ManifestEntries(t.Context(), func(r manifest.Entry) error { entries = append(entries, r); return nil }),
		all.Changes(t.Context(), func(s manifest.Selection) error { changes = append(changes, s); return nil }),
	)
	if err != nil {
		t.Fatal(err)
	}
	return entries, changes
}

// setBounds replaces the bounds in all manifest entries.
func setBounds(t *testing.T, table *writetest.Table, bounds manifest.Bounds) {
	entries, _ := storedBounds(t, table)
	err := table.Lake.Update(t.Context(), func(tx *meta.Tx) (err error) {
		for _, r := range entries {
			r.File.Bounds = bounds
			err = errors.Join(err, tx.PutManifestEntry(table.ID, r))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

// scanFor returns how many rows have an id, and how many data files a scan opens to find them.
func scanFor(t *testing.T, table *writetest.Table, id int) (rows, opened int) {
	fresh := writetest.Open(t, table.Lake.Dir)
	var opens atomic.Int64
	writetest.Watch(fresh.Lake, func(name string) {
		if path.Ext(name) == ".parquet" {
			opens.Add(1)
		}
	})
	where := view.Condition{Column: "id", Values: []any{id}, Passes: view.Equal}
	for row, err := range read.Values[map[string]any](t.Context(), must(fresh.Tree.Rows(t.Context(), "t")), nil, where) {
		must(row, err)
		rows++
	}
	return rows, int(opens.Load())
}

func TestAPurgedValueStaysInNoBound(t *testing.T) {
	const secret = "zz-secret"
	table := writetest.New(t, write.Create{Inputs: jsonRows(`{"id":1,"s":"a"}` + "\n" + `{"id":2,"s":"b"}` + "\n" + `{"id":3,"s":"` + secret + `"}`), Key: []string{"id"}})
	table.Do(write.Upsert{Inputs: jsonRows(`{"id":1,"s":"c"}`)})
	table.Alter("type s=binary")
	table.Do(writetest.DeleteWhere(func(row string) bool { return strings.Contains(row, `"id":3`) }))
	table.Do(restore.Restore{Version: "v1"})
	holders := func() (count int) {
		entries, changes := storedBounds(t, table)
		for _, r := range entries {
			if bytes.Contains(r.File.Bounds, []byte(secret)) {
				count++
			}
		}
		if slices.ContainsFunc(changes, func(s manifest.Selection) bool { return s.File.Bounds != nil }) {
			t.Error("a change is stored with bounds")
		}
		return count
	}
	if count := holders(); count != 5 {
		t.Fatalf("%d manifest entries have the value as a bound, want one for each version", count)
	}
	must(purgeWhere(t.Context(), table, writetest.Where(func(row string) bool { return strings.Contains(row, secret) }), write.Options{}))
	if count := holders(); count > 0 {
		t.Errorf("%d manifest entries still have the value as a bound", count)
	}
	expectSound(t, table)
}

func TestFilesWithoutBoundsGainThemInACompaction(t *testing.T) {
	table := writetest.New(t, write.Create{Inputs: csvRows(0, 10, 1, 0)})
	table.Do(write.Append{Inputs: csvRows(10, 20, 1, 0)})
	expect := func(id, wantRows, wantOpened int) {
		t.Helper()
		if rows, opened := scanFor(t, table, id); rows != wantRows || opened != wantOpened {
			t.Errorf("a scan for %d finds %d rows in %d files, want %d in %d", id, rows, opened, wantRows, wantOpened)
		}
	}
	expect(15, 1, 1)
	setBounds(t, table, nil)
	expect(15, 1, 2)
	expectSound(t, table)
	table.Do(maintain.Compact{})
	expect(15, 1, 1)
	expect(20, 0, 0)
}

func TestCheckComparesBoundsWithTheFooter(t *testing.T) {
	table := writetest.New(t, write.Create{Inputs: csvRows(0, 10, 1, 0)})
	table.Do(write.Append{Inputs: csvRows(10, 20, 1, 0)})
	entries, _ := storedBounds(t, table)
	setBounds(t, table, entries[0].File.Bounds)
	faults := must(check.Run(t.Context(), table.Tree, check.Options{})).Faults
	if len(faults) != 1 || !strings.Contains(faults[0].Problem, "bounds of "+entries[1].File.Object) {
		t.Errorf("check finds %v, want the bounds of the second file", faults)
	}
}
