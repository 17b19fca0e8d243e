package s3

import (
	"context"
	"errors"
	"iter"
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
func (p Path) List(ctx context.Context) ([]Entry, error) { return p.ListAfter(ctx, "") }

// ListAfter is List for the entries whose names come after one.
func (p Path) ListAfter(ctx context.Context, name string) (entries []Entry, _ error) {
	input := sdk.ListObjectsV2Input{Delimiter: new("/")}
	if name != "" {
		input.StartAfter = new(p.prefix() + name)
	}
	for page, err := range p.pages(ctx, input) {
		if err != nil {
			return nil, err
		}
		entries = append(entries, page...)
	}
	entries = slices.DeleteFunc(entries, func(e Entry) bool { return e.Name <= name }) // a server may ignore the start
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries, nil
}

// Walk yields the objects at any depth in a folder, named by their paths in it, as many at a time as a request gives.
func (p Path) Walk(ctx context.Context) iter.Seq2[[]Entry, error] {
	return p.pages(ctx, sdk.ListObjectsV2Input{})
}

// First returns the path of some object in a folder, or "" if it has none.
func (p Path) First(ctx context.Context) (string, error) {
	const few = 16 // some may only mark folders
	for page, err := range p.pages(ctx, sdk.ListObjectsV2Input{MaxKeys: new(int32(few))}) {
		if err != nil {
			return "", err
		} else if len(page) > 0 {
			return page[0].Name, nil
		}
	}
	return "", nil
}

func (p Path) pages(ctx context.Context, input sdk.ListObjectsV2Input) iter.Seq2[[]Entry, error] {
	input.Bucket, input.Prefix = &p.Bucket, new(p.prefix())
	return func(yield func([]Entry, error) bool) {
		for input, isLast := input, false; !isLast; {
			var entries []Entry
			err := p.do(ctx, "list", func(c call) error {
				page, err := c.ListObjectsV2(c.ctx, &input, c.options)
				if err != nil {
					return err
				}
				isLast = !aws.ToBool(page.IsTruncated)
				if next := aws.ToString(page.NextContinuationToken); !isLast && (next == "" || next == aws.ToString(input.ContinuationToken)) {
					return errNoNextPage
				}
				entries, input.ContinuationToken = entriesOf(page, *input.Prefix), page.NextContinuationToken
				return nil
			})
			if !yield(entries, err) || err != nil {
				return
			}
		}
	}
}

func entriesOf(page *sdk.ListObjectsV2Output, prefix string) (entries []Entry) {
	for _, o := range page.Contents {
		// Some tools mark a folder with an object of its own name.
		if key := aws.ToString(o.Key); !strings.HasSuffix(key, "/") {
			entries = append(entries, Entry{Name: strings.TrimPrefix(key, prefix), Info: Info{aws.ToInt64(o.Size), aws.ToString(o.ETag), aws.ToTime(o.LastModified)}})
		}
	}
	for _, folder := range page.CommonPrefixes {
		if name := strings.TrimSuffix(strings.TrimPrefix(aws.ToString(folder.Prefix), prefix), "/"); name != "" {
			entries = append(entries, Entry{Name: name, IsFolder: true})
		}
	}
	return entries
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
