package storage_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"testing"

	"lakefs-mount/internal/base/testutil"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/cache"
	"lakefs-mount/internal/storage/s3"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// eachStore runs a test that every Store must pass. It gets two ways to one place, as two machines have.
func eachStore(t *testing.T, test func(t *testing.T, store, other storage.Store)) {
	t.Run("local", func(t *testing.T) {
		store := storage.Local(t.TempDir() + "/new")
		test(t, store, store)
	})
	for name, limit := range map[string]int64{"s3": 0, "s3 with a cache": 1 << 30, "s3 with a tiny cache": 100_000} {
		t.Run(name, func(t *testing.T) {
			root := must(s3.Parse(testutil.S3(t) + "/a b+é%20"))
			open := func() storage.Store {
				var files *cache.Cache
				if dir := t.TempDir(); limit > 0 {
					files = cache.New(func() (string, error) { return dir, nil }, limit)
				}
				return &s3.Store{Root: root, Cache: func() *cache.Cache { return files }}
			}
			test(t, open(), open())
		})
	}
}

func put(t *testing.T, store storage.Store, name string, data []byte) {
	t.Helper()
	w := must(store.Create(t.Context(), name))
	_, err := w.Write(data)
	if err := errors.Join(err, w.Commit(), store.Sync(t.Context(), name[:1])); err != nil {
		t.Fatal(err)
	}
}

func expectNames(t *testing.T, store storage.Store, folder string, want ...string) {
	t.Helper()
	if names := must(store.List(t.Context(), folder)); !slices.Equal(names, want) {
		t.Errorf("%q lists %q; want %q", folder, names, want)
	}
}

func TestStoreListsAndDeletes(t *testing.T) {
	eachStore(t, func(t *testing.T, store, other storage.Store) {
		for _, name := range []string{"f/b", "f/a", "g/c"} {
			put(t, store, name, []byte("in "+name))
		}
		expectNames(t, other, "f", "f/a", "f/b")
		expectNames(t, other, "", "f", "g")
		if err := errors.Join(store.Delete(t.Context(), "g/c"), store.Delete(t.Context(), "g/c")); err != nil {
			t.Error(err)
		}
		for _, s := range []storage.Store{store, other} {
			if _, err := s.Open(t.Context(), "g/c"); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("opening a deleted object gives %v", err)
			}
		}
		expectNames(t, other, "g")
	})
}

func TestStoreReadsAnyRange(t *testing.T) {
	all := make([]byte, 9<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(all)
	eachStore(t, func(t *testing.T, store, other storage.Store) {
		rng := rand.New(rand.NewPCG(1, 1))
		for i, size := range []int{0, 1, 64 << 10, 64<<10 + 1, len(all)} {
			name, data := "f/"+string(rune('a'+i)), all[:size]
			put(t, store, name, data)
			for _, s := range []storage.Store{store, other} {
				object := must(s.Open(t.Context(), name))
				for range 5 {
					offset, buffer := rng.IntN(size+2), make([]byte, 1+rng.IntN(200_000))
					want := data[min(offset, size):min(offset+len(buffer), size)]
					n, err := object.ReadAt(buffer, int64(offset))
					if !bytes.Equal(buffer[:n], want) || (err != nil) != (n < len(buffer)) || err != nil && !errors.Is(err, io.EOF) {
						t.Fatalf("%d bytes from %d of %d give %d others, %v", len(buffer), offset, size, n, err)
					}
				}
				if file := object.Local(0, object.Size()); object.Size() != int64(size) || file != nil && !bytes.Equal(must(io.ReadAll(io.NewSectionReader(file, 0, 1<<30))), data) {
					t.Errorf("an object of %d bytes has the size %d, or a local file with other bytes", size, object.Size())
				}
				if err := object.Close(); err != nil {
					t.Error(err)
				}
			}
		}
	})
}

func TestStoreFindsWhatADeadWriterLeft(t *testing.T) {
	eachStore(t, func(t *testing.T, store, other storage.Store) {
		w := must(store.Create(t.Context(), "f/a"))
		defer w.Abort()
		must(w.Write(make([]byte, 9<<20)))
		expectNames(t, other, "", "f")
		expectNames(t, other, "f", "f/a")
		if err := other.Delete(t.Context(), "f/a"); err != nil {
			t.Error(err)
		}
		expectNames(t, store, "f")
	})
}

func TestLocalKeepsWhatIsOpenOrThere(t *testing.T) {
	store := storage.Local(t.TempDir())
	put(t, store, "f/a", []byte("text"))
	if _, err := store.Create(t.Context(), "f/a"); !errors.Is(err, fs.ErrExist) {
		t.Errorf("creating an object twice gives %v", err)
	}
	object := must(store.Open(t.Context(), "f/a"))
	err := store.Delete(t.Context(), "f/a")
	text := must(io.ReadAll(io.NewSectionReader(object, 0, object.Size())))
	if err := errors.Join(err, object.Close()); err != nil || string(text) != "text" {
		t.Errorf("an object that was open when deleted reads as %q, %v", text, err)
	}
}
