package rest

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"

	"lakefs-mount/internal/branch"
	"lakefs-mount/internal/catalog"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
)

const token, readToken = "to-write", "to-read"

// client calls a server's routes with no network.
type client struct {
	*Server
	t     testing.TB
	table *writetest.Table // main.t, with the key id and three rows
	log   *bytes.Buffer
}

func newClient(t testing.TB) client {
	c := client{t: t, table: writetest.Keyed(t, 3), log: new(bytes.Buffer)}
	t.Cleanup(c.table.Tree.Close)
	opened, err := catalog.Open(t.Context(), c.table.Tree)
	if err == nil {
		c.Server, err = NewServer(opened, Options{Token: token, ReadToken: readToken, Log: log.New(c.log, "", 0)})
	}
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// send makes a request such as `POST /v1/namespaces {"namespace":["a"]}`, with pairs of headers.
func (c client) send(line string, headers ...string) *httptest.ResponseRecorder {
	method, rest, _ := strings.Cut(line, " ")
	target, body, _ := strings.Cut(rest, " ")
	request, answer := httptest.NewRequest(method, target, strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+token)
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	c.routes.ServeHTTP(answer, request)
	return answer
}

// expect fails the test unless the reply to a request has a status and some texts.
func (c client) expect(line string, status int, texts ...string) {
	c.t.Helper()
	answer := c.send(line)
	if answer.Code != status || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(answer.Body.String(), text) }) {
		c.t.Errorf("%.200s gives %d %.500s; want %d with %q", line, answer.Code, answer.Body, status, texts)
	}
}

func create(name string) string {
	return `POST /v1/namespaces/main/tables {"name":"` + name + `","schema":{"type":"struct","fields":[{"id":1,"name":"id","type":"long","required":false}]}}`
}

func TestEveryRouteNeedsAToken(t *testing.T) {
	c := newClient(t)
	names := strings.NewReplacer("{namespace}", "main", "{table}", "t", "{view}", "v")
	for _, r := range append(routes(), route{method: "GET", path: "/"}, route{method: "POST", path: "/v1/oauth/tokens"}) {
		line := r.method + " " + names.Replace(r.path)
		for _, header := range []string{"", "Bearer", "Bearer ", "Bearer to-writ", "Bearer to-write2", "Basic " + token, token} {
			if answer := c.send(line, "Authorization", header); answer.Code != 401 || answer.Header().Get("WWW-Authenticate") != "Bearer" {
				t.Errorf("%s with %q gives %d", line, header, answer.Code)
			}
		}
		changes := !r.isUnlisted && r.name != "" && r.method != "GET" && r.method != "HEAD"
		if code := c.send(line, "Authorization", "bearer "+readToken).Code; (code == 403) != changes || code == 401 {
			t.Errorf("%s with the read-only token gives %d", line, code)
		}
	}
	c.expect("HEAD /v1/namespaces/main/tables/t", 204)
	if text := c.log.String(); !strings.Contains(text, "401") || strings.Contains(text, "to-writ") || strings.Contains(text, readToken) {
		t.Errorf("the log lacks the refusals, or has a token:\n%s", text)
	}
}

func TestUnusableTokensAreRefused(t *testing.T) {
	for _, o := range []Options{{}, {ReadToken: "a"}, {Token: "a", ReadToken: "a"}, {Token: "a b"}, {Token: "a", ReadToken: "é"}} {
		if _, err := NewServer(nil, o); err == nil {
			t.Errorf("%q and %q are accepted", o.Token, o.ReadToken)
		}
	}
}

func TestOnlyLoopbackDoesWithoutTLS(t *testing.T) {
	for ip, isLoopback := range map[string]bool{"127.0.0.1": true, "127.1.2.3": true, "::1": true, "0.0.0.0": false, "::": false, "192.0.2.1": false} {
		check := func(o Options) bool { return o.CheckAddress(net.ParseIP(ip)) == nil }
		if check(Options{}) != isLoopback || !check(Options{TLS: new(tls.Config)}) || !check(Options{AllowPlainHTTP: true}) {
			t.Errorf("%s is judged wrongly", ip)
		}
	}
}

