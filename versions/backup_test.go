package versions

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"lakefs-mount/internal/maintain"
)

func TestEveryStepOfARepeatedBackupFails(t *testing.T) {
	t.Parallel()
	table := newKeyedTable(t, 10)
	lake, first, stored := table.Lake(), t.TempDir(), newDisk(map[string]*simulatedObject{}, nil)
	open := func(dir string, d *disk) *Lake {
		dest := must(OpenOrNew(dir))
		dest.engine().Store = d
		return dest
	}
	must(maintain.BackUpTo(t.Context(), lake.engine().Lake, open(first, stored).engine().Lake, nil))
	before := describeLake(t, lake)
	must(table.Upsert(t.Context(), csvOf(5, 15, 1), UpsertOptions{}))
	must(table.PurgeKeys(t.Context(), csvOf(0, 1, 0), WriteOptions{}))
	after := describeLake(t, lake)
	for failAt, succeeded := 1, false; !succeeded; failAt += inFullOrShort(1, 5) {
		dir, d := filepath.Join(t.TempDir(), "backup"), stored.crash(false)
		must(0, os.CopyFS(dir, os.DirFS(first)))
		d.fault, d.failAt = oneError, failAt
		_, err := maintain.BackUpTo(t.Context(), lake.engine().Lake, open(dir, d).engine().Lake, nil)
		succeeded, d = d.steps < failAt, d.crash(failAt%2 == 0)
		dest := open(dir, d)
		if got := describeLake(t, dest); !slices.Equal(got, after) && (err == nil || !slices.Equal(got, before)) || succeeded && err != nil {
			t.Fatalf("after a failure at step %d (%v) and a crash, the backup has %s", failAt, err, got)
		}
		expectSound(t, dest)
		if result := must(maintain.BackUpTo(t.Context(), lake.engine().Lake, dest.engine().Lake, nil)); !slices.Equal(describeLake(t, dest), after) || result.Files != d.count() {
			t.Fatalf("after a failure at step %d, a repeat gives %+v and leaves %d files", failAt, result, d.count())
		}
	}
}

func TestABackupKeepsItsOwnCommitsToATableThatTheLakeHasFreed(t *testing.T) {
	lake, dest := newKeyedTable(t, 2).Lake(), t.TempDir()
	must(lake.Backup(t.Context(), dest, BackupOptions{}))
	must(lake.Drop(t.Context(), "t", DropOptions{}))
	must(lake.Vacuum(t.Context(), atOnce()))
	must(must(must(Open(dest)).Table(t.Context(), "t")).Append(t.Context(), csvOf(2, 3, 0), WriteOptions{}))
	if _, err := lake.Backup(t.Context(), dest, BackupOptions{}); !errors.Is(err, ErrExists) {
		t.Errorf("another backup gives %v", err)
	}
}

func TestABackupReidsAFileOnlyWithASoundOne(t *testing.T) {
	lake, dest := newKeyedTable(t, 2).Lake(), t.TempDir()
	must(lake.Backup(t.Context(), dest, BackupOptions{}))
	find := func(dir string) string {
		return must(filepath.Glob(filepath.Join(dir, dataFolder, "*", "*.parquet")))[0]
	}
	sound := must(os.ReadFile(find(dest)))
	must(0, errors.Join(os.Truncate(find(dest), 10), os.WriteFile(find(lake.Dir()), make([]byte, len(sound)), 0o666)))
	for range 2 {
		if _, err := lake.Backup(t.Context(), dest, BackupOptions{}); !errors.Is(err, ErrDamaged) {
			t.Fatalf("a backup of damage gives %v", err)
		}
	}
	must(0, os.WriteFile(find(lake.Dir()), sound, 0o666))
	must(lake.Backup(t.Context(), dest, BackupOptions{}))
	expectSound(t, must(Open(dest)))
}

func TestABackupUndoesNoTag(t *testing.T) {
	table, dest := newKeyedTable(t, 2), t.TempDir()
	must(table.Lake().Backup(t.Context(), dest, BackupOptions{}))
	backup := must(Open(dest))
	if _, err := backup.Backup(t.Context(), table.Lake().Dir(), BackupOptions{}); !errors.Is(err, ErrExists) {
		t.Errorf("a backup the wrong way round gives %v", err)
	}
	must(must(backup.Table(t.Context(), "t")).Tag(t.Context(), "own", "0", TagOptions{}))
	if _, err := table.Lake().Backup(t.Context(), dest, BackupOptions{}); !errors.Is(err, ErrExists) {
		t.Errorf("a backup onto a new tag gives %v", err)
	}
}
