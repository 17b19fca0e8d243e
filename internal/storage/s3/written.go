package s3

import (
	"context"
	"path"
	"time"
)

// Written implements storage.Store. It leaves out unfinished uploads.
func (s *Store) Written(ctx context.Context, folder string) (map[string]time.Time, error) {
	entries, err := s.Root.Join(folder).List(ctx)
	times := map[string]time.Time{}
	for _, entry := range entries {
		times[path.Join(folder, entry.Name)] = entry.Modified
	}
	return times, err
}