func TestConfigListsTheEndpoints(t *testing.T) {
	c := newClient(t)
	c.expect("GET /v1/config?warehouse=any", 200, `"defaults":{}`, `"overrides":{}`, `"HEAD /v1/{prefix}/namespaces/{namespace}/tables/{table}"`, `"POST /v1/{prefix}/transactions/commit"`)
	c.expect("GET /v1/lake/namespaces", 404, "no path or prefix")
	c.expect("GET /v1/namespaces/main/views", 200, `"identifiers":[]`)
	c.expect("GET /v1/namespaces/main/views/t", 404, noView)
	c.expect("POST /v1/namespaces/main/views {}", 406, "no views")
	c.expect("POST /v1/namespaces/main/register {}", 406, "lakefs-mount import")
	c.expect("POST /v1/namespaces/main/tables/t/metrics {}", 204)
}

func TestNamespacesAreBranches(t *testing.T) {
	c := newClient(t)
	c.expect(`POST /v1/namespaces {"namespace":["Dev"],"properties":{"owner":"ada"}}`, 200, `"location":"`)
	c.expect(`POST /v1/namespaces {"namespace":["dev"]}`, 409, "AlreadyExistsException")
	c.expect(`POST /v1/namespaces {"namespace":["a","b"]}`, 400, "one level")
	c.expect(`POST /v1/namespaces {"namespace":["a/b"]}`, 400, "cannot be a branch's name")
	c.expect(`POST /v1/namespaces {"namespace":["a"],"properties":{"comment":"x"}}`, 400, "comment")
	c.expect(`POST /v1/namespaces {"namespace":["a"],"properties":{"from":"gone"}}`, 400, "gone")
	c.expect("GET /v1/namespaces", 200, `[["Dev"],["main"]]`)
	c.expect("GET /v1/namespaces?parent=dev", 200, `"namespaces":[]`)
	for _, path := range []string{"?parent=gone", "/gone", "/main%1Ft", "/gone/tables"} {
		c.expect("GET /v1/namespaces"+path, 404, noNamespace)
	}
	c.expect("HEAD /v1/namespaces/dev", 204)

	c.expect("DELETE /v1/namespaces/dev", 409, "NamespaceNotEmptyException", "1 table")
	c.expect("DELETE /v1/namespaces/dev/tables/t", 204)
	c.expect(`POST /v1/namespaces {"namespace":["empty"],"properties":{"from":"dev"}}`, 200)
	c.expect("GET /v1/namespaces/empty/tables", 200, `"identifiers":[]`)
	c.expect("DELETE /v1/namespaces/dev", 204)
	c.expect("DELETE /v1/namespaces/dev", 404, noNamespace)
	c.expect("DELETE /v1/namespaces/main", 400, "cannot be deleted")
	c.expect("GET /v1/namespaces/main/tables", 200, `[{"namespace":["main"],"name":"t"}]`)
	if b, err := (branch.Undelete{Name: "dev"}).Run(t.Context(), c.table.Lake); err != nil || b.User != "ada" {
		t.Errorf("undelete gives %+v, %v", b, err)
	}
}

func TestABranchWithDotsIsFoundByItsParts(t *testing.T) {
	c := newClient(t)
	c.expect(`POST /v1/namespaces {"namespace":["rel-1.2"]}`, 200)
	c.expect("GET /v1/namespaces/rel-1.2/tables/t", 200)
	c.expect("DELETE /v1/namespaces/rel-1%1F2/tables/t", 204)
	c.expect("DELETE /v1/namespaces/rel-1%1F2", 204)
	c.expect("GET /v1/namespaces", 200, `[["main"]]`)
	c.expect("HEAD /v1/namespaces/main/tables/t", 204)
}

func TestACommitShowsAtTheNextLoad(t *testing.T) {
	const load = "GET /v1/namespaces/main/tables/t"
	c := newClient(t)
	etag := c.send(load).Header().Get("ETag")
	if answer := c.send(load+"?snapshots=refs", "If-None-Match", etag); answer.Code != 304 || answer.Body.Len() != 0 {
		t.Errorf("an unchanged table gives %d %s", answer.Code, answer.Body)
	}
	writetest.Open(t, c.table.Lake.Dir).Do(write.Upsert{Inputs: writetest.CSV(2, 5, 1, 1)})
	answer := c.send(load, "If-None-Match", etag)
	var body tableBody
	if err := json.Unmarshal(answer.Body.Bytes(), &body); err != nil || len(body.Metadata.Snapshots) != 2 || answer.Header().Get("ETag") == etag {
		t.Errorf("a changed table gives %d %s, %v", answer.Code, answer.Body, err)
	}
	c.expect(load+"?snapshots=some", 400, "all or refs")
}

