package local

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lakefs-mount/internal/storage/export"
)

func addNamed(ctx context.Context, add export.AddFunc, name string) error {
	return add(ctx, export.NewFile{Name: name, Fill: func(w io.Writer) error {
		_, err := io.WriteString(w, name)
		return err
	}})
}

func write(dir string, names ...string) error {
	return export.Folder(context.Background(), Store(dir), names, func(ctx context.Context, i int, add export.AddFunc) error {
		return addNamed(ctx, add, names[i])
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
	inProgress, err := createInProgress(dir, []string{"a", "b"})
	if err = errors.Join(err, os.WriteFile(filepath.Join(dir, "a"), nil, 0o666)); err != nil {
		t.Fatal(err)
	}
	inProgressName := filepath.Base(inProgress.Name())
	if err := write(dir, "c"); !errors.Is(err, export.OccupiedError(inProgressName)) {
		t.Fatalf("beside an export that still runs, got %v", err)
	}

	// Closing frees the lock, as a kill does.
	if err := errors.Join(inProgress.Close(), os.WriteFile(filepath.Join(dir, "mine"), nil, 0o666)); err != nil {
		t.Fatal(err)
	}
	if err := write(dir, "c"); !errors.Is(err, export.OccupiedError("mine")) {
		t.Fatalf("beside a user's file, got %v", err)
	}
	assertHolds(t, dir, inProgressName, "a", "mine")

	if err := errors.Join(os.Remove(filepath.Join(dir, "mine")), write(dir, "b", "c")); err != nil {
		t.Fatal(err)
	}
	assertHolds(t, dir, "b", "c")
}

func TestOfTwoExportsToOneFolderOneSucceeds(t *testing.T) {
	for _, dir := range []string{t.TempDir(), filepath.Join(t.TempDir(), "new")} {
		err := Store(dir).ExportFolder(func(add export.AddFunc) error {
			return errors.Join(addNamed(t.Context(), add, "a"), write(dir, "b"))
		})
		if !errors.Is(err, export.OccupiedError("b")) && !errors.Is(err, os.ErrExist) {
			t.Fatalf("the export that was overtaken gave %v", err)
		}
		assertHolds(t, dir, "b")
	}
}

func TestAnUndoneBatchSparesTheFileThatWasInItsWay(t *testing.T) {
	dir := t.TempDir()
	b, err := Store(dir).NewBatch(t.Context(), func() {})
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	if err := errors.Join(addNamed(t.Context(), b.Add, "p/a"), addNamed(t.Context(), b.Add, "b"), os.WriteFile(filepath.Join(dir, "b"), nil, 0o666)); err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(b.Place("log"), b.Undo(t.Context())); !errors.Is(err, os.ErrExist) {
		t.Fatalf("placing a file whose name is taken gave %v", err)
	}
	assertHolds(t, dir, "b")
}

func TestOnlyATakenPathIsSaidToExist(t *testing.T) {
	dir := t.TempDir()
	file, broken := filepath.Join(dir, "file"), filepath.Join(dir, "broken")
	if err := errors.Join(os.WriteFile(file, nil, 0o666), os.Symlink("nowhere", broken)); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		file:                                 "file already exists",
		broken:                               "file already exists",
		file + "/a":                          file + " is not a folder",
		file + "/a/b":                        file + " is not a folder",
		broken + "/a":                        broken + " is not a folder",
		dir + "/" + strings.Repeat("a", 300): "file name too long",
	} {
		asFile := export.File(t.Context(), Store(path), "", func(io.Writer) error { return nil })
		for _, err := range []error{asFile, write(path, "a")} {
			if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, fs.ErrExist) != (path == file || path == broken) {
				t.Errorf("an export to %s gives %v; want %q", path, err, want)
			}
		}
	}
	assertHolds(t, dir, "broken", "file")
}
