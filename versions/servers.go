package versions

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/cache"
	"lakefs-mount/internal/storage/remote"
	"lakefs-mount/internal/storage/s3"
	"lakefs-mount/meta"
	"lakefs-mount/meta/postgres"
)

// markFolder is among the objects of a lake that has servers. It has one whose name is the lake's id, and the stamps of meta.Guard.
const markFolder = "_lake"

// useSettings points a lake that nobody uses yet to its objects, and to metadata that is shared. It does not connect.
func (l *Lake) useSettings(s settings) (err error) {
	l.settings = s
	if l.store, err = l.storeAt(s.Data); s.hasServers() {
		l.store = markedStore{l.store, l}
	}
	if err != nil || !s.isShared() {
		return err
	}
	address, err := postgres.Parse(s.Meta)
	if err != nil {
		return err
	}
	store, err := postgres.Open(address, s.ID, formatVersion)
	if err == nil {
		l.settings.Meta, l.db, l.format, l.board, l.server = address.URL, l.guarded(meta.New(store)), s.Format, store, store
	}
	return err
}

func (l *Lake) storeAt(data string) (storage.Store, error) {
	if data == dataFolder {
		return storage.Local(filepath.Join(l.dir, dataFolder)), nil
	}
	root, err := s3.Parse(data)
	return &s3.Store{Root: root, Cache: l.cache.Files.Load}, err
}

// markedStore tells a place that is not the lake's from an object that the lake has lost.
type markedStore struct {
	storage.Store
	lake *Lake
}

func (s markedStore) Open(ctx context.Context, name string) (storage.Object, error) {
	object, err := s.Store.Open(ctx, name)
	if errors.Is(err, fs.ErrNotExist) && path.Dir(name) != markFolder {
		err = cmp.Or(s.lake.CheckServers(ctx), err)
	}
	return object, err
}

// locate returns where a file that goes by its path in a local lake is in this one.
func (l *Lake) locate(file string) string {
	if rest, isData := strings.CutPrefix(file, dataFolder+"/"); isData && l.settings.isOnS3() {
		return l.settings.Data + "/" + rest
	} else if file == metaFile && l.settings.isShared() {
		return l.settings.Meta
	}
	return file
}

// CheckServers fails unless this process finds the lake's objects where its settings and its environment say. Every
// write does so too, as one that put its objects elsewhere would commit rows that nobody else can read.
func (l *Lake) CheckServers(ctx context.Context) error {
	if !l.settings.hasServers() || l.isMarked.Load() {
		return nil
	}
	_, err := storage.SizeOf(cache.Bypass(ctx), l.store, path.Join(markFolder, l.settings.ID))
	switch {
	case err == nil:
		l.isMarked.Store(true)
	case !errors.Is(err, fs.ErrNotExist):
	case l.settings.isOnS3():
		err = remote.Unavailable("%s lacks %s/%s, so it is not where this lake keeps its files; check that AWS_ENDPOINT_URL is as on the machine that made the lake",
			l.settings.Data, markFolder, l.settings.ID)
	default:
		err = remote.Unavailable("the lake at %s keeps its files in the folder for which init was first run, and %s is not that; use that folder, or share a lake that has --data too",
			l.settings.Meta, l.dir)
	}
	return err
}

// Settle returns once each commit that any process had begun to save has failed or is durable.
func (l *Lake) Settle(ctx context.Context) error {
	return l.update(ctx, func(*meta.Tx) error { return nil })
}
