// Package backends opens a local path or a URL as a storage.Store. It is the only package that knows all the backends.
package backends

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/cache"
	"lakefs-mount/internal/storage/local"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/internal/storage/retry"
	"lakefs-mount/internal/storage/s3"
)

// backend is a kind of server.
type backend struct {
	scheme    string
	aliases   []string // other schemes that the logs of Delta and Hudi tables use for it
	open      func(url string) (storage.Backend, error)
	closeIdle func() // closes the connections that no request is using
}

// registered has one line for each backend on a server.
var registered = []backend{
	{scheme: "s3", aliases: []string{"s3a", "s3n"}, open: s3.Open, closeIdle: s3.CloseIdleConnections},
}

var urlStart = base.LazyRegexp(`^([^/:]+):(?:[^/]*:)?/`)

// IsURL reports whether a location is meant as a URL, supported or not, rather than as a local path.
func IsURL(location string) bool {
	return strings.Contains(location, ":") && urlStart().MatchString(location)
}

// Open returns the store whose root is a local path or a URL. It does not connect.
// A store on a server retries its requests, and reads through the cache that files returns, which may be nil.
func Open(location string, files func() *cache.Cache) (storage.Store, error) {
	if !IsURL(location) {
		return local.Store(location), nil
	} else if find(location) < 0 { // the message leaves out the rest, which may hold a password
		return nil, fmt.Errorf("a URL that starts with %.20q is not supported; give a local path, or s3://bucket/prefix, "+
			"with any server other than Amazon's in AWS_ENDPOINT_URL", urlStart().FindStringSubmatch(location)[1]+":")
	}
	return OpenURL(location, files)
}

// OpenURL is Open for a location that must be on a server.
func OpenURL(url string, files func() *cache.Cache) (storage.Store, error) {
	backend, err := registered[max(find(url), 0)].open(url) // given no known scheme, the first backend says what its URLs look like
	if err != nil {
		return nil, err
	}
	return cache.Wrap(retry.Wrap(backend), files), nil
}

// CloseIdleConnections closes the process's idle connections to all servers of files.
func CloseIdleConnections() {
	for _, b := range registered {
		b.closeIdle()
	}
}

func find(url string) int {
	return slices.IndexFunc(registered, func(b backend) bool { return strings.HasPrefix(url, b.scheme+"://") })
}

// Resolve returns the location of a file that a table's log names by a URL. It refuses a URL of another backend than the
// table's, so that whoever can write to a local table cannot put the reader's credentials to use, nor the other way round.
func Resolve(table string, file *url.URL) (location string, ok bool) {
	i := find(table)
	if i < 0 {
		return file.Path, file.Scheme == "file" && (file.Host == "" || file.Host == "localhost")
	}
	b := registered[i]
	top := b.scheme + "://" + file.Host
	_, err := b.open(top)
	return top + file.Path, err == nil && file.User == nil && (file.Scheme == b.scheme || slices.Contains(b.aliases, file.Scheme))
}

// Contains reports whether the root of inner is the root of outer or lies in it, after following links.
func Contains(outer, inner storage.Backend) bool {
	dir, path := outer.Locate(""), inner.Locate("")
	if IsURL(dir) || IsURL(path) {
		return strings.HasPrefix(path+"/", dir+"/")
	}
	return localfs.IsWithin(path, dir)
}
