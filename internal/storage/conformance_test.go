package storage_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"lakefs-mount/internal/base/testutil"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/backends"
	"lakefs-mount/internal/storage/cache"
	"lakefs-mount/internal/storage/export"
	"lakefs-mount/internal/storage/local"
	"lakefs-mount/internal/storage/retry"
)

// subjects are the backends and wrappers that must pass every test in this file. Each
// makes an unused root, and returns a function that opens it as one more machine would.
var subjects = map[string]func(*testing.T) func() storage.Store{
	"local":      wrapped(func(_ *testing.T, s storage.Store) storage.Store { return s }),
	"cache":      wrapped(func(t *testing.T, s storage.Store) storage.Store { return cache.Wrap(s, newCache(t, 1<<30)) }),
	"tiny cache": wrapped(func(t *testing.T, s storage.Store) storage.Store { return cache.Wrap(s, newCache(t, 100_000)) }),
	"retry": wrapped(func(t *testing.T, s storage.Store) storage.Store {
		return cache.Wrap(retry.Wrap(&flaky{Backend: s}), newCache(t, 0))
	}),
	"s3":                   onServer(testutil.S3, 0),
	"s3 with a cache":      onServer(testutil.S3, 1<<30),
	"s3 with a tiny cache": onServer(testutil.S3, 100_000),
}

func wrapped(wrap func(*testing.T, storage.Store) storage.Store) func(*testing.T) func() storage.Store {
	return func(t *testing.T) func() storage.Store {
		root := local.Store(t.TempDir() + "/new")
		return func() storage.Store { return wrap(t, root) }
	}
}

func onServer(unused func(testing.TB) string, cacheBytes int64) func(*testing.T) func() storage.Store {
	return func(t *testing.T) func() storage.Store {
		root := unused(t) + "/a b+é%20"
		return func() storage.Store { return must(backends.Open(root, newCache(t, cacheBytes))) }
	}
}

func newCache(t *testing.T, limit int64) func() *cache.Cache {
	var files *cache.Cache
	if dir := t.TempDir(); limit > 0 {
		files = cache.New(func() (string, error) { return dir, nil }, limit)
	}
	return func() *cache.Cache { return files }
}

// flaky fails every third stat and listing, and breaks off every third download halfway.
type flaky struct {
	storage.Backend
	calls atomic.Int64
}

func (f *flaky) fault() error {
	if f.calls.Add(1)%3 != 0 {
		return nil
	}
	return retry.Transient{Err: storage.Unavailable("a passing fault"), Budget: time.Minute}
}

func (f *flaky) Stat(ctx context.Context, name string) (storage.Info, error) {
	if err := f.fault(); err != nil {
		return storage.Info{}, err
	}
	return f.Backend.Stat(ctx, name)
}

func (f *flaky) List(ctx context.Context, folder string) ([]storage.Entry, error) {
	if err := f.fault(); err != nil {
		return nil, err
	}
	return f.Backend.List(ctx, folder)
}

func (f *flaky) Fetch(ctx context.Context, name string, r storage.Range, w io.Writer) error {
	fault := f.fault()
	if fault != nil {
		r.Size /= 2
	}
	return errors.Join(f.Backend.Fetch(ctx, name, r, w), fault)
}

// eachStore runs a test on every subject, with two stores that have the same root.
func eachStore(t *testing.T, test func(t *testing.T, store, other storage.Store)) {
	for name, subject := range subjects {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			open := subject(t)
			test(t, open(), open())
		})
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func put(t testing.TB, store storage.Store, name string, data []byte) {
	t.Helper()
	w := must(store.Create(t.Context(), name, storage.WriteOptions{}))
	_, err := w.Write(data)
	if err := errors.Join(err, w.Commit(), store.Sync(t.Context(), path.Dir(name))); err != nil {
		t.Fatal(err)
	}
}

func text(content string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, content)
		return err
	}
}

func expectNames(t *testing.T, store storage.Store, folder string, want ...string) {
	t.Helper()
	if names := must(storage.Names(t.Context(), store, folder)); !slices.Equal(names, want) {
		t.Errorf("%q lists %q; want %q", folder, names, want)
	}
}

func TestStoreDescribesFilesAndFolders(t *testing.T) {
	eachStore(t, func(t *testing.T, store, other storage.Store) {
		ctx := t.Context()
		put(t, store, "f/a", []byte("text"))
		info, written := must(other.Stat(ctx, "f/a")), must(storage.Written(ctx, other, "f"))
		if info.Size != 4 || info.IsFolder || info.Modified.IsZero() || len(written) != 1 || written["f/a"].Sub(info.Modified).Abs() > time.Second {
			t.Errorf("the file is %+v, and was written at %v", info, written)
		}
		if _, err := other.Stat(ctx, "f/b"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("a missing file gives %v", err)
		}
		for name, want := range map[string][2]bool{"f": {false, true}, "f/a": {true, false}, "f/b": {}} {
			isFolder, err := storage.IsFolder(ctx, other, name)
			if got := [2]bool{must(storage.IsFile(ctx, other, name)), isFolder}; got != want || err != nil && !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("%s as a file and as a folder gives %v, %v", name, got, err)
			}
		}
		if data, err := other.ReadFile(ctx, "f/a", 3); err == nil || string(must(other.ReadFile(ctx, "f/a", 4))) != "text" {
			t.Errorf("a file over the limit reads as %q, or one at the limit does not read", data)
		}
	})
}

