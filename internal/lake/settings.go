package lake

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"lakefs-mount/internal/lake/migrate"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/meta"
	"lakefs-mount/meta/kv"
)

// Settings is the content of lake.json, whose presence makes a folder a lake.
type Settings struct {
	Format int    `json:"format"`
	Meta   string `json:"meta"` // MetaFolder, or a URL
	Data   string `json:"data"` // DataFolder, or a URL
	// ID is set if Meta or Data is a URL. The servers store it too, so that another lake's server cannot pass for this lake's.
	ID        string `json:"id,omitempty"`
	CacheSize int64  `json:"cache_size,omitempty"`
	// Check is the checksum of Format, so that a damaged number does not pass for another format.
	Check string `json:"check,omitempty"`
}

// LocalSettings returns the settings of a lake that is all in its folder.
func LocalSettings() Settings { return Settings{Format: kv.Format, Meta: MetaFolder, Data: DataFolder} }

// HasServers reports whether the metadata or the objects are on a server.
func (s Settings) HasServers() bool { return s.ID != "" }

// IsShared reports whether the metadata is in PostgreSQL.
func (s Settings) IsShared() bool { return s.HasServers() && s.Meta != MetaFolder }

// HasRemoteData reports whether the objects are on a server.
func (s Settings) HasRemoteData() bool { return s.HasServers() && s.Data != DataFolder }

func (s Settings) checksum() string {
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE(fmt.Append(nil, s.Format)))
}

// isOld reports whether an older release wrote the file. A number that does not match its checksum is damage instead.
func (s Settings) isOld() bool {
	return s.Format > 0 && s.Format < kv.Format && (s.Check == "" || s.Check == s.checksum())
}

func (s Settings) encode() []byte {
	s.Check = s.checksum()
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(s) // strings and numbers always encode
	return text.Bytes()
}

// SettingsPath returns the path of lake.json.
func (l *Lake) SettingsPath() string { return filepath.Join(l.Dir, SettingsName) }

func (l *Lake) replaceSettings(s Settings) error {
	return localfs.ReplaceIn(localfs.Lake(l.Dir), l.SettingsPath(), s.encode())
}

// readSettings reads lake.json. The Format is 0 after an error, and if the lake is not on disk yet.
func (l *Lake) readSettings() (s Settings, err error) {
	text, err := os.ReadFile(l.SettingsPath())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return s, nil
	case errors.Is(err, syscall.ENOTDIR):
		return s, fmt.Errorf("%s is not a folder, so it cannot be a lake", l.Dir)
	case err != nil:
		return s, err
	}
	err = json.Unmarshal(text, &s)
	if s.Format > kv.Format {
		return Settings{}, fmt.Errorf("the lake %s has format %d, but this release reads up to format %d; upgrade lakefs-mount, or if no newer release has used the lake, correct %s",
			l.Dir, s.Format, kv.Format, SettingsName)
	}
	isLocal := s.Meta == MetaFolder && s.Data == DataFolder
	if err != nil || s.Format < 1 || s.CacheSize < 0 || isLocal == s.HasServers() {
		return Settings{}, fmt.Errorf("%s is damaged or belongs to another program; restore it from a copy, or choose another folder", l.SettingsPath())
	}
	return s, nil
}

// SettingsAreDamaged reports whether the lake.json of a local lake has damage that readSettings forgives.
func (l *Lake) SettingsAreDamaged() bool {
	stored, err := os.ReadFile(l.SettingsPath())
	s, _ := l.readSettings()
	return err == nil && !s.HasServers() && !s.isOld() && !bytes.Equal(stored, LocalSettings().encode())
}

// RepairSettings writes the lake.json of a local lake again.
func (l *Lake) RepairSettings() error { return l.replaceSettings(LocalSettings()) }

var postponesMigration atomic.Bool

// PostponeMigration keeps this process from migrating a lake when it opens it. The first write still migrates. It is for dry runs and read-only mounts.
func PostponeMigration() { postponesMigration.Store(true) }

// newDB returns the metadata in a store, shown in the current format and guarded against copies.
func (l *Lake) newDB(store kv.Store, s Settings) *meta.DB {
	migration := &migrate.Store{Store: store, Dir: l.Dir, FolderIsOld: s.isOld(), CheckOwner: l.CheckOwner, Finish: l.finishMigration}
	l.migration.Store(migration)
	if !l.Settings.HasServers() { // a copy of a local lake shares nothing with the original
		return meta.New(migration)
	}
	return meta.New(migration).Guarded(&meta.Guard{Store: l.Store, Folder: markFolder, Identity: l.identity, Refuse: l.refuseAsCopy})
}

// EnsureMigrated migrates a lake of an older format, or fails if this process may not write to it.
func (l *Lake) EnsureMigrated(ctx context.Context) error {
	if migration := l.migration.Load(); migration != nil {
		return migration.Ensure(ctx)
	}
	return nil
}

// WithoutMigration returns a context in which a lake of an older format is read-only.
func (l *Lake) WithoutMigration(ctx context.Context) context.Context {
	return l.migration.Load().Postponed(ctx)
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

// IsSame reports whether another opened lake has the same metadata, on whichever branch.
func (l *Lake) IsSame(other *Lake) bool {
	if l.Settings.IsShared() {
		return l.Settings.ID == other.Settings.ID && l.Settings.Meta == other.Settings.Meta
	}
	a, _ := os.Stat(l.Dir) // a missing folder is the same as no other
	b, _ := os.Stat(other.Dir)
	return os.SameFile(a, b)
}
