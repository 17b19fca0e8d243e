package versions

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

	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/access"
	"lakefs-mount/meta"
)

// The stored formats after the first. Each only adds to the one before.
const (
	formatKeyed    = 2
	formatEvolved  = 3
	formatTended   = 4
	formatForeign  = 5
	formatServed   = 6
	formatExtended = 7
	// formatLocal is that of a new lake which is all in its folder.
	formatLocal = formatForeign
	// formatVersion is the newest that this release reads.
	formatVersion = formatExtended
)

// settings is the content of lake.json, whose presence makes a folder a lake.
type settings struct {
	Format int    `json:"format"`
	Meta   string `json:"meta"` // metaFolder, or a URL
	Data   string `json:"data"` // dataFolder, or a URL
	// ID is set if either is a URL. The servers have it too, so that one cannot pass for another.
	ID        string `json:"id,omitempty"`
	CacheSize int64  `json:"cache_size,omitempty"`
	// Check is set from formatForeign on, so that a damaged number does not pass for another format's.
	Check string `json:"check,omitempty"`
}

func localSettings(format int) settings {
	return settings{Format: format, Meta: metaFolder, Data: dataFolder}
}

func (s settings) hasServers() bool { return s.ID != "" }
func (s settings) isShared() bool   { return s.hasServers() && s.Meta != metaFolder }
func (s settings) isOnS3() bool     { return s.hasServers() && s.Data != dataFolder }

func (s settings) write(w io.Writer) error {
	if s.Format >= formatForeign {
		s.Check = fmt.Sprintf("%08x", crc32.ChecksumIEEE(fmt.Append(nil, s.Format)))
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(s)
}

func (l *Lake) settingsPath() string { return filepath.Join(l.dir, settingsName) }

// readSettings returns the Format 0 with an error, or if the lake is not on disk yet.
func (l *Lake) readSettings() (s settings, err error) {
	text, err := os.ReadFile(l.settingsPath())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return s, nil
	case errors.Is(err, syscall.ENOTDIR):
		return s, fmt.Errorf("%s is not a folder, so it cannot be a lake", l.dir)
	case err != nil:
		return s, err
	}
	err = json.Unmarshal(text, &s)
	if s.Format > formatVersion {
		return settings{}, fmt.Errorf("the lake %s has format %d, but this release reads up to format %d; upgrade lakefs-mount, or if no newer release has used the lake, correct %s",
			l.dir, s.Format, formatVersion, settingsName)
	}
	isLocal := s.Meta == metaFolder && s.Data == dataFolder
	if err != nil || s.Format < 1 || s.CacheSize < 0 || isLocal == s.hasServers() || isLocal && s.Format == formatServed || !isLocal && s.Format < formatServed {
		return settings{}, fmt.Errorf("%s is damaged or belongs to another program; restore it from a copy, or choose another folder", l.settingsPath())
	}
	return s, nil
}

// upgrade raises the lake to a format, before it gets something that an older release would mishandle.
// It is called within update, whose lock keeps one process from undoing the greater upgrade of another.
func (l *Lake) upgrade(tx *meta.Tx, format int) error {
	if l.server != nil { // other machines have other folders, so the database has the format
		return l.server.RaiseFormat(tx.Entries(), format)
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.format >= format {
		return nil
	}
	stored, err := l.readSettings()
	if err == nil && stored.Format < format {
		raised := localSettings(format)
		if stored.hasServers() {
			raised = stored
			raised.Format = format
		}
		err = storage.ReplaceIn(access.Lake(l.dir), l.settingsPath(), raised.write)
	}
	if err == nil {
		l.format = max(stored.Format, format)
	}
	return err
}

// formatOfCopy returns the format of a local lake that holds what this one does now.
func (l *Lake) formatOfCopy(ctx context.Context) (int, error) {
	stored, err := l.readSettings()
	if err == nil && l.server != nil {
		err = l.view(ctx, func(tx *meta.Tx) error {
			stored.Format = l.server.Format(tx.Entries())
			return nil
		})
	}
	if stored.Format > formatServed {
		return stored.Format, err
	}
	return formatLocal, err
}
