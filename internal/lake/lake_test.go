package lake

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/meta"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newHistory makes a lake with the table T. Its versions 0 to 4 are a day apart, v1 and v2 are vacuumed, and v3 is tagged.
func newHistory(t *testing.T) (*Lake, meta.Table) {
	l, err := OpenOrNew(filepath.Join(t.TempDir(), "lake"))
	check(t, err)
	t.Cleanup(l.Close)
	entry := meta.Table{ID: RandomID(), Name: "T", Head: 4, Horizon: 3}
	check(t, l.Update(t.Context(), func(tx *meta.Tx) (err error) {
		for v := range entry.Head + 1 {
			err = errors.Join(err, tx.PutCommit(entry.ID, meta.Commit{Version: v, Time: time.Date(2026, 3, 1+int(v), 0, 0, 0, 0, time.UTC).UnixMicro()}))
		}
		return errors.Join(err, tx.PutTable(entry), tx.PutGaps(entry.ID, manifest.SpanSet{{First: 1, Last: 2}}), tx.PutTag(entry.ID, meta.Tag{Name: "audit", Version: 3}))
	}))
	return l, entry
}

func TestAVersionIsFoundByNumberTagOrTime(t *testing.T) {
	l, entry := newHistory(t)
	check(t, l.View(t.Context(), func(tx *meta.Tx) error {
		for name, want := range map[string]int64{"latest": 4, "0": 0, "v3": 3, "audit": 3, "2026-03-01T23:00:00Z": 0, "2026-03-04T00:00:00Z": 3} {
			if c, err := FindVersion(tx, entry, name); err != nil || c.Version != want {
				t.Errorf("%s gives v%d, %v", name, c.Version, err)
			}
		}
		for name, want := range map[string]string{"v5": "its newest is v4", "v03": "not a version", "v1": "is kept is v3", "2026-02-01T00:00:00Z": "no version at"} {
			if _, err := FindVersion(tx, entry, name); !errors.Is(err, ErrNotFound) || !strings.Contains(err.Error(), want) {
				t.Errorf("%s gives %v", name, err)
			}
		}
		return nil
	}))
}

func TestALeaseLastsUntilItsReaderIsDone(t *testing.T) {
	l, entry := newHistory(t)
	table := l.TableOf(entry)
	leased := func() string {
		taken, err := l.Leases.Taken(t.Context(), nil, entry.ID)
		check(t, err)
		return taken.String()
	}
	ctx, done := Reading(t.Context())
	check(t, table.Renew(ctx, []manifest.Span{{First: 3, Last: 4}}))
	if err := table.Renew(ctx, []manifest.Span{{First: 0, Last: 1}}); !errors.Is(err, ErrNotFound) || leased() != "v3-v4" {
		t.Errorf("a vacuumed version gives %v, and the leases are %s", err, leased())
	}
	if done(); leased() != "" {
		t.Errorf("%s stays leased", leased())
	}
}

func TestATableFollowsARenameButNotAReplacement(t *testing.T) {
	l, entry := newHistory(t)
	table := l.TableOf(entry)
	check(t, l.Update(t.Context(), func(tx *meta.Tx) error {
		check(t, errors.Join(tx.RenameTable(entry, "U"), tx.PutTable(meta.Table{ID: RandomID(), Name: "T"})))
		renamed, err := table.Entry(tx)
		if err != nil || renamed.Name != "U" {
			t.Errorf("after a rename, it is %+v, %v", renamed, err)
		}
		check(t, tx.DropTable(renamed, 1))
		if _, err := table.Entry(tx); !errors.Is(err, ErrNotFound) || !strings.Contains(err.Error(), "replaced") {
			t.Errorf("after a drop, it gives %v", err)
		}
		return nil
	}))
}

func TestDamagedSettingsAreRefusedOrReported(t *testing.T) {
	l, _ := newHistory(t)
	for text, want := range map[string]string{`{"format": 9}`: "has format 9", `{"format": 8, "meta": "_meta", "data": "x"}`: "is damaged", `[`: "is damaged"} {
		check(t, os.WriteFile(l.SettingsPath(), []byte(text), 0o644))
		if _, err := Open(l.Dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v", text, err)
		}
	}
	check(t, os.WriteFile(l.SettingsPath(), []byte(`{"format": 3, "meta": "_meta", "data": "_data", "check": "fa005713"}`), 0o644))
	if _, err := Open(l.Dir); err != nil || !l.SettingsAreDamaged() {
		t.Errorf("a number that fails its checksum passes for an old format: %v", err)
	}
	if check(t, l.RepairSettings()); l.SettingsAreDamaged() {
		t.Error("the repair has not helped")
	}
}

func TestSuggestedCommandsQuoteTheLake(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "my lake")
	if _, err := Open(dir); err == nil || !strings.HasSuffix(err.Error(), "lakefs-mount create '"+dir+"/TABLE' FILE") {
		t.Errorf("a missing lake gives %v", err)
	}
	l, err := OpenOrNew(dir)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := l.Table(t.Context(), "t"); err == nil || !strings.HasSuffix(err.Error(), "lakefs-mount tables '"+dir+"'") {
		t.Errorf("a missing table gives %v", err)
	}
}
