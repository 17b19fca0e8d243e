package commit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/external/iceberg/mirror"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/storage"
)

// A location is the folder where engines write one table's files. A request can make the catalog read or delete no other file.
type location struct {
	store  storage.Store
	folder string // the location's name in the store
}

func locationOf(t *lake.Table) *location { return &location{t.Lake.Store, lake.LocationOf(t.ID)} }

// canonical spells the URL of a local file as the catalog does. Hadoop writes file:/a where it was given file:///a.
func canonical(url string) string {
	if local := strings.TrimPrefix(url, "file:"); strings.HasPrefix(local, "/") && !strings.HasPrefix(local, "//") {
		return "file://" + local
	}
	return url
}

// inStore returns the name that a URL has in the store, or "".
func (l *location) inStore(url string) string {
	if name, isInside := mirror.NameOf(l.store, canonical(url)); isInside {
		return name
	}
	return ""
}

func (l *location) contains(url string) bool { return strings.HasPrefix(l.inStore(url), l.folder+"/") }

// name returns the name in the store of a file that an engine has written.
func (l *location) name(url string) (string, error) {
	if !l.contains(url) {
		return "", fmt.Errorf("a commit can name only files under its table's location, %s, and %.300q is not; write the file there",
			mirror.URL(l.store, l.folder), url)
	}
	name := l.inStore(url)
	if storage.IsRemote(l.store) {
		return name, nil
	}
	for at := name; at != "."; at = path.Dir(at) {
		switch info, err := os.Lstat(l.store.Locate(at)); {
		case err != nil:
			return "", faultOf(url, err)
		case at == name && !info.Mode().IsRegular() || info.Mode()&fs.ModeSymlink != 0 && strings.HasPrefix(at, l.folder):
			return "", fmt.Errorf("%.300q is not a regular file, or is behind a link; write the file itself under the table's location", url)
		}
	}
	return name, nil
}

// checkRequested refuses a location that a user has chosen. Trino always asks for a folder beside the locations, which it has made up.
func (l *location) checkRequested(url string) error {
	if url != "" && !strings.HasPrefix(l.inStore(strings.TrimSuffix(url, "/")), lake.LocationsFolder+"/") {
		return fmt.Errorf("the catalog chooses a table's location, so it cannot be %.300q; leave it out, or show a table that is there with: lakefs-mount attach", url)
	}
	return nil
}

// checkKept refuses to move a table. Trino 434 makes up a new folder for CREATE OR REPLACE, and writes its files there.
func (l *location) checkKept(url string) error {
	if url != "" && l.inStore(strings.TrimSuffix(url, "/")) != l.folder {
		return fmt.Errorf("a table keeps its location, so it cannot be %.300q; if the engine chose that, tell it: location = '%s'", url, mirror.URL(l.store, l.folder))
	}
	return nil
}

// faultOf words any failure to read an engine's file. Unless the server is away, the fault is the request's and not the lake's.
func faultOf(url string, err error) error {
	if err == nil || errors.Is(err, lake.ErrUnavailable) || errors.Is(err, context.Canceled) {
		return err
	} else if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the commit names %.300q, which the catalog cannot find; all workers must write to the storage that the catalog reads", url)
	}
	return fmt.Errorf("the commit names %.300q, which cannot be read: %s", url, err.Error())
}

// remove deletes files of the location, as far as it can. Vacuum deletes the rest.
func (l *location) remove(ctx context.Context, urls []string) {
	var names []string
	for _, url := range urls {
		if l.contains(url) {
			names = append(names, l.inStore(url))
		}
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if storage.IsRemote(l.store) {
		_ = base.Parallel(ctx, len(names), storage.ParallelRequests, func(ctx context.Context, i int) error { return l.store.Delete(ctx, names[i]) })
	} else if len(names) > 0 {
		l.removeLocal(names)
	}
}

// removeLocal also deletes Hadoop's checksum files. Unlike the store's Delete, it leaves an emptied folder to vacuum and purge,
// as another engine's worker may be about to create a file there.
func (l *location) removeLocal(names []string) {
	if info, err := os.Lstat(l.store.Locate(l.folder)); err != nil || !info.IsDir() {
		return
	}
	root, err := os.OpenRoot(l.store.Locate(l.folder))
	if err != nil {
		return
	}
	defer func() { _ = root.Close() }()
	for _, name := range names {
		name = strings.TrimPrefix(name, l.folder+"/")
		_ = root.Remove(name)
		_ = root.Remove(path.Join(path.Dir(name), "."+path.Base(name)+".crc"))
	}
}
