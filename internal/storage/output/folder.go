package output

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"lakefs-mount/internal/storage/localfs"
)

// WriteFolder makes a local folder hold the files that fill adds, durably. It must be absent or empty, but for what
// a killed export has left. Otherwise the error is an OccupiedError, or fs.ErrExist if the path is taken in another way.
func WriteFolder(dest string, fill func(*Batch) error) error {
	dest = filepath.Clean(dest)
	switch err := removeLeftovers(dest); {
	case errors.Is(err, fs.ErrNotExist):
		return writeNew(dest, fill)
	case errors.Is(err, unix.ENOTDIR):
		return fs.ErrExist
	case err != nil:
		return err
	}
	return writeInto(dest, fill)
}

// writeNew makes the folder appear whole.
func writeNew(dest string, fill func(*Batch) error) error {
	parent := filepath.Dir(dest)
	if err := os.MkdirAll(parent, 0o777); err != nil {
		return err
	}
	b := NewBatch(parent)
	defer b.Close()
	if err := fill(b); err != nil {
		return err
	} else if err := b.makeHidden(); err != nil {
		return err
	}
	hidden := b.hidden.Name()
	if err := b.Place(func(name string) (string, error) { return filepath.Join(hidden, name), nil }); err != nil {
		return err
	} else if err := unmark(b.hidden.marker); err != nil {
		return err
	} else if err := localfs.RenameNew(hidden, dest); err != nil {
		return err
	}
	return errors.Join(localfs.SyncFolder(dest), localfs.SyncFolder(parent))
}

// writeInto is for a folder that exists. That cannot be replaced, since it may be a mount point or someone's working directory.
func writeInto(dest string, fill func(*Batch) error) error {
	b := NewBatch(dest)
	defer b.Close()
	if err := fill(b); err != nil {
		return err
	}
	var names, placed []string
	for _, s := range b.files {
		names = append(names, s.name)
	}
	marked, err := mark(dest, names)
	if err != nil {
		return err
	}
	defer func() { _ = marked.Close() }()
	if err = checkHoldsOnly(dest, filepath.Base(marked.Name())); err == nil { // of two exports at once, at most one passes this
		err = b.Place(func(name string) (string, error) {
			placed = append(placed, name)
			return filepath.Join(dest, name), nil
		})
	}
	if errors.Is(err, fs.ErrExist) {
		err, placed = OccupiedError(placed[len(placed)-1]), placed[:len(placed)-1]
	}
	b.Close() // the hidden folder must not outlast the marker
	if err != nil && removeAll(dest, placed) != nil {
		return err // the marker must stay
	}
	return errors.Join(err, unmark(marked), localfs.SyncFolder(dest))
}

// mark puts a durable marker into a folder, and returns it with its lock.
func mark(dir string, files []string) (*os.File, error) {
	file, err := createLocked(func() (*os.File, error) { return openNew(filepath.Join(dir, newMarkerName())) })
	if err != nil {
		return nil, err
	}
	if err := errors.Join(localfs.Fill(file, marker{Files: files}.write), localfs.SyncFolder(dir)); err != nil {
		_, _ = os.Remove(file.Name()), file.Close()
		return nil, err
	}
	return file, nil
}

// unmark removes a marker once the other names in its folder are durable.
func unmark(file *os.File) error {
	if err := localfs.SyncFolder(filepath.Dir(file.Name())); err != nil {
		return err
	}
	return errors.Join(os.Remove(file.Name()), file.Close())
}

// namesIn leaves out the hidden names of exports.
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
		return OccupiedError(names[i])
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
	files, markers, err := leftovers(names, func(name string) (marker, bool, error) {
		locked := lockAbandoned(filepath.Join(dir, name), false)
		if locked == nil {
			return marker{}, false, nil
		}
		locks = append(locks, locked)
		text, err := io.ReadAll(locked)
		return parseMarker(text), true, err
	})
	if err != nil {
		return err
	}
	return removeAll(dir, append(files, markers...))
}

// removeAll stops at the first failure, so that a marker at the end outlasts its files.
func removeAll(dir string, names []string) error {
	for _, name := range names {
		if err := os.Remove(filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
