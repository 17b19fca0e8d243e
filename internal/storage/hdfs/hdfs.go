// Package hdfs is the storage backend for HDFS. It is the only user of the HDFS and Kerberos clients.
//
// Name nodes and their security come from Hadoop's configuration files, and credentials from the usual variables of
// Hadoop and Kerberos. A file is written under a hidden name, synced on its data nodes, closed and then renamed. So it
// appears whole or not at all, and nobody waits for the lease of a dead writer. Deletes bypass the trash.
// An error is fs.ErrNotExist, fs.ErrExist, the context's error, the error of a local file, or else storage.ErrUnavailable.
//
// Stat, ReadFile, Fetch and Delete make one attempt, and leave repeating to retry.Wrap.
// Listings and uploads repeat their requests themselves.
package hdfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/retry"
)

const scheme = "hdfs://"

// backend is the files below one folder.
type backend struct {
	host    string // a name service, or a name node's address
	root    string // an absolute path
	connect func() (*cluster, error)
	uploads sync.Map // the paths of the uploads that Unfinished has found, by the name of their file
}

var _ interface {
	storage.Peeker
	storage.Tailer
	storage.Uploader
	storage.Versioned
} = (*backend)(nil)

var hostAndPort = base.LazyRegexp(`^(?:[A-Za-z0-9_][A-Za-z0-9._-]*|\[[0-9A-Fa-f:.]+\])(?::([0-9]{1,5}))?$`)

// Open returns the backend at hdfs://host/path. The host is a name service or a name node, and an empty host means
// fs.defaultFS. The path is taken as it is, with no escapes. Open does not connect.
func Open(url string) (storage.Backend, error) {
	rest, hasScheme := strings.CutPrefix(url, scheme)
	host, folder, _ := strings.Cut(rest, "/")
	root := "/" + strings.TrimRight(folder, "/")
	if hasScheme && host == "" {
		conf, err := fromEnvironment()
		if err != nil {
			return nil, err
		} else if host = conf.defaultHost(); host == "" {
			return nil, fmt.Errorf("%.200q has no name node, and fs.defaultFS names none; give %snamenode:port/path, or set HADOOP_CONF_DIR", url, scheme)
		}
	}
	switch {
	case strings.Contains(url, "@") && !isHost(host):
		return nil, fmt.Errorf("an %s URL holds no user or password; set HADOOP_USER_NAME, or run kinit", scheme)
	case !hasScheme || !isHost(host):
		return nil, fmt.Errorf("%.200q is not like %snamenode:port/path or %[2]snameservice/path", url, scheme)
	case root != path.Clean(root):
		return nil, fmt.Errorf("%.200q has an empty, \".\" or \"..\" part, which HDFS does not allow; leave it out", url)
	case strings.Contains(root, ":") || !utf8.ValidString(root):
		return nil, fmt.Errorf("the path of %.200q has a colon or is not UTF-8, which HDFS does not allow; choose another", url)
	}
	return &backend{host: host, root: root, connect: func() (*cluster, error) { return clusterAt(host) }}, nil
}

func isHost(host string) bool {
	parts := hostAndPort().FindStringSubmatch(host)
	if parts == nil {
		return false
	}
	port, err := strconv.ParseUint(cmp.Or(parts[1], defaultPort), 10, 16)
	return err == nil && port > 0
}

// ResolveHost returns the host by which a table on one host reaches a file that its log places on another. It allows only
// the table's own cluster and the configured name services, so that a log cannot send its readers to any address it likes.
func ResolveHost(table, file string) (host string, ok bool) {
	if file == "" || file == table {
		return table, true
	}
	conf, err := fromEnvironment()
	if err != nil {
		return "", false
	}
	return conf.resolveHost(table, file)
}

func (b *backend) path(name string) string { return path.Join(b.root, name) }

func (b *backend) url(file string) string { return strings.TrimSuffix(scheme+b.host+file, "/") }

func (b *backend) Locate(name string) string { return b.url(b.path(name)) }

// Sync does nothing, since the name node logs a rename before it answers.
func (*backend) Sync(context.Context, string) error { return nil }

// try makes one attempt at some requests about a path. A failure that may pass is a retry.Transient.
func (b *backend) try(ctx context.Context, action, file string, requests func(*conn) error) error {
	cluster, err := b.connect()
	if err != nil {
		return err
	}
	return cluster.try(ctx, action, b.url(file), requests)
}

// do repeats try while it fails in a way that may pass.
func (b *backend) do(ctx context.Context, action, file string, requests func(*conn) error) error {
	return retry.Do(ctx, func(ctx context.Context) error { return b.try(ctx, action, file, requests) })
}

// Delete also removes the folders below the root that it leaves empty. It does nothing to a folder that has entries.
func (b *backend) Delete(ctx context.Context, name string) error {
	file := b.path(name)
	return b.try(ctx, "delete", file, func(c *conn) error {
		found, _ := b.uploads.Load(name)
		uploads, _ := found.([]string)
		for _, each := range append([]string{file}, uploads...) {
			if err := c.remove(each); err != nil {
				return err
			}
		}
		b.uploads.Delete(name)
		return b.prune(c, path.Dir(file))
	})
}

// prune removes a folder below the root if it is empty, and then its parents likewise.
func (b *backend) prune(c *conn, folder string) error {
	for ; len(folder) > len(b.root); folder = path.Dir(folder) {
		status, err := c.stat(folder)
		if err == nil && (!isFolder(status) || status.GetChildrenNum() != 0) {
			return nil
		} else if err == nil {
			err = c.remove(folder)
		}
		if errors.Is(err, fs.ErrNotExist) || isDenied(err) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}
