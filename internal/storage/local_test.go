package storage

import (
	"errors"
	"io"
	"io/fs"
	"slices"
	"testing"
)

func TestLocal(t *testing.T) {
	ctx, store := t.Context(), Local(t.TempDir()+"/new")
	for _, name := range []string{"f/b", "f/a", "g/c"} {
		w, err := store.Create(ctx, name)
		if err != nil {
			t.Fatal(err)
		}
		_, err = io.WriteString(w, "in "+name)
		if err := errors.Join(err, w.Commit(), store.Sync(ctx, name[:1])); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := store.Create(ctx, "f/a"); !errors.Is(err, fs.ErrExist) {
		t.Errorf("creating an object twice gives %v", err)
	}
	if names, err := store.List(ctx, "f"); err != nil || !slices.Equal(names, []string{"f/a", "f/b"}) {
		t.Errorf("the folder lists %q, %v", names, err)
	}

	object, err := store.Open(ctx, "g/c")
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(store.Delete(ctx, "g/c"), store.Delete(ctx, "g/c")); err != nil {
		t.Error(err)
	}
	text, err := io.ReadAll(io.NewSectionReader(object, 3, object.Size()))
	if err := errors.Join(err, object.Close()); err != nil || string(text) != "g/c" {
		t.Errorf("an object that was open when deleted reads as %q, %v", text, err)
	}
	if _, err := store.Open(ctx, "g/c"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("opening a deleted object gives %v", err)
	}
	if names, err := store.List(ctx, "g"); err != nil || len(names) > 0 {
		t.Errorf("an emptied folder lists %q, %v", names, err)
	}
}
