package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/export"
	"lakefs-mount/internal/storage/localfs"
)

// ExportFile implements export.Stager.
func (s Store) ExportFile(ctx context.Context, name string, fill func(io.Writer) error) error {
	if err := prepare(s.Locate(name)); err != nil {
		return err
	}
	return storage.Put(ctx, s, name, storage.Exclusive, fill)
}

// ExportFolder implements export.Stager.
func (s Store) ExportFolder(fill func(export.AddFunc) error) error {
	dest := filepath.Clean(string(s))
	switch err := removeLeftovers(dest); {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, unix.ENOTDIR):
		return writeNew(dest, fill)
	case err != nil:
		return err
	}
	return writeInto(dest, fill)
}

// prepare makes the folders above a new path. Its error is fs.ErrExist only if the path itself is taken.
func prepare(path string) error {
	err := os.MkdirAll(filepath.Dir(path), 0o777)
	if failed, is := errors.AsType[*fs.PathError](err); is && (errors.Is(err, unix.ENOTDIR) || errors.Is(err, fs.ErrExist)) {
		return fmt.Errorf("cannot write %s: %s is not a folder; choose another path", path, failed.Path) // a file, or a broken link
	} else if err != nil {
		return err
	}
	if _, err := os.Lstat(path); err != nil {
		return localfs.IgnoreMissing(err)
	}
	return fs.ErrExist
}

// writeNew makes a new folder appear whole, by one rename.
func writeNew(dest string, fill func(export.AddFunc) error) error {
	if err := prepare(dest); err != nil {
		return err
	}
	parent := filepath.Dir(dest)
	staged := newStaging(parent)
	defer staged.release()
	if err := fill(staged.Add); err != nil {
		return err
	} else if err := staged.makeHidden(); err != nil {
		return err
	}
	if _, err := staged.place(staged.hidden.Name()); err != nil {
		return err
	} else if err := removeInProgress(staged.inProgress); err != nil {
		return err
	} else if err := localfs.RenameNew(staged.hidden.Name(), dest); err != nil {
		return err
	}
	return errors.Join(localfs.SyncFolder(dest), localfs.SyncFolder(parent))
}

// writeInto fills an existing folder, beside an in-progress file.
// The folder cannot be replaced, since it may be a mount point or someone's working directory.
func writeInto(dest string, fill func(export.AddFunc) error) error {
	staged := newStaging(dest)
	defer staged.release()
	if err := fill(staged.Add); err != nil {
		return err
	}
	var names []string
	for _, file := range staged.files {
		names = append(names, file.name)
	}
	inProgress, err := createInProgress(dest, names)
	if err != nil {
		return err
	}
	defer func() { _ = inProgress.Close() }()
	placed := 0
	if err = checkHoldsOnly(dest, filepath.Base(inProgress.Name())); err == nil { // of two exports at once, at most one passes this
		placed, err = staged.place(dest)
	}
	if errors.Is(err, fs.ErrExist) {
		err = export.OccupiedError(names[placed])
	}
	staged.release() // the hidden folder must not outlast the in-progress file
	if err != nil && removeAll(dest, names[:placed]) != nil {
		return err // the in-progress file must stay
	}
	return errors.Join(err, removeInProgress(inProgress), localfs.SyncFolder(dest))
}

// createInProgress puts a durable in-progress file into a folder, and returns the file locked.
func createInProgress(dir string, files []string) (*os.File, error) {
	file, err := createLocked(func() (*os.File, error) { return openNew(filepath.Join(dir, export.NewInProgressName())) })
	if err != nil {
		return nil, err
	}
	if err := errors.Join(localfs.Fill(file, export.InProgress{Files: files}.Write), localfs.SyncFolder(dir)); err != nil {
		_, _ = os.Remove(file.Name()), file.Close()
		return nil, err
	}
	return file, nil
}

// removeInProgress removes an in-progress file once the other names in its folder are durable.
func removeInProgress(file *os.File) error {
	if err := localfs.SyncFolder(filepath.Dir(file.Name())); err != nil {
		return err
	}
	return errors.Join(os.Remove(file.Name()), file.Close())
}

// namesIn lists a folder, without the temporary files of exports.
func namesIn(dir string) (names []string, _ error) {
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if !hiddenName().MatchString(e.Name()) {
			names = append(names, e.Name())
		}
	}
	return names, err
}

func checkHoldsOnly(dir, name string) error {
	names, err := namesIn(dir)
	if i := slices.IndexFunc(names, func(other string) bool { return other != name }); i >= 0 {
		return export.OccupiedError(names[i])
	}
	return err
}

// removeLeftovers empties a folder if all that it holds is from killed exports.
func removeLeftovers(dir string) error {
	names, err := namesIn(dir)
	if err != nil {
		return err
	}
	var locks []*os.File
	defer func() {
		for _, locked := range locks {
			_ = locked.Close()
		}
	}()
	files, inProgress, err := export.Leftovers(names, func(name string) (export.InProgress, bool, error) {
		locked := lockAbandoned(filepath.Join(dir, name), false)
		if locked == nil {
			return export.InProgress{}, false, nil
		}
		locks = append(locks, locked)
		text, err := io.ReadAll(locked)
		return export.ParseInProgress(text), true, err
	})
	if err != nil {
		return err
	}
	return removeAll(dir, append(files, inProgress...))
}

// removeAll stops at the first failure, so that an in-progress file at the end of names outlasts the files that it lists.
func removeAll(dir string, names []string) error {
	for _, name := range names {
		if err := localfs.IgnoreMissing(os.Remove(filepath.Join(dir, name))); err != nil {
			return err
		}
	}
	return nil
}