func TestTablesAreRenamedAndDropped(t *testing.T) {
	c := newClient(t)
	rename := func(from, namespace, to string) string {
		return fmt.Sprintf(`POST /v1/tables/rename {"source":{"namespace":["main"],"name":%q},"destination":{"namespace":[%q],"name":%q}}`, from, namespace, to)
	}
	c.expect(create("other"), 200, "metadata-location")
	c.expect(create("OTHER"), 409, "AlreadyExistsException")
	c.expect(rename("t", "main", "other"), 409, "AlreadyExistsException")
	c.expect(rename("t", "dev", "t"), 406, "lakefs-mount merge")
	c.expect(rename("gone", "main", "u"), 404, noTable)
	c.expect(rename("t", "main", "A b+c%é"), 204)
	for _, name := range []string{"A%20b%2Bc%25%C3%A9", "a+b%2Bc%25%C3%A9"} { // as pyiceberg and Trino send it
		c.expect("GET /v1/namespaces/main/tables/"+name, 200)
	}
	for _, path := range []string{"main/tables/t", "gone/tables/t", "main%1Fother/tables/snapshots", "main/tables/..%2F..%2Fother"} {
		c.expect("GET /v1/namespaces/"+path, 404, noTable)
	}
	c.expect("DELETE /v1/namespaces/main/tables/a+b%2Bc%25%C3%A9?purgeRequested=true", 204)
	c.expect("GET /v1/namespaces/main/tables", 200, `[{"namespace":["main"],"name":"other"}]`)
	if _, err := (write.Undrop{As: "t"}).Run(t.Context(), c.table.Tree, "A b+c%é", write.Options{}); err != nil {
		t.Fatal(err)
	}
	c.table.Expect("t/latest", writetest.Lines(0, 3, 0)...)
}

// Trino has only lower-case names.
func TestNamesAreFoundInAnyLetterCase(t *testing.T) {
	c := newClient(t)
	const change = `"requirements":[],"updates":[{"action":"set-properties","updates":{"a":"%s"}}]`
	c.expect(create("People"), 200)
	c.expect(fmt.Sprintf("POST /v1/namespaces/MAIN/tables/people {"+change+"}", "b"), 200, `"a":"b"`)
	c.expect(fmt.Sprintf(`POST /v1/transactions/commit {"table-changes":[{"identifier":{"namespace":["main"],"name":"people"},`+change+"}]}", "c"), 204)
	c.expect("GET /v1/namespaces/main/tables/PEOPLE", 200, `"a":"c"`)
	c.expect("GET /v1/namespaces/main/tables", 200, `"People"`)
}

func TestListsArePaged(t *testing.T) {
	c := newClient(t)
	for _, name := range []string{"é", "B", "a"} {
		c.expect(create(name), 200)
	}
	var pages [][]catalog.Identifier
	for next := new(""); next != nil && len(pages) < 9; {
		var body struct {
			Identifiers []catalog.Identifier
			Next        *string `json:"next-page-token"`
		}
		if err := json.Unmarshal(c.send("GET /v1/namespaces/main/tables?pageSize=2&pageToken="+*next).Body.Bytes(), &body); err != nil {
			t.Fatal(err)
		}
		pages, next = append(pages, body.Identifiers), body.Next
	}
	if got := fmt.Sprint(pages); got != "[[main.B main.a] [main.t main.é]]" {
		t.Errorf("the pages are %s", got)
	}
	c.expect("GET /v1/namespaces/main/tables?pageSize=2", 200, `"é"`, `"next-page-token":null`)
	c.expect("GET /v1/namespaces/main/tables?pageSize=0&pageToken=", 400, "pageSize")
	c.expect("GET /v1/namespaces/main/tables?pageToken=!", 400, "pageToken")
}

func TestBadBodiesAreRefused(t *testing.T) {
	c := newClient(t)
	for _, path := range []string{"namespaces", "namespaces/main/tables", "tables/rename", "transactions/commit"} {
		for _, body := range []string{"", "{", "[]", "null", "{}", "{} {}", strings.Repeat("[", 100_000)} {
			c.expect("POST /v1/"+path+" "+body, 400, "BadRequestException")
		}
	}
	c.expect("POST /v1/namespaces "+strings.Repeat(" ", maxBodyBytes+1), 413, "8.0 MiB")

	endless, answer := httptest.NewRequest("POST", "/v1/namespaces", rand.Reader), httptest.NewRecorder()
	endless.Header.Set("Authorization", "Bearer "+token)
	if c.routes.ServeHTTP(answer, endless); answer.Code != 413 {
		t.Errorf("a body of no stated length gives %d", answer.Code)
	}
}

