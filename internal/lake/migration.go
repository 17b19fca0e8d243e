package lake

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"sync/atomic"

	"lakefs-mount/internal/lake/migrate"
	"lakefs-mount/meta"
	"lakefs-mount/meta/kv"
)

var postponesMigration atomic.Bool

// PostponeMigration keeps this process from migrating a lake when it opens it. The first write still migrates. It is for dry runs.
func PostponeMigration() { postponesMigration.Store(true) }

// newDB returns the metadata in a store, shown in the current format and guarded against copies.
func (l *Lake) newDB(store kv.Store, s Settings) *meta.DB {
	migration := &migrate.Store{Store: store, Dir: l.Dir, FolderIsOld: s.isOld(), CheckOwner: l.CheckOwner, Finish: l.finishMigration}
	l.migration.Store(migration)
	return l.guarded(meta.New(migration))
}

// ensureMigrated migrates a lake of an older format, or fails if this process may not write to it.
func (l *Lake) ensureMigrated(ctx context.Context) error {
	if migration := l.migration.Load(); migration != nil {
		return migration.Ensure(ctx)
	}
	return nil
}

// finishMigration registers the inputs that wait in this folder, and then updates lake.json. After a failure, the next Open tries again.
func (l *Lake) finishMigration(ctx context.Context) {
	s, err := l.readSettings()
	if err != nil || !s.isOld() {
		return
	}
	tables, _ := os.ReadDir(filepath.Join(l.Dir, InboxFolder)) // the folder need not exist
	for _, table := range tables {
		if table.IsDir() && table.Name() != path.Base(SubmissionsFolder) && l.NoteInputs(ctx, table.Name()) != nil {
			return
		}
	}
	s.Format = kv.Format
	_ = l.replaceSettings(s)
}
