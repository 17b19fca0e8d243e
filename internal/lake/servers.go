package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/backends"
	"lakefs-mount/internal/storage/cache"
	"lakefs-mount/internal/storage/local"
	"lakefs-mount/meta"
	"lakefs-mount/meta/kv"
	"lakefs-mount/meta/postgres"
)

// markFolder is a folder among the objects of a lake that has servers. It holds an object
// named after the lake's id, and the fencing tokens of meta.Guard.
const markFolder = "_lake"

// useSettings sets up the object store of a lake that is not in use yet, and its metadata if that is in PostgreSQL. It does not connect.
func (l *Lake) useSettings(s Settings) (err error) {
	l.Settings = s
	if l.Store, err = l.storeAt(s.Data); s.HasServers() {
		l.Store, l.hasInline = markedStore{l.Store, l}, false
	} else {
		l.UseFiles(l.Store)
	}
	if err != nil || !s.IsShared() {
		return err
	}
	address, err := postgres.Parse(s.Meta)
	if err != nil {
		return err
	}
	store, err := postgres.Open(address, s.ID, kv.Format)
	if err == nil {
		l.Settings.Meta, l.DB, l.Leases, l.Server = address.URL, l.newDB(store, s), store, store
	}
	return err
}

func (l *Lake) storeAt(data string) (storage.Store, error) {
	if data == DataFolder {
		return local.Store(filepath.Join(l.Dir, DataFolder)), nil
	}
	return backends.OpenURL(data, l.CacheFiles.Load)
}

// markedStore explains a missing object. If the lake's mark is missing too, the process
// is looking at the wrong server, and the lake is not damaged.
type markedStore struct {
	storage.Store
	lake *Lake
}

func (s markedStore) Unwrap() storage.Backend { return s.Store }

func (s markedStore) Open(ctx context.Context, name string) (storage.Object, error) {
	object, err := s.Store.Open(ctx, name)
	if errors.Is(err, fs.ErrNotExist) && path.Dir(name) != markFolder {
		err = cmp.Or(s.lake.CheckServers(ctx), err)
	}
	return object, err
}

func (s markedStore) Create(ctx context.Context, name string, options storage.WriteOptions) (storage.Writer, error) {
	options.IsInLake = true
	return s.Store.Create(ctx, name, options)
}

// Locate translates a file's path in a local lake to that file's location in this lake, which may be a URL.
func (l *Lake) Locate(file string) string {
	if rest, isData := strings.CutPrefix(file, DataFolder+"/"); isData && l.Settings.HasRemoteData() {
		return l.Settings.Data + "/" + rest
	} else if file == MetaFile && l.Settings.IsShared() {
		return l.Settings.Meta
	}
	return file
}

// CheckServers fails unless the settings and the environment lead this process to the lake's objects. Every write calls
// it, since a write that put its objects elsewhere would commit rows that nobody else can read.
func (l *Lake) CheckServers(ctx context.Context) error {
	if !l.Settings.HasServers() || l.isMarked.Load() {
		return nil
	}
	_, err := storage.SizeOf(cache.Bypass(ctx), l.Store, path.Join(markFolder, l.Settings.ID))
	switch {
	case err == nil:
		l.isMarked.Store(true)
	case !errors.Is(err, fs.ErrNotExist):
	case l.Settings.HasRemoteData():
		err = storage.Unavailable("%s lacks %s/%s, so it is not where this lake keeps its files; check that %s is as on the machine that made the lake",
			l.Settings.Data, markFolder, l.Settings.ID, backends.Setting(l.Settings.Data))
	default:
		err = storage.Unavailable("the lake at %s keeps its files in the folder for which init was first run, and %s is not that; use that folder, or share a lake that has --data too",
			l.Settings.Meta, l.Dir)
	}
	return err
}

// WaitForCommits returns once every commit that any process has begun to save has either failed or become durable.
func (l *Lake) WaitForCommits(ctx context.Context) error {
	return l.Update(ctx, func(*meta.Tx) error { return nil })
}

// OpenStore opens a local path or a URL outside the lake, with the lake's cache.
func (l *Lake) OpenStore(location string) (storage.Store, error) {
	return backends.Open(location, l.CacheFiles.Load)
}

// CheckDestination refuses an export or a backup to a place among the lake's remote objects, or inside an attached table.
func (l *Lake) CheckDestination(ctx context.Context, dest string) error {
	store, err := l.OpenStore(dest)
	if err != nil {
		return err
	} else if l.Settings.HasRemoteData() && backends.Contains(l.Store, store) {
		return fmt.Errorf("%s is where the lake keeps its files; choose a place outside %s", dest, l.Settings.Data)
	}
	return l.View(ctx, func(tx *meta.Tx) error {
		tables, err := tx.Tables()
		for _, t := range tables {
			if t.Attachment == nil {
				continue
			}
			if source, err := l.OpenStore(t.Attachment.Path); err == nil && backends.Contains(source, store) {
				return fmt.Errorf("%s is in the source of the attached table %s, which is never written to; choose another place", dest, t.Name)
			}
		}
		return err
	})
}
