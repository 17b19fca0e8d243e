//go:build hdfs

package hdfs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"lakefs-mount/internal/base/testutil"
	"lakefs-mount/internal/storage"
)

func unused(t *testing.T) *backend { return must(Open(testutil.HDFS(t))).(*backend) }

func put(t *testing.T, b *backend, name string, mode storage.WriteMode, text string) error {
	return storage.Put(t.Context(), b, name, mode, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
}

func read(t *testing.T, b *backend, name string) string {
	return string(must(b.ReadFile(t.Context(), name, 1<<30)))
}

// with makes requests as another program would.
func with(t *testing.T, b *backend, requests func(c *conn) error) {
	t.Helper()
	if err := b.try(t.Context(), "use", b.root, requests); err != nil {
		t.Fatal(err)
	}
}

func TestOneOfManyExclusiveWritersWins(t *testing.T) {
	b, results := unused(t), make([]error, 16)
	var writers sync.WaitGroup
	for i := range results {
		writers.Go(func() { results[i] = put(t, b, "log/1.json", storage.Exclusive, fmt.Sprint(i)) })
	}
	writers.Wait()
	winner := read(t, b, "log/1.json")
	for i, err := range results {
		if fmt.Sprint(i) == winner && err != nil || fmt.Sprint(i) != winner && (!errors.Is(err, fs.ErrExist) || errors.Is(err, storage.ErrInDoubt)) {
			t.Errorf("writer %d gets %v, and the file is that of %s", i, err, winner)
		}
	}
	if uploads := must(b.Unfinished(t.Context(), "log")); len(uploads) > 0 {
		t.Errorf("the losers leave %v", uploads)
	}
}

// losing returns the backend behind a proxy that passes on the first call of a method, but then runs onLoss and hangs up in place
// of the reply. If onLoss returns false, the proxy serves nobody from then on.
func losing(t *testing.T, b *backend, method string, onLoss func() bool) *backend {
	var address string
	with(t, b, func(c *conn) error { address = c.address; return nil })
	var hasLost, isDown atomic.Bool
	proxied := fakeNameNode(t, must(fromEnvironment()), func(socket net.Conn) {
		server := must(net.Dial("tcp", address))
		defer func() { _ = server.Close() }()
		var loses atomic.Bool
		go func() {
			buffer := make([]byte, 1<<16)
			for n, err := socket.Read(buffer); err == nil; n, err = socket.Read(buffer) {
				if bytes.Contains(buffer[:n], []byte(method)) && !hasLost.Swap(true) {
					loses.Store(true)
				}
				_, _ = server.Write(buffer[:n])
			}
			_ = server.Close()
		}()
		buffer := make([]byte, 1<<16)
		for n, err := server.Read(buffer); err == nil && !isDown.Load(); n, err = server.Read(buffer) {
			if loses.Load() {
				isDown.Store(!onLoss())
				return
			}
			_, _ = socket.Write(buffer[:n])
		}
	})
	t.Cleanup(func() {
		if !hasLost.Load() {
			t.Errorf("%s was never called", method)
		}
	})
	proxied.root = b.root
	return proxied
}

func TestAWriteSurvivesAnyLostReply(t *testing.T) {
	for _, method := range []string{"create", "mkdirs", "addBlock", "updateBlockForPipeline", "complete", "rename2"} {
		for _, size := range []int{10, 9 << 20} {
			t.Run(fmt.Sprint(method, size), func(t *testing.T) {
				b, text := unused(t), strings.Repeat("0123456789", size/10)
				if err := put(t, losing(t, b, method, func() bool { return true }), "f/a", storage.Exclusive, text); err != nil {
					t.Fatal(err)
				}
				if uploads := must(b.Unfinished(t.Context(), "f")); read(t, b, "f/a") != text || len(uploads) > 0 {
					t.Errorf("the file has other bytes, or there are the uploads %v", uploads)
				}
			})
		}
	}
}

func TestARenameWithNoReplyIsSettledOrInDoubt(t *testing.T) {
	b := unused(t)
	must(0, put(t, b, "taken", storage.Exclusive, "first"))
	err := put(t, losing(t, b, "rename2", func() bool { return true }), "taken", storage.Exclusive, "second")
	if !errors.Is(err, fs.ErrExist) || errors.Is(err, storage.ErrInDoubt) || read(t, b, "taken") != "first" {
		t.Errorf("a write to a taken name gives %v", err)
	}
	cutOff := losing(t, b, "rename2", func() bool { return false })
	must(cutOff.connect()).timeout = 2 * time.Second
	if err := put(t, cutOff, "new", storage.Exclusive, "text"); !errors.Is(err, storage.ErrInDoubt) || read(t, b, "new") != "text" {
		t.Errorf("a write whose result cannot be asked for gives %v", err)
	}
}

func TestListingsHavePagesAndHideUploads(t *testing.T) {
	b, want := unused(t), []string{"-first"}
	for i := range 20 {
		want = append(want, fmt.Sprintf("%02d", i))
	}
	for _, name := range want {
		must(0, put(t, b, "f/"+name, storage.Unique, ""))
	}
	with(t, b, func(c *conn) error { return c.CreateEmptyFile(newUploadPath(b.path("f/dead"))) })
	for after, want := range map[string][]string{"": want, "04": want[6:], "19": nil} {
		var names []string
		for _, e := range must(b.ListAfter(t.Context(), "f", after)) {
			names = append(names, e.Name)
		}
		if !slices.Equal(names, want) {
			t.Errorf("after %q come %q", after, names)
		}
	}
	b.AbortUploads(t.Context(), func(name string) bool { return name != "f/dead" })
	if names := must(storage.Names(t.Context(), b, "f")); !slices.Contains(names, "f/dead") {
		t.Errorf("an upload that is not abandoned is missing from %q", names)
	}
	b.AbortUploads(t.Context(), func(name string) bool { return name == "f/dead" })
	if names := must(storage.Names(t.Context(), b, "f")); len(names) != len(want) {
		t.Errorf("after the abort, there are %q", names)
	}
}

func TestDeleteTakesOnlyEmptyFoldersBelowTheRoot(t *testing.T) {
	b, ctx := unused(t), t.Context()
	must(0, put(t, b, "f/g/a", storage.Unique, "text"))
	if err := b.Delete(ctx, "f"); err != nil || read(t, b, "f/g/a") != "text" {
		t.Errorf("deleting a folder with a file gives %v", err)
	}
	must(0, b.Delete(ctx, "f/g/a"))
	if entries, err := b.List(ctx, ""); err != nil || len(entries) > 0 {
		t.Errorf("the root then has %v, %v", entries, err)
	}
}

func TestAFetchFollowsAnAppendButNotAReplacement(t *testing.T) {
	b, ctx := unused(t), t.Context()
	must(0, put(t, b, "a", storage.Replace, "first"))
	first := must(b.Stat(ctx, "a"))
	with(t, b, func(c *conn) error {
		file := must(c.Append(b.path("a")))
		must(file.Write([]byte(" and more")))
		return c.complete(file)
	})
	var got strings.Builder
	if err := b.Fetch(ctx, "a", storage.Range{Offset: 1, Size: 4, ETag: first.ETag}, &got); err != nil || got.String() != "irst" || must(b.Stat(ctx, "a")).ETag == first.ETag {
		t.Errorf("after an append, got %q, %v, or the same ETag", &got, err)
	}
	must(0, put(t, b, "a", storage.Replace, "other"))
	if err := b.Fetch(ctx, "a", storage.Range{Size: 5, ETag: first.ETag}, &got); !errors.Is(err, storage.ErrUnavailable) || got.String() != "irst" {
		t.Errorf("after a replacement, got %q, %v", &got, err)
	}
}

func TestPeekGivesTheSizeWithTheBytesThatAreThere(t *testing.T) {
	b := unused(t)
	must(0, put(t, b, "a", storage.Unique, "abcde"))
	for offset, want := range map[int64]string{0: "abc", 3: "de", 5: "", 9: ""} {
		if data, size, err := b.Peek(t.Context(), "a", offset, 3); string(data) != want || size != 5 || err != nil {
			t.Errorf("at %d, got %q of %d, %v", offset, data, size, err)
		}
	}
}

func TestObjectsFollowTheRootsPermissionsAndOtherFilesTheUmask(t *testing.T) {
	b := unused(t)
	with(t, b, func(c *conn) error { return c.MkdirAll(b.root, 0o770) })
	must(0, errors.Join(put(t, b, "f/g/object", storage.Unique, "x"), put(t, b, "exported", storage.Exclusive, "x")))
	with(t, b, func(c *conn) error {
		for name, want := range map[string]fs.FileMode{"f": 0o770, "f/g": 0o770, "f/g/object": 0o660, "exported": 0o644} {
			if got := must(c.Stat(b.path(name))).Mode().Perm(); got != want {
				t.Errorf("%s has the mode %o; want %o", name, got, want)
			}
		}
		return nil
	})
}

func TestAFileOrFolderInTheWayIsKept(t *testing.T) {
	b := unused(t)
	must(0, put(t, b, "f/a", storage.Unique, "text"))
	for _, mode := range []storage.WriteMode{storage.Unique, storage.Exclusive, storage.Replace} {
		if err := put(t, b, "f", mode, "x"); !errors.Is(err, fs.ErrExist) {
			t.Errorf("a write over a folder gives %v", err)
		}
		if err := put(t, b, "f/a/b", mode, "x"); err == nil || !strings.Contains(err.Error(), "is a file") {
			t.Errorf("a write below a file gives %v", err)
		}
	}
	if isFile, err := storage.IsFile(t.Context(), b, "f/a/b"); isFile || err != nil || read(t, b, "f/a") != "text" {
		t.Errorf("a name below a file gives %v, %v", isFile, err)
	}
}
