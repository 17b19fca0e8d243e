package rest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"lakefs-mount/internal/base/metrics"
	"lakefs-mount/internal/catalog"
	"lakefs-mount/internal/lake"
)

const (
	// maxBodyBytes leaves room for a schema of 50,000 columns. A commit only names its files' manifest list.
	maxBodyBytes = 8 << 20
	// heartbeat is well below the minute of silence after which clients and proxies give up.
	heartbeat = 15 * time.Second
)

var requestErrors = metrics.NewCounter("catalog_errors_total", "Requests to the catalog that were answered with an error.", "operation", "status")

// call is a request that has passed the checks of its token and size.
type call struct {
	*Server
	ctx     context.Context
	request *http.Request
	body    []byte
}

// reply is a successful answer. The zero value is 204.
type reply struct {
	body        any
	etag        string
	isUnchanged bool // a write has committed nothing
}

func (s *Server) handler(route route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		began := time.Now()
		status, reply := http.StatusOK, reply{}
		body, err := s.admit(route, w, r)
		if err == nil {
			stop := keepAlive(w, r)
			defer stop() // after a panic too
			reply, err = route.run(call{s, r.Context(), r, body})
			stop()
		}
		switch {
		case err != nil:
			failure := failureOf(err, route.missing)
			status, reply.body, reply.etag = failure.Code, map[string]any{"error": failure}, ""
			if status != http.StatusNotFound || route.writes { // a read's 404 only tells a client that a name is free
				s.logf("%s %.300s from %s: %d: %.2000v", r.Method, r.URL.Path, r.RemoteAddr, status, err)
			}
		case reply.body == nil:
			status = http.StatusNoContent
		case r.Method == http.MethodGet && reply.etag != "" && strings.Contains(r.Header.Get("If-None-Match"), reply.etag):
			status, reply.body = http.StatusNotModified, nil
		}
		count(route, status, reply, began)
		send(w, status, reply)
	}
}

// admit checks the token, and then reads the body.
func (s *Server) admit(route route, w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if err := s.options.authorize(r, route.writes); err != nil {
		return nil, err
	}
	if r.ContentLength <= maxBodyBytes {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
		if err == nil {
			return body, nil
		} else if _, isTooLarge := errors.AsType[*http.MaxBytesError](err); !isTooLarge {
			return nil, errors.New("the request's body has not arrived whole: " + err.Error())
		}
	}
	return nil, lake.Errorf(errTooLarge, "the request's body is over the limit of %s; commit fewer changes at a time", humanize.IBytes(maxBodyBytes))
}

// keepAlive sends interim responses until stop is called, so that a client waits for a long commit.
// They are 100 Continue with no header, as Python's and DuckDB's clients skip no other.
func keepAlive(w http.ResponseWriter, r *http.Request) (stop func()) {
	done := make(chan struct{})
	var beating sync.WaitGroup
	beating.Go(func() {
		for ticks := time.Tick(heartbeat); r.ProtoAtLeast(1, 1); {
			select {
			case <-done:
				return
			case <-ticks:
				_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(transferTime))
				w.WriteHeader(http.StatusContinue)
			}
		}
	})
	return sync.OnceFunc(func() {
		close(done)
		beating.Wait()
	})
}

func count(route route, status int, reply reply, began time.Time) {
	metrics.RequestTime.Since(began, route.name)
	outcome := metrics.Committed
	if status >= http.StatusBadRequest {
		requestErrors.Add(1, route.name, strconv.Itoa(status))
		if outcome = metrics.Refused; status >= http.StatusInternalServerError {
			outcome = metrics.Failed
		}
	} else if reply.isUnchanged {
		outcome = metrics.Unchanged
	}
	if route.writes {
		metrics.Commits.Add(1, route.name, outcome)
		metrics.CommitTime.Since(began, route.name)
	}
}

// send ignores errors, which mean that the client has left.
func send(w http.ResponseWriter, status int, reply reply) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(transferTime))
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	if reply.etag != "" {
		w.Header().Set("ETag", reply.etag)
	}
	if reply.body != nil {
		w.Header().Set("Content-Type", "application/json")
	}
	if w.WriteHeader(status); reply.body != nil {
		_ = json.NewEncoder(w).Encode(reply.body)
	}
}

// decode parses the body.
func decode[T any](c call) (request T, err error) {
	if err := json.Unmarshal(c.body, &request); err != nil {
		return request, fmt.Errorf("the request's body is not the JSON that the REST spec has for it: %w", err)
	}
	return request, nil
}

// segment returns a name from the path. Java's client sends a space as +, and every client sends a + as %2B.
func (c call) segment(i int) string {
	name, _ := url.QueryUnescape(strings.Split(c.request.URL.EscapedPath(), "/")[i]) // the server has refused bad escapes
	return name
}

// namespaceOf splits a namespace at the spec's separator.
func namespaceOf(text string) catalog.Namespace {
	if text == "" {
		return nil
	}
	return strings.Split(text, "\x1f")
}

// namespace and table read the path /v1/namespaces/NAMESPACE/tables/TABLE.
func (c call) namespace() catalog.Namespace { return namespaceOf(c.segment(3)) }
func (c call) table() catalog.Identifier {
	return catalog.Identifier{Namespace: c.namespace(), Name: c.segment(5)}
}
