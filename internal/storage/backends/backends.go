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
	"lakefs-mount/internal/storage/hdfs"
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
	// resolveHost returns the host by which a table on one host reaches a file on another, if it may.
	resolveHost func(table, file string) (host string, ok bool)
	setting     string // the variable that leads to the server
}

// registered has one line for each backend on a server.
var registered = []backend{
	{scheme: "s3", aliases: []string{"s3a", "s3n"}, open: s3.Open, closeIdle: s3.CloseIdleConnections, resolveHost: anyBucket, setting: "AWS_ENDPOINT_URL"},
	{scheme: "hdfs", open: hdfs.Open, closeIdle: hdfs.CloseIdleConnections, resolveHost: hdfs.ResolveHost, setting: "HADOOP_CONF_DIR"},
}

func anyBucket(_, file string) (string, bool) { return file, file != "" }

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
		return nil, fmt.Errorf("a URL that starts with %.20q is not supported; give a local path, hdfs://namenode/path or s3://bucket/prefix, "+
			"with any server other than Amazon's in AWS_ENDPOINT_URL", urlStart().FindStringSubmatch(location)[1]+":")
	}
	return OpenURL(location, files)
}

// OpenURL is Open for a location that must be on a server.
func OpenURL(url string, files func() *cache.Cache) (storage.Store, error) {
	i := find(url)
	if i < 0 {
		shown := url
		if strings.Contains(url, "@") { // it may hold a password
			shown = "…" + url[strings.LastIndex(url, "@"):]
		}
		return nil, fmt.Errorf("%.200q is not like s3://bucket/prefix or hdfs://namenode/path; an S3 server other than Amazon's goes in AWS_ENDPOINT_URL", shown)
	}
	backend, err := registered[i].open(url)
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

// split returns the host of one of the backend's URLs, and its path without the first slash.
func (b backend) split(url string) (host, path string) {
	host, path, _ = strings.Cut(strings.TrimPrefix(url, b.scheme+"://"), "/")
	return host, path
}

// Setting returns the environment variable that decides which server a supported URL leads to.
func Setting(url string) string { return registered[find(url)].setting }

// Resolve returns the location of a file that a table's log names by a URL. It refuses a URL of another backend than the
// table's, so that whoever can write to a local table cannot put the reader's credentials to use, nor the other way round.
func Resolve(table string, file *url.URL) (location string, ok bool) {
	i := find(table)
	if i < 0 {
		return file.Path, file.Scheme == "file" && (file.Host == "" || file.Host == "localhost")
	}
	b := registered[i]
	host, _ := b.split(table)
	host, ok = b.resolveHost(host, file.Host)
	top := b.scheme + "://" + host
	_, err := b.open(top)
	return top + file.Path, ok && err == nil && file.User == nil && (file.Scheme == b.scheme || slices.Contains(b.aliases, file.Scheme))
}

// Contains reports whether the root of inner is the root of outer or lies in it, after following links.
func Contains(outer, inner storage.Backend) bool {
	dir, path := outer.Locate(""), inner.Locate("")
	i := find(dir)
	if i != find(path) {
		return false
	} else if i < 0 {
		return localfs.IsWithin(path, dir)
	}
	outerHost, dir := registered[i].split(dir)
	innerHost, path := registered[i].split(path)
	innerHost, _ = registered[i].resolveHost(outerHost, innerHost) // a cluster has several names
	return innerHost == outerHost && (dir == "" || strings.HasPrefix(path+"/", dir+"/"))
}