func TestOnlyACommitIsLoggedAsOne(t *testing.T) {
	const update = `POST /v1/namespaces/main/tables/t {"requirements":[],"updates":[%s]}`
	c := newClient(t)
	c.expect(fmt.Sprintf(update, `{"action":"remove-statistics","snapshot-id":1}`), 200)
	c.expect(fmt.Sprintf(update, `{"action":"set-properties","updates":{"a":"b"}}`), 200)
	if got := c.log.String(); !strings.HasPrefix(got, "committed to main.t, now at v1,") || strings.Count(got, "\n") != 1 {
		t.Errorf("the log is %q", got)
	}
}

func TestAStaleCommitIsAConflict(t *testing.T) {
	newClient(t).expect(`POST /v1/namespaces/main/tables/t {"requirements":[{"type":"assert-ref-snapshot-id","ref":"main","snapshot-id":1}],"updates":[]}`,
		409, "CommitFailedException")
}

// An engine deletes its files after a 4xx, and keeps them after a 5xx.
func TestFailuresAreNotRefusals(t *testing.T) {
	for code, errs := range map[int][]error{
		500: {errors.Join(lake.ErrNotFound, lake.ErrOutcomeUnknown), errors.Join(lake.ErrNotNewest, lake.ErrOutcomeUnknown), lake.ErrDamaged, &fs.PathError{Err: syscall.ENOSPC}},
		503: {storage.Unavailable("down"), context.Canceled},
		400: {errors.New("a null key")},
	} {
		for _, err := range errs {
			if got := failureOf(err, noTable); got.Code != code {
				t.Errorf("%v gives %+v, want %d", err, got, code)
			}
		}
	}
}

// pipes is a listener with no network, so that synctest can run its clock.
type pipes chan net.Conn

func (p pipes) Addr() net.Addr { return &net.UnixAddr{} }
func (p pipes) Close() error   { close(p); return nil }
func (p pipes) Accept() (net.Conn, error) {
	if conn, isOpen := <-p; isOpen {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func TestALongCommitIsKeptAliveAndOutlastsAShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const took = 5*time.Minute + time.Second
		c, listener := newClient(t), make(pipes)
		c.routes.Handle("/slow", c.handler(route{run: func(c call) (reply, error) {
			time.Sleep(took)
			return reply{}, c.ctx.Err()
		}}))
		ctx, stop := context.WithCancel(t.Context())
		var serving errgroup.Group
		serving.Go(func() error { return c.Serve(ctx, listener) })
		ours, theirs := net.Pipe()
		listener <- theirs
		_, _ = fmt.Fprintf(ours, "POST /slow HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\nContent-Length: 2\r\n\r\n{}", token)
		time.AfterFunc(time.Second, stop)
		answer, _ := io.ReadAll(ours)
		want := strings.Repeat("HTTP/1.1 100 Continue\r\n\r\n", int(took/heartbeat)) + "HTTP/1.1 204 "
		if err := serving.Wait(); err != nil || !strings.HasPrefix(string(answer), want) {
			t.Errorf("%v, and the answer is %q", err, answer)
		}
	})
}

func FuzzRequests(f *testing.F) {
	f.Add("/v1/namespaces/main/tables", strings.SplitN(create("u"), " ", 3)[2])
	f.Add("/v1/namespaces/main/tables/t", `{"requirements":[],"updates":[{"action":"set-properties","updates":{"a":"b"}}]}`)
	f.Add("/v1/namespaces", `{"namespace":["a"]}`)
	f.Add("/v1/tables/rename", `{"source":{"namespace":["main"],"name":"u"},"destination":{"namespace":["main"],"name":"v"}}`)
	c := newClient(f)
	f.Fuzz(func(t *testing.T, target, body string) {
		if _, err := http.ReadRequest(bufio.NewReader(strings.NewReader("GET " + target + " HTTP/1.0\r\n\r\n"))); err != nil || strings.ContainsAny(target, " \r\n") {
			t.Skip("net/http refuses it")
		}
		for _, method := range []string{"GET ", "POST "} {
			if answer := c.send(method + target + " " + body); answer.Code >= 500 {
				t.Errorf("%d %s", answer.Code, answer.Body)
			}
		}
		c.log.Reset()
	})
}
