package cache

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
)

const entryBytes = 4096

type tester struct {
	*testing.T
	*Cache
	dir   string
	fills atomic.Int32
}

func newTester(t *testing.T, entries int64) *tester {
	dir := t.TempDir()
	return &tester{T: t, Cache: New(func() (string, error) { return dir, nil }, entries*entryBytes), dir: dir}
}

func holds(n byte) func(*os.File) error {
	return func(file *os.File) error {
		if data, _ := io.ReadAll(io.NewSectionReader(file, 0, 2*entryBytes)); !bytes.Equal(data, bytes.Repeat([]byte{n}, entryBytes)) {
			return errors.New("it holds other bytes")
		}
		return nil
	}
}

func (c *tester) open(n byte) *os.File {
	file, err := c.Open(Key{n}, holds(n), func(w io.Writer) error {
		c.fills.Add(1)
		_, err := w.Write(bytes.Repeat([]byte{n}, entryBytes))
		return err
	})
	if err != nil {
		c.Error(err)
	}
	c.Cleanup(func() { _ = file.Close() })
	return file
}

func (c *tester) names(pattern string) []string {
	names, _ := filepath.Glob(filepath.Join(c.dir, pattern))
	return names
}

func TestEvictionSparesOpenEntriesAndOtherFiles(t *testing.T) {
	for _, room := range []int64{0, 1, 40} {
		c := newTester(t, room)
		if err := os.WriteFile(filepath.Join(c.dir, "mine.merged"), make([]byte, 100*entryBytes), 0o666); err != nil {
			t.Fatal(err)
		}
		first := c.open(0)
		for n := range byte(100) {
			if c.open(n); int64(len(c.names("*"))) > room+1 {
				t.Fatalf("a cache for %d entries holds %q", room, c.names("*"))
			}
		}
		if kept := int64(len(c.names("*"))) - 1; holds(0)(first) != nil || len(c.names("mine.*")) != 1 || kept < room*7/8 {
			t.Errorf("a cache for %d entries keeps %d, and its first is %v", room, kept, holds(0)(first))
		}
	}
}

func TestAnEntryIsMadeOnceUntilItIsDamagedOrDeleted(t *testing.T) {
	c := newTester(t, 10)
	for round, harm := range []func() error{
		func() error { return nil },
		func() error { return os.Truncate(c.names("*")[0], 10) },
		func() error { return os.RemoveAll(c.dir) },
	} {
		if err := harm(); err != nil {
			t.Fatal(err)
		}
		var opening sync.WaitGroup
		for range 8 {
			opening.Go(func() { c.open(7) })
		}
		if opening.Wait(); int(c.fills.Load()) != round+1 {
			t.Fatalf("after round %d it has been made %d times", round, c.fills.Load())
		}
	}
}

func TestAFailedFillLeavesNothing(t *testing.T) {
	c := newTester(t, 10)
	if _, err := c.Open(Key{}, holds(0), func(io.Writer) error { return io.ErrShortWrite }); !errors.Is(err, io.ErrShortWrite) || c.names("*") != nil {
		t.Errorf("got %v, and %q", err, c.names("*"))
	}
}
