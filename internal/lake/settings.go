package lake

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/meta"
)

// The stored formats after the first. Each only adds to the one before.
const (
	FormatKeyed    = 2
	formatEvolved  = 3
	FormatTended   = 4
	FormatForeign  = 5
	formatServed   = 6
	FormatExtended = 7
	// FormatLocal is that of a new lake which is all in its folder.
	FormatLocal = FormatForeign
	// FormatVersion is the newest that this release reads.
	FormatVersion = FormatExtended
)

// Settings is the content of lake.json, whose presence makes a folder a lake.
type Settings struct {
	Format int    `json:"format"`
	Meta   string `json:"meta"` // metaFolder, or a URL
	Data   string `json:"data"` // dataFolder, or a URL
	// ID is set if either is a URL. The servers have it too, so that one cannot pass for another.
	ID        string `json:"id,omitempty"`
	CacheSize int64  `json:"cache_size,omitempty"`
	// Check is set from formatForeign on, so that a damaged number does not pass for another format's.
	Check string `json:"check,omitempty"`
}

func LocalSettings(format int) Settings {
	return Settings{Format: format, Meta: MetaFolder, Data: DataFolder}
}

func (s Settings) HasServers() bool    { return s.ID != "" }
func (s Settings) IsShared() bool      { return s.HasServers() && s.Meta != MetaFolder }
func (s Settings) HasRemoteData() bool { return s.HasServers() && s.Data != DataFolder }

func (s Settings) Write(w io.Writer) error {
	if s.Format >= FormatForeign {
		s.Check = fmt.Sprintf("%08x", crc32.ChecksumIEEE(fmt.Append(nil, s.Format)))
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(s)
}

func (l *Lake) SettingsPath() string { return filepath.Join(l.Dir, SettingsName) }

// ReadSettings returns the Format 0 with an error, or if the lake is not on disk yet.
func (l *Lake) ReadSettings() (s Settings, err error) {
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
	if s.Format > FormatVersion {
		return Settings{}, fmt.Errorf("the lake %s has format %d, but this release reads up to format %d; upgrade lakefs-mount, or if no newer release has used the lake, correct %s",
			l.Dir, s.Format, FormatVersion, SettingsName)
	}
	isLocal := s.Meta == MetaFolder && s.Data == DataFolder
	if err != nil || s.Format < 1 || s.CacheSize < 0 || isLocal == s.HasServers() || isLocal && s.Format == formatServed || !isLocal && s.Format < formatServed {
		return Settings{}, fmt.Errorf("%s is damaged or belongs to another program; restore it from a copy, or choose another folder", l.SettingsPath())
	}
	return s, nil
}

// Upgrade raises the lake to a format, before it gets something that an older release would mishandle.
// It is called within update, whose lock keeps one process from undoing the greater upgrade of another.
func (l *Lake) Upgrade(tx *meta.Tx, format int) error {
	if l.Server != nil { // other machines have other folders, so the database has the format
		return l.Server.RaiseFormat(tx.KV(), format)
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.Format >= format {
		return nil
	}
	stored, err := l.ReadSettings()
	if err == nil && stored.Format < format {
		raised := LocalSettings(format)
		if stored.HasServers() {
			raised = stored
			raised.Format = format
		}
		err = localfs.ReplaceIn(localfs.Lake(l.Dir), l.SettingsPath(), raised.Write)
	}
	if err == nil {
		l.Format = max(stored.Format, format)
	}
	return err
}

// FormatOfCopy returns the format of a local lake that holds what this one does now.
func (l *Lake) FormatOfCopy(ctx context.Context) (int, error) {
	stored, err := l.ReadSettings()
	if err == nil && l.Server != nil {
		err = l.View(ctx, func(tx *meta.Tx) error {
			stored.Format = l.Server.Format(tx.KV())
			return nil
		})
	}
	if stored.Format > formatServed {
		return stored.Format, err
	}
	return FormatLocal, err
}