func TestStoreReplacesAFileOnlyWhenAsked(t *testing.T) {
	eachStore(t, func(t *testing.T, store, other storage.Store) {
		ctx := t.Context()
		put(t, store, "f/a", nil)
		for _, step := range []struct {
			mode    storage.WriteMode
			fill    func(io.Writer) error
			wantErr error
			want    string
		}{
			{storage.Exclusive, text("first"), nil, "first"},
			{storage.Exclusive, text("second"), fs.ErrExist, "first"},
			{storage.Replace, func(w io.Writer) error { return errors.Join(text("half")(w), io.ErrClosedPipe) }, io.ErrClosedPipe, "first"},
			{storage.Replace, text("the third"), nil, "the third"},
		} {
			err := storage.Put(ctx, store, "f/b", step.mode, step.fill)
			object := must(other.OpenVersion(ctx, "f/b", must(other.Stat(ctx, "f/b"))))
			got := must(io.ReadAll(io.NewSectionReader(object, 0, object.Size())))
			if must(0, object.Close()); !errors.Is(err, step.wantErr) || string(got) != step.want {
				t.Errorf("a write gives %v and leaves %q; want %v and %q", err, got, step.wantErr, step.want)
			}
			expectNames(t, other, "f", "f/a", "f/b")
		}
	})
}

func TestAnExportedFolderIsWholeOrAbsent(t *testing.T) {
	eachStore(t, func(t *testing.T, store, other storage.Store) {
		if root := store.Locate(""); !backends.IsURL(root) { // behind a wrapper, a local folder does not stage files
			must(0, os.Mkdir(root, 0o777))
		}
		write := func(names ...string) error {
			return export.Folder(t.Context(), store, names, func(ctx context.Context, i int, add export.AddFunc) error {
				if names[i] == "fails" {
					return io.ErrClosedPipe
				}
				return add(ctx, export.NewFile{Name: names[i], Fill: text(names[i])})
			})
		}
		if err := write("a", "fails"); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("a failed export gives %v", err)
		}
		expectNames(t, other, "")
		must(0, write("a", "b"))
		if err := write("c"); !errors.Is(err, export.OccupiedError("a")) && !errors.Is(err, export.OccupiedError("b")) {
			t.Errorf("a second export gives %v", err)
		}
		if err := export.File(t.Context(), store, "a", text("other")); !errors.Is(err, fs.ErrExist) {
			t.Errorf("an export over a file gives %v", err)
		}
		expectNames(t, other, "", "a", "b")
	})
}

func BenchmarkPendingWrite(b *testing.B) {
	store, data := local.Store(b.TempDir()), make([]byte, 1<<20)
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		pending := storage.NewPending(b.Context(), store, "t")
		name, w, err := pending.New(b.Context(), "parquet")
		must(0, err)
		must(w.Write(data))
		must(0, errors.Join(w.Commit(), pending.Keep(b.Context(), map[string]bool{name: true})))
		pending.Discard(b.Context())
	}
}

func BenchmarkCachedRead(b *testing.B) {
	dir, buffer := b.TempDir(), make([]byte, 128<<10)
	files := cache.New(func() (string, error) { return dir, nil }, 1<<30)
	store := cache.Wrap(local.Store(b.TempDir()), func() *cache.Cache { return files })
	put(b, store, "t/a", buffer)
	b.SetBytes(int64(len(buffer)))
	for b.Loop() {
		object := must(store.Open(b.Context(), "t/a"))
		must(object.ReadAt(buffer, 0))
		must(0, object.Close())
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
		w := must(store.Create(t.Context(), "f/a", storage.WriteOptions{}))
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
	store := local.Store(t.TempDir())
	put(t, store, "f/a", []byte("text"))
	if _, err := store.Create(t.Context(), "f/a", storage.WriteOptions{}); !errors.Is(err, fs.ErrExist) {
		t.Errorf("creating an object twice gives %v", err)
	}
	object := must(store.Open(t.Context(), "f/a"))
	err := store.Delete(t.Context(), "f/a")
	text := must(io.ReadAll(io.NewSectionReader(object, 0, object.Size())))
	if err := errors.Join(err, object.Close()); err != nil || string(text) != "text" {
		t.Errorf("an object that was open when deleted reads as %q, %v", text, err)
	}
}
