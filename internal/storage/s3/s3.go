// Package s3 is the storage backend for S3 and servers like it. It is the only user of the AWS SDK.
//
// The server and the credentials come from the usual variables and files, and refused credentials are loaded again.
// A reply counts only if it has what S3 puts in it. An object appears whole or not at all. An error is fs.ErrNotExist,
// fs.ErrExist, the context's error, the error of a local file, or else storage.ErrUnavailable.
//
// Stat, ReadFile, Fetch and Delete make one attempt, and leave repeating to retry.Wrap.
// Operations that take several requests, such as listings and uploads, repeat each request themselves.
package s3

import (
	"context"
	"fmt"
	"path"
	"strings"
	"sync"

	sdk "github.com/aws/aws-sdk-go-v2/service/s3"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/storage"
)

const scheme = "s3://"

// backend is the objects whose keys continue a root key with a slash.
type backend struct {
	root    location
	uploads sync.Map // the ids of the uploads that Unfinished has found, by key
}

var _ interface {
	storage.Flat
	storage.Peeker
	storage.Tailer
	storage.Uploader
	storage.Versioned
} = (*backend)(nil)

var bucketName = base.LazyRegexp(`^[A-Za-z0-9][A-Za-z0-9._-]{1,253}[A-Za-z0-9]$`)

// Open returns the backend at s3://bucket/prefix. The prefix is taken as it is, with no escapes. Open does not connect.
func Open(url string) (storage.Backend, error) {
	const maxKeyBytes = 900 // leaves room for the lake's own names
	rest, hasScheme := strings.CutPrefix(url, scheme)
	bucket, key, _ := strings.Cut(rest, "/")
	key = strings.TrimRight(key, "/")
	switch parts := "/" + key + "/"; {
	case strings.Contains(url, "@") && strings.ContainsAny(bucket, ":@"):
		return nil, fmt.Errorf("an %s URL holds no credentials; put them in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", scheme)
	case !hasScheme || !bucketName().MatchString(bucket):
		return nil, fmt.Errorf("%.200q is not like %sbucket/prefix; a server other than Amazon's goes in AWS_ENDPOINT_URL", url, scheme)
	case key != "" && (strings.Contains(parts, "//") || strings.Contains(parts, "/./") || strings.Contains(parts, "/../")):
		return nil, fmt.Errorf("%.200q has an empty, \".\" or \"..\" part, which servers read differently; leave it out", url)
	case len(key) > maxKeyBytes:
		return nil, fmt.Errorf("the prefix of %.200q has %d bytes and the limit is %d; shorten it", url, len(key), maxKeyBytes)
	}
	return &backend{root: location{bucket: bucket, key: key, connect: fromEnvironment}}, nil
}

func (b *backend) Locate(name string) string { return b.root.join(name).String() }

// Sync does nothing, since an object is durable once it is there.
func (*backend) Sync(context.Context, string) error { return nil }

func (b *backend) Delete(ctx context.Context, name string) error {
	object := b.root.join(name)
	found, _ := b.uploads.LoadAndDelete(object.key)
	ids, _ := found.([]string)
	for _, id := range ids {
		if err := object.abort(ctx, id); err != nil {
			return err
		}
	}
	return object.try(ctx, "delete", deleteObject)
}

func deleteObject(c call) error {
	_, err := c.DeleteObject(c.ctx, &sdk.DeleteObjectInput{Bucket: c.bucket, Key: c.key}, c.options)
	return ignoring(err, "NoSuchKey")
}

// location is an object, or the folder of that name.
type location struct {
	bucket  string
	key     string // with no slash at either end
	connect func() (*client, error)
}

func (l location) String() string { return strings.TrimSuffix(scheme+l.bucket+"/"+l.key, "/") }
func (l location) prefix() string { return strings.TrimPrefix(l.key+"/", "/") }

func (l location) join(name string) location {
	l.key = strings.Trim(l.key+"/"+name, "/")
	return l
}

// sibling returns the location of another name in the same folder.
func (l location) sibling(name string) location {
	l.key, _ = path.Split(l.key)
	l.key = strings.Trim(l.key+name, "/")
	return l
}

// isInDirectoryBucket reports whether the location is in one of Amazon's directory buckets, or behind an access point for one.
// Such a bucket lists in no order, and takes no start-after, no prefix that does not end in a slash, and no Content-MD5.
func (l location) isInDirectoryBucket() bool {
	return strings.HasSuffix(l.bucket, "--x-s3") || strings.HasSuffix(l.bucket, "--xa-s3")
}
