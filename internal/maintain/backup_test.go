package maintain_test

import (
	"errors"
	"testing"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain"
	"lakefs-mount/internal/maintain/purge"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
)

func TestALaterBackupCopiesTheDifferenceAndPassesOnAPurge(t *testing.T) {
	t.Parallel()
	table, dest := writetest.Keyed(t, 3), t.TempDir()
	backUp := func() maintain.BackupResult {
		return must(maintain.Backup(t.Context(), table.Lake, dest, nil))
	}
	first := backUp()
	table.Do(write.Append{Inputs: csvRows(3, 5, 1, 0)})
	if second := backUp(); first.Copied != 2 || second.Copied != 2 || second.Files != 4 || second.Removed != 0 {
		t.Errorf("two backups give %+v and %+v", first, second)
	}
	table.Do(purge.Purge{Keys: csvRows(0, 1, 1, 0)})
	if third := backUp(); third.Removed != 2 {
		t.Errorf("after a purge, a backup gives %+v", third)
	}
	backup := writetest.Open(t, dest)
	backup.Expect("t/v0", writetest.Lines(1, 3, 0)...)
	backup.Expect("t/latest", writetest.Lines(1, 5, 0)...)
	expectSound(t, backup)
}

func TestABackupHasEveryBranchAndFollowsTheirVacuumAndPurge(t *testing.T) {
	t.Parallel()
	l, dest := newTables(t, "id int, v string", byID, row(0, "v", "kept"), row(1, "v", secret)), t.TempDir()
	backUp := func() maintain.BackupResult { return must(maintain.Backup(t.Context(), l.On("b"), dest, nil)) }
	l.branch("b", "")
	l.branch("gone", "")
	l.clone("t", "u")
	if r := backUp(); r.Tables != 4 || r.Files != 2 || r.Copied != 2 {
		t.Errorf("the first backup gives %+v", r)
	}
	l.do("b:t", write.Append{Inputs: lines(row(2, "v", "of b"))})
	l.do("gone:t", write.Append{Inputs: lines(row(3, "v", "of gone"))})
	must(write.Create{Inputs: csvRows(0, 1, 1, 0)}.Run(t.Context(), l.On("gone"), "own", write.Options{}))
	l.deleteBranch("gone")
	if r := backUp(); r.Copied != 5 || r.Removed != 0 {
		t.Errorf("after writes to branches, a backup gives %+v", r)
	}
	l.vacuum()
	if r := backUp(); r.Copied != 0 || r.Removed != 3 {
		t.Errorf("after a branch is freed, a backup gives %+v", r)
	}
	l.purge("u", "v")
	backUp()
	backup := tables{must(lake.Open(dest)), t}
	backup.expect("b:t/latest", row(0, "v", "kept"), row(2, "v", "of b"))
	backup.expect("u/v0", row(0, "v", "kept"))
	backup.expectErased()
}

func TestABackupOverwritesNoWorkOnABranch(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(tables){
		"a commit": func(l tables) { l.do("b:t", write.Append{Inputs: csvRows(5, 6, 1, 0)}) },
		"a drop":   func(l tables) { l.drop("b:t") },
		"a branch": func(l tables) { l.branch("c", "") },
		"a delete": func(l tables) { l.deleteBranch("b") },
	} {
		l, dest := tables{writetest.Keyed(t, 1).Lake, t}, t.TempDir()
		l.branch("b", "")
		must(maintain.Backup(t.Context(), l.Lake, dest, nil))
		change(tables{must(lake.Open(dest)), t})
		if _, err := maintain.Backup(t.Context(), l.Lake, dest, nil); !errors.Is(err, lake.ErrExists) {
			t.Errorf("after %s in the destination, a backup gives %v", name, err)
		}
	}
}

func TestAnOlderCopyOfALakeCannotReplaceTheBranchesOfItsBackup(t *testing.T) {
	t.Parallel()
	l, dest := tables{writetest.Keyed(t, 1).Lake, t}, t.TempDir()
	for _, change := range []func(){func() { l.branch("b", "") }, func() { l.do("b:t", write.Append{Inputs: csvRows(5, 6, 1, 0)}) }} {
		older := t.TempDir()
		must(maintain.Backup(t.Context(), l.Lake, older, nil))
		change()
		must(maintain.Backup(t.Context(), l.Lake, dest, nil))
		if _, err := maintain.Backup(t.Context(), must(lake.Open(older)), dest, nil); !errors.Is(err, lake.ErrExists) {
			t.Errorf("the older copy's backup gives %v", err)
		}
	}
}
