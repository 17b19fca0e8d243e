package output

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func write(dir string, names ...string) error {
	return WriteFolder(dir, func(b *Batch) (err error) {
		for _, name := range names {
			err = errors.Join(err, b.Add(name, time.Time{}, func(w io.Writer) error {
				_, err := io.WriteString(w, name)
				return err
			}, nil))
		}
		return err
	})
}

func assertHolds(t *testing.T, dir string, want ...string) {
	t.Helper()
	if got, err := namesIn(dir); err != nil || !slices.Equal(got, want) {
		t.Fatalf("the folder holds %v (%v); want %v", got, err, want)
	}
}

func TestOnlyTheFilesOfAKilledExportAreRemoved(t *testing.T) {
	dir := t.TempDir()
	marked, err := mark(dir, []string{"a", "b"})
	if err = errors.Join(err, os.WriteFile(filepath.Join(dir, "a"), nil, 0o666)); err != nil {
		t.Fatal(err)
	}
	markerName := filepath.Base(marked.Name())
	if err := write(dir, "c"); !errors.Is(err, OccupiedError(markerName)) {
		t.Fatalf("beside an export that still runs, got %v", err)
	}

	// Closing frees the lock, as a kill does.
	if err := errors.Join(marked.Close(), os.WriteFile(filepath.Join(dir, "mine"), nil, 0o666)); err != nil {
		t.Fatal(err)
	}
	if err := write(dir, "c"); !errors.Is(err, OccupiedError("mine")) {
		t.Fatalf("beside a user's file, got %v", err)
	}
	assertHolds(t, dir, markerName, "a", "mine")

	if err := errors.Join(os.Remove(filepath.Join(dir, "mine")), write(dir, "b", "c")); err != nil {
		t.Fatal(err)
	}
	assertHolds(t, dir, "b", "c")
}

func TestOfTwoExportsToOneFolderOneSucceeds(t *testing.T) {
	for _, dir := range []string{t.TempDir(), filepath.Join(t.TempDir(), "new")} {
		err := WriteFolder(dir, func(b *Batch) error {
			return errors.Join(b.Add("a", time.Time{}, func(io.Writer) error { return nil }, nil), write(dir, "b"))
		})
		if !errors.Is(err, OccupiedError("b")) && !errors.Is(err, os.ErrExist) {
			t.Fatalf("the export that was overtaken gave %v", err)
		}
		assertHolds(t, dir, "b")
	}
}
