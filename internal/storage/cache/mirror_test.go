package cache

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"lakefs-mount/internal/storage"
)

// server is a backend with one file, in memory.
type server struct {
	storage.Backend
	name              string
	data              []byte
	isGone, isFailing atomic.Bool
	sent, requests    atomic.Int64
}

var errFailing = errors.New("the server fails")

func newServer(name string, size int) *server {
	s := &server{name: name, data: make([]byte, size)}
	_, _ = rand.NewChaCha8([32]byte{name[0]}).Read(s.data)
	return s
}

func (s *server) Locate(string) string { return s.name }

func (s *server) Stat(context.Context, string) (storage.Info, error) {
	if s.requests.Add(1); s.isGone.Load() {
		return storage.Info{}, fs.ErrNotExist
	}
	return storage.Info{Size: int64(len(s.data))}, nil
}

func (s *server) Fetch(_ context.Context, _ string, r storage.Range, w io.Writer) error {
	s.requests.Add(1)
	for data := s.data[r.Offset:][:r.Size]; len(data) > 0; {
		n := min(len(data), 100_000)
		s.sent.Add(int64(n)) // before the write wakes a reader
		if _, err := w.Write(data[:n]); err != nil {
			return err
		} else if data = data[n:]; s.isFailing.Load() && len(data) > 0 {
			return errFailing
		}
	}
	return nil
}

// process is a cache as another process has it.
func process(dir string, limit int64) *Cache {
	return New(func() (string, error) { return dir, nil }, limit)
}

func (s *server) through(c *Cache) storage.Store { return Wrap(s, func() *Cache { return c }) }

func (s *server) open(t *testing.T, c *Cache) storage.Object {
	object, err := s.through(c).Open(t.Context(), "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = object.Close() })
	return object
}

func (s *server) expect(t *testing.T, object storage.Object, offset, size int) {
	t.Helper()
	buffer := make([]byte, min(size, len(s.data)-offset))
	if _, err := object.ReadAt(buffer, int64(offset)); err != nil || !bytes.Equal(buffer, s.data[offset:][:len(buffer)]) {
		t.Errorf("%d bytes from %d are wrong: %v", size, offset, err)
	}
}

func TestProcessesFillOneMirrorWhileItIsEvicted(t *testing.T) {
	dir, s := t.TempDir(), newServer("a", 1<<20+7)
	var readers sync.WaitGroup
	for seed := range uint64(4) {
		c := process(dir, 1<<30)
		for reader := range uint64(2) {
			readers.Go(func() {
				rng := rand.New(rand.NewPCG(seed, reader))
				for range 10 {
					object := s.open(t, c)
					for range 4 {
						s.expect(t, object, rng.IntN(len(s.data)), 1+rng.IntN(100_000))
					}
					if file := object.Local(0, object.Size()); file != nil {
						if whole, err := io.ReadAll(io.NewSectionReader(file, 0, 1<<30)); err != nil || !bytes.Equal(whole, s.data) {
							t.Errorf("a whole file has other bytes: %v", err)
						}
					}
					if _ = object.Close(); rng.IntN(15) == 0 {
						_ = Clear(dir, time.Now().Add(time.Hour))
					}
				}
			})
		}
	}
	readers.Wait()
}

func TestWhatOneProcessHasFetchedServesTheNext(t *testing.T) {
	dir, s := t.TempDir(), newServer("a", 1<<20)
	s.expect(t, s.open(t, process(dir, 1<<30)), 0, 1<<19)
	s.expect(t, s.open(t, process(dir, 1<<30)), 1<<18, 1<<20)
	if s.sent.Load() != 1<<20 || s.requests.Load() != 3 {
		t.Errorf("%d bytes were fetched in %d requests", s.sent.Load(), s.requests.Load())
	}
	if object := s.open(t, process(dir, 1<<30)); object.Local(0, 1<<20) == nil || s.requests.Load() != 3 {
		t.Error("the file is not whole")
	}
}

func TestOnlyALongRunIsReadAheadOf(t *testing.T) {
	const step = 128 << 10
	s := newServer("a", 12<<20)
	object := s.open(t, process(t.TempDir(), 1<<30))
	for offset := 1 << 20; offset < len(s.data); offset += 4 << 20 {
		for i := range 4 {
			s.expect(t, object, offset+i*step, step)
		}
	}
	if s.sent.Load() != 3*4*step {
		t.Errorf("reading %d bytes here and there fetches %d", 3*4*step, s.sent.Load())
	}

	s = newServer("b", 12<<20)
	object = s.open(t, process(t.TempDir(), 1<<30))
	for offset := 0; offset < len(s.data); offset += step {
		s.expect(t, object, offset, step)
	}
	if s.sent.Load() != int64(len(s.data)) || s.requests.Load() > int64(len(s.data)/step/3) {
		t.Errorf("reading in order fetches %d bytes in %d requests", s.sent.Load(), s.requests.Load())
	}
}

func TestAFailedFetchLeavesNoWrongBlock(t *testing.T) {
	dir, s := t.TempDir(), newServer("a", 1<<20)
	object := s.open(t, process(dir, 1<<30))
	s.isFailing.Store(true)
	if _, err := object.ReadAt(make([]byte, 1<<20), 0); !errors.Is(err, errFailing) {
		t.Errorf("the read gives %v", err)
	}
	s.isFailing.Store(false)
	s.expect(t, s.open(t, process(dir, 1<<30)), 0, 200_000)
	s.expect(t, object, 0, 1<<20)
}

func TestAnOpenMirrorDoesNotHideAPurge(t *testing.T) {
	dir, s := t.TempDir(), newServer("a", 100)
	c := process(dir, 1<<30)
	s.expect(t, s.open(t, c), 0, 100)
	s.isGone.Store(true)
	_ = Clear(dir, time.Now().Add(time.Hour))
	if _, err := s.through(c).Open(t.Context(), ""); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("opening it again gives %v", err)
	}
}

func TestABypassReadsNearbyBlocksAtOnceAndRemovesAMirrorThatDiffers(t *testing.T) {
	dir, s := t.TempDir(), newServer("a", 3<<20)
	c := process(dir, 1<<30)
	s.expect(t, s.open(t, c), 1<<20, 1<<20)
	for _, mirrors := range []int{1, 0} {
		ctx, removeDiffering := Comparing(Bypass(t.Context()))
		object, err := s.through(c).Open(ctx, "")
		if err != nil {
			t.Fatal(err)
		}
		s.requests.Store(0)
		for offset := 0; offset < len(s.data); offset += 5000 {
			s.expect(t, object, offset, 5000)
		}
		removeDiffering()
		if _ = object.Close(); s.requests.Load() != 4+3 || len(list(dir)) != mirrors {
			t.Errorf("%d requests leave %d mirrors; want %d", s.requests.Load(), len(list(dir)), mirrors)
		}
		s.data[1<<20+100_000]++ // as by a repair
	}
}

func TestMirrorsStayWithinTheLimit(t *testing.T) {
	const limit = 3 << 20
	dir := t.TempDir()
	c := process(dir, limit)
	for i, size := range []int{1 << 20, 1 << 20, 2 << 20, 5 << 20, 1 << 20} {
		s := newServer(string(rune('a'+i)), size)
		s.expect(t, s.open(t, c), 0, size)
		var total int64
		for _, info := range list(dir) {
			total += diskBytes(info)
		}
		if names, _ := os.ReadDir(dir); total > limit || total == 0 || len(names) != len(list(dir)) {
			t.Errorf("after file %d, the cache has %d bytes in %d files", i, total, len(names))
		}
	}
}
