package s3

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"
	"golang.org/x/sync/errgroup"

	"lakefs-mount/internal/base/testutil"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/cache"
	"lakefs-mount/internal/storage/retry"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// behind returns a folder whose requests go to meddle, which may pass them on to the real server.
func behind(t *testing.T, timeout time.Duration, meddle func(w http.ResponseWriter, r *http.Request, server http.Handler)) location {
	folder := unused(t)
	server := httputil.NewSingleHostReverseProxy(must(url.Parse(os.Getenv("AWS_ENDPOINT_URL"))))
	server.ErrorLog = log.New(io.Discard, "", 0)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { meddle(w, r, server) }))
	t.Cleanup(proxy.Close)
	folder.connect = connectTo(must(newClient(timeout, config.WithBaseEndpoint(proxy.URL))))
	return folder
}

func unused(t *testing.T) location { return must(Open(testutil.S3(t))).(*backend).root }

func connectTo(c *client) func() (*client, error) { return func() (*client, error) { return c, nil } }

func storeAt(l location) storage.Store {
	return cache.Wrap(retry.Wrap(&backend{root: l}), func() *cache.Cache { return nil })
}

func write(t *testing.T, l location, data []byte, exclusive bool) error {
	mode := map[bool]storage.WriteMode{true: storage.Exclusive, false: storage.Replace}[exclusive]
	w := must(storeAt(l).Create(t.Context(), "", storage.WriteOptions{Mode: mode}))
	if _, err := w.Write(data); err != nil {
		w.Abort()
		return err
	}
	return w.Commit()
}

func read(t *testing.T, l location, info *storage.Info) ([]byte, error) {
	open := storeAt(l).Open
	if info != nil {
		open = func(ctx context.Context, name string) (storage.Object, error) {
			return storeAt(l).OpenVersion(ctx, name, *info)
		}
	}
	object, err := open(t.Context(), "")
	if err != nil {
		return nil, err
	}
	data := make([]byte, object.Size())
	_, err = object.ReadAt(data, 0)
	return data, err
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestEveryRequestOutlastsPassingFaults(t *testing.T) {
	t.Parallel()
	var requests atomic.Int64
	folder := behind(t, time.Minute, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		reply := httptest.NewRecorder()
		switch requests.Add(1) % 4 {
		case 1:
			_, _ = io.Copy(io.Discard, r.Body)
			w.WriteHeader(http.StatusServiceUnavailable)
		case 2: // the server acts, and its reply is lost
			server.ServeHTTP(reply, r)
			panic(http.ErrAbortHandler)
		case 3: // its reply breaks off
			server.ServeHTTP(reply, r)
			for name, values := range reply.Header() {
				w.Header()[name] = values
			}
			w.WriteHeader(reply.Code)
			_, _ = w.Write(reply.Body.Bytes()[:reply.Body.Len()/2])
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		default:
			server.ServeHTTP(w, r)
		}
	})
	for _, size := range []int{1000, 9 << 20} {
		object, data := folder.join(fmt.Sprint(size)), noise(size)
		if err := write(t, object, data, true); err != nil {
			t.Fatal(err)
		}
		if err := write(t, object, []byte("other"), true); !errors.Is(err, fs.ErrExist) {
			t.Errorf("a second exclusive write gives %v", err)
		}
		if got, err := read(t, object, nil); err != nil || !bytes.Equal(got, data) {
			t.Errorf("%d bytes read as %d others, %v", size, len(got), err)
		}
	}
	if entries, err := storeAt(folder).List(t.Context(), ""); err != nil || len(entries) != 2 {
		t.Errorf("the folder lists %v, %v", entries, err)
	}
}

func TestALastingFaultIsNotAMissingObject(t *testing.T) {
	t.Parallel()
	for wanted, fail := range map[string]func(http.ResponseWriter, *http.Request){
		"answers 503":       func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
		"AWS_ACCESS_KEY_ID": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) },
		"timeout":           func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"gave the range": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("ETag", `"1"`)
			_, _ = w.Write([]byte("more than was asked for"))
		},
	} {
		folder := behind(t, 100*time.Millisecond, func(w http.ResponseWriter, r *http.Request, _ http.Handler) { fail(w, r) })
		must(folder.connect()).hasAnswered.Store(true)
		_, err := read(t, folder.join("a"), &storage.Info{Size: 3})
		if !errors.Is(err, storage.ErrUnavailable) || !strings.Contains(err.Error(), wanted) || !strings.Contains(err.Error(), folder.String()) {
			t.Errorf("want %q; got %v", wanted, err)
		}
	}
}

func TestAStalledWriteIsRepeated(t *testing.T) {
	t.Parallel()
	var hasStalled atomic.Bool
	folder := behind(t, 2*time.Second, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		if _, _ = io.Copy(io.Discard, r.Body); !hasStalled.Swap(true) {
			<-r.Context().Done()
		}
		w.Header().Set("ETag", `"1"`)
	})
	if err := write(t, folder.join("a"), []byte("a"), false); err != nil || !hasStalled.Load() {
		t.Errorf("the write gives %v", err)
	}
}

func TestAReplacedObjectIsNotReadAsTheOldOne(t *testing.T) {
	object := unused(t).join("a")
	err := write(t, object, []byte("old"), false)
	info := must(storeAt(object).Stat(t.Context(), ""))
	if err := errors.Join(err, write(t, object, []byte("new"), false)); err != nil {
		t.Fatal(err)
	}
	if got, err := read(t, object, &info); err == nil || !strings.Contains(err.Error(), "replaced") {
		t.Errorf("it reads as %q, %v", got, err)
	}
}

func TestAListingHasAllItsPages(t *testing.T) {
	t.Parallel()
	const objects = 1010
	folder := unused(t)
	var writing errgroup.Group
	writing.SetLimit(8)
	for i := range objects {
		writing.Go(func() error { return write(t, folder.join(fmt.Sprintf("%04d", i)), nil, false) })
	}
	if err := writing.Wait(); err != nil {
		t.Fatal(err)
	}
	entries := must(storeAt(folder).List(t.Context(), ""))
	for i, entry := range entries {
		if entry.Name != fmt.Sprintf("%04d", i) || len(entries) != objects {
			t.Fatalf("entry %d of %d is %+v", i, len(entries), entry)
		}
	}
}

func TestOpenRefusesWhatIsNoPlace(t *testing.T) {
	for _, url := range []string{"s3://", "s3://a", "s3://key:secret@bucket/a", "s3://host:9000/bucket", "s3://bucket//a", "s3://bucket/a/../b", "gs://bucket"} {
		if _, err := Open(url); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gives %v", url, err)
		}
	}
	if l := must(Open("s3://bucket/a b/c/")).(*backend).root; l.bucket != "bucket" || l.key != "a b/c" {
		t.Errorf("got %+v", l)
	}
}
