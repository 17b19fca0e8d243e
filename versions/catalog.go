package versions

import (
	"context"
	"crypto/tls"
	"log"
	"net"

	"lakefs-mount/internal/catalog"
	"lakefs-mount/internal/catalog/rest"
)

// CatalogOptions are the options of ServeCatalog.
type CatalogOptions struct {
	// Token is the bearer token that may read and write. It is required. ReadToken, if set, may only read.
	Token, ReadToken string
	// TLS, if set, makes it serve HTTPS. Beyond loopback, either that or AllowPlainHTTP is required.
	TLS            *tls.Config
	AllowPlainHTTP bool
	Log            *log.Logger // gets a line for each commit and refusal; may be nil
}

// ServeCatalog serves the lake as an Iceberg REST catalog, with a namespace for each branch, as "lakefs-mount serve" does.
// It returns once ctx has ended and the requests that had begun are answered. It closes the listener.
func (l *Lake) ServeCatalog(ctx context.Context, listener net.Listener, options CatalogOptions) error {
	defer func() { _ = listener.Close() }()
	c, err := catalog.Open(ctx, l.engine())
	if err != nil {
		return err
	}
	server, err := rest.NewServer(c, rest.Options(options))
	if err != nil {
		return err
	}
	return server.Serve(ctx, listener)
}
