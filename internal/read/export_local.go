package read

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/internal/storage/output"
)

// localOutlet is a path of this machine.
type localOutlet string

func (o localOutlet) String() string          { return string(o) }
func (o localOutlet) join(name string) outlet { return localOutlet(filepath.Join(string(o), name)) }

func (o localOutlet) isFolder(context.Context) (bool, error) {
	info, err := os.Stat(string(o))
	return err == nil && info.IsDir(), nil
}

func (o localOutlet) writeFile(_ context.Context, fill func(io.Writer) error) error {
	dest := string(o)
	if lake.Exists(dest) { // only spares the work
		return taken(o)
	}
	if err := os.MkdirAll(filepath.Dir(dest), 0o777); err != nil {
		return err
	}
	if err := output.CreateFile(dest, fill); errors.Is(err, fs.ErrExist) {
		return taken(o)
	} else if err != nil {
		return err
	}
	return localfs.SyncFolder(filepath.Dir(dest))
}

func (o localOutlet) writeFolder(_ context.Context, _ []string, fill func(int, addFile) error) error {
	err := output.WriteFolder(string(o), func(batch *output.Batch) error {
		return fill(1, func(ctx context.Context, name string, content view.Content) error {
			return batch.Add(name, content.ModTime(), func(w io.Writer) error { return content.Copy(ctx, w) }, nil)
		})
	})
	if errors.Is(err, fs.ErrExist) {
		return taken(o)
	}
	return err
}
