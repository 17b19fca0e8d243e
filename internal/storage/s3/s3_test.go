package s3

import (
	"bytes"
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
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// behind returns a folder whose requests go to meddle, which may pass them on to the real server.
func behind(t *testing.T, timeout time.Duration, meddle func(w http.ResponseWriter, r *http.Request, server http.Handler)) Path {
	folder := must(Parse(testutil.S3(t)))
	server := httputil.NewSingleHostReverseProxy(must(url.Parse(os.Getenv("AWS_ENDPOINT_URL"))))
	server.ErrorLog = log.New(io.Discard, "", 0)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { meddle(w, r, server) }))
	t.Cleanup(proxy.Close)
	folder.client = must(newClient(timeout, config.WithBaseEndpoint(proxy.URL)))
	return folder
}

func write(t *testing.T, p Path, data []byte, exclusive bool) error {
	w := must(p.Create(t.Context(), nil))
	w.Exclusive = exclusive
	if _, err := w.Write(data); err != nil {
		w.Abort()
		return err
	}
	return w.Commit()
}

func read(t *testing.T, p Path, info *Info) ([]byte, error) {
	object, err := p.Open(t.Context(), nil, info)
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
		object, data := folder.Join(fmt.Sprint(size)), noise(size)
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
	if entries, err := folder.List(t.Context()); err != nil || len(entries) != 2 {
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
		folder.client.hasAnswered.Store(true)
		_, err := read(t, folder.Join("a"), &Info{Size: 3})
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
	if err := write(t, folder.Join("a"), []byte("a"), false); err != nil || !hasStalled.Load() {
		t.Errorf("the write gives %v", err)
	}
}

func TestAReplacedObjectIsNotReadAsTheOldOne(t *testing.T) {
	object := must(Parse(testutil.S3(t))).Join("a")
	err := write(t, object, []byte("old"), false)
	info := must(object.Stat(t.Context()))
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
	folder := must(Parse(testutil.S3(t)))
	var writing errgroup.Group
	writing.SetLimit(8)
	for i := range objects {
		writing.Go(func() error { return write(t, folder.Join(fmt.Sprintf("%04d", i)), nil, false) })
	}
	if err := writing.Wait(); err != nil {
		t.Fatal(err)
	}
	entries := must(folder.List(t.Context()))
	for i, entry := range entries {
		if entry.Name != fmt.Sprintf("%04d", i) || len(entries) != objects {
			t.Fatalf("entry %d of %d is %+v", i, len(entries), entry)
		}
	}
}

func TestParseRefusesWhatIsNoPlace(t *testing.T) {
	for _, url := range []string{"s3://", "s3://a", "s3://key:secret@bucket/a", "s3://host:9000/bucket", "s3://bucket//a", "s3://bucket/a/../b", "gs://bucket"} {
		if _, err := Parse(url); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gives %v", url, err)
		}
	}
	if p := must(Parse("s3://bucket/a b/c/")); p.Bucket != "bucket" || p.Key != "a b/c" {
		t.Errorf("got %+v", p)
	}
}
