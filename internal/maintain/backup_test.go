package maintain_test

import (
	"testing"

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
