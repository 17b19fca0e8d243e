package s3

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
)

// Entry is an object or a folder in a folder.
type Entry struct {
	Name     string
	IsFolder bool
	Info     // of an object
}

var errNoNextPage = errors.New("a listing goes on, but the server does not say where")

// List returns the entries of a folder, sorted by name. One that does not exist has none.
func (p Path) List(ctx context.Context) (entries []Entry, err error) {
	prefix := p.prefix()
	add := func(key *string, entry Entry) {
		// Some tools mark a folder with an object of its own name.
		if entry.Name = strings.TrimSuffix(strings.TrimPrefix(aws.ToString(key), prefix), "/"); entry.Name != "" {
			entries = append(entries, entry)
		}
	}
	input := sdk.ListObjectsV2Input{Bucket: &p.Bucket, Prefix: &prefix, Delimiter: new("/")}
	for isLast := false; !isLast && err == nil; {
		err = p.do(ctx, "list", func(c call) error {
			page, err := c.ListObjectsV2(c.ctx, &input, c.options)
			if err != nil {
				return err
			}
			isLast = !aws.ToBool(page.IsTruncated)
			if next := aws.ToString(page.NextContinuationToken); !isLast && (next == "" || next == aws.ToString(input.ContinuationToken)) {
				return errNoNextPage
			}
			for _, o := range page.Contents {
				add(o.Key, Entry{Info: Info{aws.ToInt64(o.Size), aws.ToString(o.ETag), aws.ToTime(o.LastModified)}})
			}
			for _, folder := range page.CommonPrefixes {
				add(folder.Prefix, Entry{IsFolder: true})
			}
			input.ContinuationToken = page.NextContinuationToken
			return nil
		})
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries, err
}

// unfinished returns the ids of the multipart uploads that have begun at any depth in a folder, by their names in it. Someone who may not ask finds none.
func (p Path) unfinished(ctx context.Context) (ids map[string][]string, err error) {
	prefix := p.prefix()
	input := sdk.ListMultipartUploadsInput{Bucket: &p.Bucket, Prefix: &prefix}
	ids = map[string][]string{}
	for isLast := false; !isLast && err == nil; {
		err = p.do(ctx, "list", func(c call) error {
			page, err := c.ListMultipartUploads(c.ctx, &input, c.options)
			if status := statusOf(err); status == http.StatusForbidden || status == http.StatusNotImplemented {
				page, err = new(sdk.ListMultipartUploadsOutput), nil
			} else if err != nil {
				return err
			}
			isLast = !aws.ToBool(page.IsTruncated)
			if !isLast && aws.ToString(page.NextUploadIdMarker) == aws.ToString(input.UploadIdMarker) {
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
