package s3

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/cache"
)

// Store is a storage.Store in a folder.
type Store struct {
	Root Path
	// Cache returns the one to use, or nil.
	Cache func() *cache.Cache

	uploads sync.Map // the ids of those that a listing has found unfinished, by name
}

// Create implements storage.Store.
func (s *Store) Create(ctx context.Context, name string) (storage.Writer, error) {
	w, err := s.Root.Join(name).Create(ctx, s.Cache())
	if err != nil {
		return nil, err
	}
	return w, nil
}

// Sync implements storage.Store. An object is durable once it is there.
func (*Store) Sync(context.Context, string) error { return nil }

// Open implements storage.Store.
func (s *Store) Open(ctx context.Context, name string) (storage.Object, error) {
	return s.Root.Join(name).Open(ctx, s.Cache(), nil)
}

// List implements storage.Store. Like the files that are being written in a local folder, unfinished uploads count.
func (s *Store) List(ctx context.Context, folder string) ([]string, error) {
	uploads, err := s.Root.Join(folder).unfinished(ctx)
	if err != nil {
		return nil, err
	}
	entries, err := s.Root.Join(folder).List(ctx)
	names := map[string]bool{}
	for _, entry := range entries {
		names[path.Join(folder, entry.Name)] = true
	}
	for name, ids := range uploads {
		s.uploads.Store(path.Join(folder, name), ids)
		child, _, _ := strings.Cut(name, "/")
		names[path.Join(folder, child)] = true
	}
	return slices.Sorted(maps.Keys(names)), err
}

// Delete implements storage.Store.
func (s *Store) Delete(ctx context.Context, name string) error {
	object := s.Root.Join(name)
	s.Cache().Forget(origin{path: object}.Name())
	found, _ := s.uploads.LoadAndDelete(name)
	ids, _ := found.([]string)
	for _, id := range ids {
		if err := object.abort(ctx, id); err != nil {
			return err
		}
	}
	return object.Delete(ctx)
}
