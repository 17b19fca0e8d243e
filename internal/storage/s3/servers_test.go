package s3

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"

	"lakefs-mount/internal/storage"
)

// answering returns a folder whose server gives one reply to every request.
func answering(t *testing.T, status int, body string) location {
	return behind(t, 200*time.Millisecond, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})
}

func second[T any](_ T, err error) error { return err }

func TestNoRequestTakesAWebServerForS3(t *testing.T) {
	t.Parallel()
	const page = "<html><body>Welcome</body></html>"
	for name, folder := range map[string]location{
		"empty":     answering(t, http.StatusOK, ""),
		"page":      answering(t, http.StatusOK, page),
		"json":      answering(t, http.StatusOK, `{"ok": true}`),
		"not found": answering(t, http.StatusNotFound, page),
	} {
		object := folder.join("a")
		for request, send := range map[string]func() error{
			"list":    func() error { return second(storeAt(folder).List(t.Context(), "")) },
			"first":   func() error { return second((&backend{root: folder}).HasFolder(t.Context(), "")) },
			"uploads": func() error { return second(folder.unfinished(t.Context())) },
			"head":    func() error { return second(storeAt(object).Stat(t.Context(), "")) },
			"get":     func() error { return second(storeAt(object).ReadFile(t.Context(), "", 100)) },
			"range":   func() error { return second(read(t, object, &storage.Info{Size: int64(len(page))})) },
			"put":     func() error { return write(t, object, []byte("a"), false) },
			"create":  func() error { return write(t, object, []byte("a"), true) },
			"delete":  func() error { return storeAt(object).Delete(t.Context(), "") },
			"abort":   func() error { return object.abort(t.Context(), "1") },
		} {
			t.Run(name+" "+request, func(t *testing.T) {
				t.Parallel()
				if err := send(); !errors.Is(err, storage.ErrUnavailable) || !strings.Contains(err.Error(), "AWS_ENDPOINT_URL") {
					t.Errorf("got %v", err)
				}
			})
		}
	}
}

func TestNoStepOfAnUploadPassesOnAnEmptyReply(t *testing.T) {
	for step, isStep := range map[string]func(*http.Request) bool{
		"begin":    func(r *http.Request) bool { return r.URL.Query().Has("uploads") },
		"part":     func(r *http.Request) bool { return r.URL.Query().Has("partNumber") },
		"complete": func(r *http.Request) bool { return r.Method == http.MethodPost && r.URL.Query().Has("uploadId") },
	} {
		t.Run(step, func(t *testing.T) {
			t.Parallel()
			folder := behind(t, time.Minute, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
				if !isStep(r) {
					server.ServeHTTP(w, r)
				}
			})
			must(folder.connect()).timeout = 100 * time.Millisecond // for repeats, and not for the real server's replies
			err := folder.join("a").writeProbe(t.Context(), "", false, true)
			if !errors.Is(err, storage.ErrUnavailable) || strings.Contains(err.Error(), "InvalidPart") {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestAListingThatIsNotWholeOrNotOursFails(t *testing.T) {
	t.Parallel()
	const start, more, last = "<ListBucketResult><Name>b</Name>", "<IsTruncated>true</IsTruncated>", "<IsTruncated>false</IsTruncated>"
	for body, wanted := range map[string]string{
		start + more + "</ListBucketResult>":                                                     "does not say where",
		start + more + "<NextContinuationToken>1</NextContinuationToken></ListBucketResult>":     "does not say where",
		start + last + "<Contents><Key>elsewhere/a</Key></Contents></ListBucketResult>":          "not asked for",
		start + last + "<CommonPrefixes><Prefix>a/</Prefix></CommonPrefixes></ListBucketResult>": "not asked for",
		start + last: "EOF",
		"<ListAllMyBucketsResult>" + last + "</ListAllMyBucketsResult>": "no listing",
	} {
		if entries, err := storeAt(answering(t, http.StatusOK, body)).List(t.Context(), ""); !errors.Is(err, storage.ErrUnavailable) || !strings.Contains(err.Error(), wanted) {
			t.Errorf("%s gives %v, %v", body, entries, err)
		}
	}
}

func TestALogThatGrowsWhileADirectoryBucketListsItHasNoGap(t *testing.T) {
	t.Parallel()
	var hasGrown atomic.Bool // by 2, which belongs on the first page, and then by 3
	folder := behind(t, time.Minute, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		query := r.URL.Query()
		page := func(end string, names ...string) {
			for _, name := range names {
				end += "<Contents><Key>" + query.Get("prefix") + name + "</Key></Contents>"
			}
			_, _ = io.WriteString(w, "<ListBucketResult><Name>b</Name>"+end+"</ListBucketResult>")
		}
		const more = "<IsTruncated>true</IsTruncated><NextContinuationToken>1</NextContinuationToken>"
		switch {
		case query.Has("session"):
			_, _ = io.WriteString(w, "<CreateSessionResult><Credentials><AccessKeyId>a</AccessKeyId><SecretAccessKey>s</SecretAccessKey>"+
				"<SessionToken>t</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></CreateSessionResult>")
		case query.Has("continuation-token"):
			page("<IsTruncated>false</IsTruncated>", "3", "0")
		case hasGrown.Swap(true):
			page(more, "2", "1")
		default:
			page(more, "1")
		}
	})
	folder.bucket = "lakes--use1-az4--x-s3"
	names := ""
	for _, entry := range must((&backend{root: folder}).ListAfter(t.Context(), "", "0")) {
		names += entry.Name
	}
	if names != "123" {
		t.Errorf("the log has %q", names)
	}
}

func TestAReplacedObjectIsNoticedWhereIfMatchIsIgnored(t *testing.T) {
	t.Parallel()
	folder := behind(t, time.Minute, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("ETag", `"new"`)
		_, _ = io.WriteString(w, "new")
	})
	if got, err := read(t, folder.join("a"), &storage.Info{Size: 3, ETag: `"old"`}); err == nil || !strings.Contains(err.Error(), "replaced") {
		t.Errorf("it reads as %q, %v", got, err)
	}
}

func TestANewSecretForTheSameKeyIsTakenUp(t *testing.T) {
	t.Parallel()
	object, file := unused(t).join("a"), filepath.Join(t.TempDir(), "credentials")
	rotate := func(secret string) {
		profile := fmt.Appendf(nil, "[p]\naws_access_key_id=%s\naws_secret_access_key=%s\n", os.Getenv("AWS_ACCESS_KEY_ID"), secret)
		if err := os.WriteFile(file, profile, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	rotate("old")
	object.connect = connectTo(must(newClient(time.Minute, config.WithSharedConfigProfile("p"), config.WithSharedCredentialsFiles([]string{file}))))
	if _, err := storeAt(object).Stat(t.Context(), ""); !errors.Is(err, storage.ErrUnavailable) || !strings.Contains(err.Error(), "SignatureDoesNotMatch") {
		t.Errorf("the old secret gives %v", err)
	}
	rotate(os.Getenv("AWS_SECRET_ACCESS_KEY"))
	if _, err := storeAt(object).Stat(t.Context(), ""); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the new secret gives %v", err)
	}
}

func TestPartsAreEqualUpTo70GiBAndReach2TiB(t *testing.T) {
	var total int64
	for part := range 10_000 {
		size := partBytes(part)
		if total < 70<<30 && size != partBytes(0) || size < 5<<20 || size > 5<<30 {
			t.Fatalf("part %d, after %d bytes, has %d", part+1, total, size)
		}
		total += size
	}
	if total < 2<<40 {
		t.Errorf("an object can have %d bytes", total)
	}
}
