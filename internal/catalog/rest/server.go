// Package rest serves a catalog by Iceberg's REST spec.
//
// Every request needs a token, which is checked before its body is read. The status of a failed write is 4xx
// only if nothing was committed, since an engine then deletes its files. Tokens are in no log or reply.
package rest

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/base/metrics"
	"lakefs-mount/internal/catalog"
)

const (
	maxHeaderBytes = 64 << 10
	// transferTime bounds the time to send a request and to take its reply, but not the work in between.
	transferTime = time.Minute
)

// Options is documented as versions.CatalogOptions.
type Options struct {
	Token, ReadToken string
	TLS              *tls.Config
	AllowPlainHTTP   bool
	Log              *log.Logger
}

// CheckAddress fails if the options do not allow serving at an IP address.
func (o Options) CheckAddress(ip net.IP) error {
	if o.TLS == nil && !o.AllowPlainHTTP && !ip.IsLoopback() {
		return fmt.Errorf("%s is not a loopback address, so anyone on the network could read the tokens without TLS", ip)
	}
	return nil
}

// Server is the HTTP server of one catalog.
type Server struct {
	catalog *catalog.Catalog
	options Options
	routes  *http.ServeMux
}

// NewServer returns a server, or fails if the tokens are not usable.
func NewServer(c *catalog.Catalog, options Options) (*Server, error) {
	options.Log = cmp.Or(options.Log, log.New(io.Discard, "", 0))
	s := &Server{catalog: c, options: options, routes: http.NewServeMux()}
	for _, r := range routes() {
		s.routes.Handle(r.method+" "+r.path, s.handler(r))
		if r.writes {
			metrics.ShowCommits(r.name)
		}
	}
	s.routes.Handle("/", s.handler(route{name: "unknown", run: unknown}))
	return s, options.checkTokens()
}

// Serve answers requests until ctx ends, and then waits for those that have begun. It closes the listener.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	if address, isTCP := listener.Addr().(*net.TCPAddr); isTCP {
		if err := s.options.CheckAddress(address.IP); err != nil {
			return errors.Join(err, listener.Close())
		}
	}
	if s.options.TLS != nil {
		listener = tls.NewListener(listener, s.options.TLS)
	}
	// Requests get no part of ctx: a shutdown must not cancel them, and their leases must expire.
	server := &http.Server{
		Handler: s.routes, ErrorLog: s.options.Log, DisableGeneralOptionsHandler: true, MaxHeaderBytes: maxHeaderBytes,
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: transferTime, IdleTimeout: 10 * time.Minute,
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	group.Go(func() error {
		s.catalog.WatchPurges(ctx, func(err error) { s.logf("watching for purges: %v", err) })
		return server.Shutdown(context.WithoutCancel(ctx))
	})
	return group.Wait()
}

func (s *Server) logf(format string, args ...any) {
	s.options.Log.Print(base.EscapeControls(fmt.Sprintf(format, args...), ""))
}
