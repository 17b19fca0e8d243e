// Package s3 reads and writes objects on S3 and on servers like it. It is the only user of the AWS SDK.
//
// The server and the credentials come from the usual variables and files. A request that fails in a way that may pass
// is repeated, and a read resumes where it broke off. Credentials that are refused are loaded again.
// A reply counts only if it has what S3 puts in it. An error is fs.ErrNotExist, fs.ErrExist, the context's,
// that of a local file, or else remote.ErrUnavailable. An object appears whole or not at all.
package s3

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"

	"lakefs-mount/internal/base"
)

const scheme = "s3://"

// Path is an object, or the folder that is all the keys which go on from Key with a slash.
type Path struct {
	Bucket string
	Key    string // with no slash at either end

	client *client // if nil, the environment's
}

// IsURL reports whether a path that a user gave is meant for S3.
func IsURL(path string) bool { return strings.HasPrefix(path, scheme) }

var bucketName = base.LazyRegexp(`^[A-Za-z0-9][A-Za-z0-9._-]{1,253}[A-Za-z0-9]$`)

// Parse reads s3://bucket/key. The key is taken as it is, with no escapes.
func Parse(url string) (Path, error) {
	const mostKeyBytes = 900 // leaves room for the lake's own names
	bucket, key, _ := strings.Cut(strings.TrimPrefix(url, scheme), "/")
	p := Path{Bucket: bucket, Key: strings.TrimRight(key, "/")}
	switch parts := "/" + p.Key + "/"; {
	case strings.Contains(url, "@") && strings.ContainsAny(bucket, ":@"):
		return p, fmt.Errorf("an %s URL holds no credentials; put them in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", scheme)
	case !IsURL(url) || !bucketName().MatchString(bucket):
		return p, fmt.Errorf("%.200q is not like %sbucket/prefix; a server other than Amazon's goes in AWS_ENDPOINT_URL", url, scheme)
	case p.Key != "" && (strings.Contains(parts, "//") || strings.Contains(parts, "/./") || strings.Contains(parts, "/../")):
		return p, fmt.Errorf("%.200q has an empty, \".\" or \"..\" part, which servers read differently; leave it out", url)
	case len(p.Key) > mostKeyBytes:
		return p, fmt.Errorf("the prefix of %.200q has %d bytes and the limit is %d; shorten it", url, len(p.Key), mostKeyBytes)
	}
	return p, nil
}

func (p Path) String() string { return strings.TrimSuffix(scheme+p.Bucket+"/"+p.Key, "/") }

// Join returns what has a name in a folder.
func (p Path) Join(name string) Path {
	p.Key = strings.Trim(p.Key+"/"+name, "/")
	return p
}

// Contains reports whether another path is this one, or lies in it.
func (p Path) Contains(other Path) bool { return strings.HasPrefix(other.String()+"/", p.String()+"/") }

func (p Path) prefix() string { return strings.TrimPrefix(p.Key+"/", "/") }

func (p Path) connect() (*client, error) {
	if p.client != nil {
		return p.client, nil
	}
	return fromEnvironment()
}

// Info describes an object.
type Info struct {
	Size     int64
	ETag     string // differs between contents
	Modified time.Time
}

// Stat describes an object. A folder does not exist to it.
func (p Path) Stat(ctx context.Context) (info Info, err error) {
	head, err := p.head(ctx)
	if err != nil {
		return info, err
	}
	return Info{aws.ToInt64(head.ContentLength), aws.ToString(head.ETag), aws.ToTime(head.LastModified)}, nil
}

func (p Path) head(ctx context.Context) (head *sdk.HeadObjectOutput, err error) {
	err = p.do(ctx, "read", func(c call) (err error) {
		head, err = c.HeadObject(c.ctx, &sdk.HeadObjectInput{Bucket: c.bucket, Key: c.key}, c.options)
		if status := statusOf(err); status/100 != 4 || saysMissing(err) || status == http.StatusBadRequest && c.isElsewhere(err) {
			return err
		}
		// The reply to a HEAD has no body, so only a GET tells expired credentials from a policy, or S3's 404 from another's.
		reply, reason := c.GetObject(c.ctx, &sdk.GetObjectInput{Bucket: c.bucket, Key: c.key, Range: new("bytes=0-0")}, c.options)
		if reason == nil {
			_ = reply.Body.Close()
		} else if statusOf(reason) != http.StatusRequestedRangeNotSatisfiable {
			return reason
		}
		head, err = c.HeadObject(c.ctx, &sdk.HeadObjectInput{Bucket: c.bucket, Key: c.key}, c.options) // it is there now
		return err
	})
	return head, err
}

// isElsewhere reports whether a refusal names another region than the request's.
func (c call) isElsewhere(err error) bool {
	options, region := c.Options(), replyOf(err).Header.Get(regionHeader)
	c.options(&options)
	return region != "" && region != options.Region
}

// Delete removes an object, and succeeds for one that is missing.
func (p Path) Delete(ctx context.Context) error {
	return p.do(ctx, "delete", func(c call) error {
		_, err := c.DeleteObject(c.ctx, &sdk.DeleteObjectInput{Bucket: c.bucket, Key: c.key}, c.options)
		if codeOf(err) == "NoSuchKey" {
			return nil
		}
		return err
	})
}
