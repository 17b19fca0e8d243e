package s3

import (
	"context"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
)

func (b *backend) Unfinished(ctx context.Context, folder string) ([]string, error) {
	l := b.root.join(folder)
	uploads, err := l.unfinished(ctx)
	for name, ids := range uploads {
		b.uploads.Store(l.join(name).key, ids)
	}
	return slices.Collect(maps.Keys(uploads)), err
}

func (b *backend) AbortUploads(ctx context.Context, isAbandoned func(name string) bool) {
	b.root.abortUploads(ctx, isAbandoned)
}

// AbortUploadsOf lists the uploads of the file's folder, since a directory bucket takes only a folder as a prefix.
func (b *backend) AbortUploadsOf(ctx context.Context, name string) {
	file := b.root.join(name)
	file.sibling("").abortUploads(ctx, func(other string) bool { return other == path.Base(file.key) })
}

func (l location) abortUploads(ctx context.Context, isAbandoned func(name string) bool) {
	uploads, _ := l.unfinished(ctx)
	for name, ids := range uploads {
		for i := 0; i < len(ids) && isAbandoned(name); i++ {
			_ = l.join(name).abort(ctx, ids[i])
		}
	}
}

func (l location) abort(ctx context.Context, upload string) error {
	return l.do(ctx, "delete", func(c call) error {
		_, err := c.AbortMultipartUpload(c.ctx, &sdk.AbortMultipartUploadInput{Bucket: c.bucket, Key: c.key, UploadId: &upload}, c.options)
		return ignoring(err, "NoSuchUpload")
	})
}

// unfinished returns the ids of the multipart uploads at any depth in a folder, by their names in the folder.
// It finds none for a user who may not list them.
func (l location) unfinished(ctx context.Context) (ids map[string][]string, err error) {
	prefix := l.prefix()
	input := sdk.ListMultipartUploadsInput{Bucket: &l.bucket, Prefix: &prefix}
	ids = map[string][]string{}
	for isLast := false; !isLast && err == nil; {
		err = l.do(ctx, "list", func(c call) error {
			page, err := c.ListMultipartUploads(c.ctx, &input, c.options)
			if isDenied(err) || statusOf(err) == http.StatusNotImplemented {
				page, err = new(sdk.ListMultipartUploadsOutput), nil
			} else if err != nil {
				return err
			}
			isLast = !aws.ToBool(page.IsTruncated)
			// A directory bucket has only the marker of keys.
			next := [...]string{aws.ToString(page.NextKeyMarker), aws.ToString(page.NextUploadIdMarker)}
			if !isLast && (next[0]+next[1] == "" || next == [...]string{aws.ToString(input.KeyMarker), aws.ToString(input.UploadIdMarker)}) {
				return errNoNextPage
			}
			for _, upload := range page.Uploads {
				if name, isIn := strings.CutPrefix(aws.ToString(upload.Key), prefix); isIn {
					ids[name] = append(ids[name], aws.ToString(upload.UploadId))
				}
			}
			input.KeyMarker, input.UploadIdMarker = page.NextKeyMarker, page.NextUploadIdMarker
			return err
		})
	}
	return ids, err
}
