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

	"lakefs-mount/internal/storage"
)

// Entry is an object or a folder in a folder.
type Entry struct {
	Name     string
	IsFolder bool
	Info     // of an object
}

var errNoNextPage = errors.New("a listing goes on, but the server does not say where")

// List returns the entries of a folder, sorted by name. One that does not exist has none.
func (p Path) List(ctx context.Context) ([]Entry, error) {
	entries, _, err := p.list(ctx, "")
	return entries, err
}

// ListAfter is List for the entries whose names come after one. It suits a log: of two entries
// that are added in the order of their names, it does not show the second without the first.
func (p Path) ListAfter(ctx context.Context, name string) ([]Entry, error) {
	const mostListings = 10
	isSame := func(a, b Entry) bool { return a.Name == b.Name }
	var last []Entry
	for i := range mostListings {
		// Pages in no order may miss the first and have the second, so those count only once two listings agree.
		entries, pages, err := p.list(ctx, name)
		if err != nil || pages == 1 || !p.isInDirectoryBucket() || i > 0 && slices.EqualFunc(entries, last, isSame) {
			return entries, err
		}
		last = entries
	}
	return nil, storage.Unavailable("cannot list %s: it has changed during each of %d listings, which a directory bucket gives in no order; try again", p, mostListings)
}

func (p Path) list(ctx context.Context, after string) (entries []Entry, pages int, _ error) {
	input := sdk.ListObjectsV2Input{Prefix: new(p.prefix()), Delimiter: new("/")}
	if after != "" && !p.isInDirectoryBucket() {
		input.StartAfter = new(p.prefix() + after)
	}
	for page, err := range p.pages(ctx, input) {
		if err != nil {
			return nil, 0, err
		}
		entries, pages = append(entries, page...), pages+1
	}
	entries = slices.DeleteFunc(entries, func(e Entry) bool { return e.Name <= after }) // a server may ignore the start
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	return slices.Compact(entries), pages, nil // a folder may be on several pages
}

// isListed reports whether a listing has the object. It is not for a directory bucket.
func (p Path) isListed(ctx context.Context) (bool, error) {
	for page, err := range p.pages(ctx, sdk.ListObjectsV2Input{Prefix: &p.Key, Delimiter: new("/")}) {
		if err != nil || slices.ContainsFunc(page, func(e Entry) bool { return e.Name == "" }) {
			return err == nil, err
		}
	}
	return false, nil
}

// isUnlisted reports whether a listing shows that there is no such object. S3 denies the
// read of a missing key to those who may list only a prefix, where it tells others that it is missing.
func (p Path) isUnlisted(ctx context.Context) bool {
	if p.isInDirectoryBucket() { // its policies are for the whole bucket
		return false
	}
	is, err := p.isListed(ctx)
	return err == nil && !is
}

// Walk yields the objects at any depth in a folder, named by their paths in it, in no order, as many at a time as a request gives.
func (p Path) Walk(ctx context.Context) iter.Seq2[[]Entry, error] {
	return p.pages(ctx, sdk.ListObjectsV2Input{Prefix: new(p.prefix())})
}

// First returns the path of some object in a folder, or "" if it has none.
func (p Path) First(ctx context.Context) (string, error) {
	const few = 16 // some may only mark folders
	for page, err := range p.pages(ctx, sdk.ListObjectsV2Input{Prefix: new(p.prefix()), MaxKeys: new(int32(few))}) {
		if err != nil {
			return "", err
		} else if len(page) > 0 {
			return page[0].Name, nil
		}
	}
	return "", nil
}

// pages yields entries that are named by what follows the input's Prefix.
func (p Path) pages(ctx context.Context, input sdk.ListObjectsV2Input) iter.Seq2[[]Entry, error] {
	input.Bucket = &p.Bucket
	return func(yield func([]Entry, error) bool) {
		tokens := map[string]bool{}
		for input, isLast := input, false; !isLast; {
			var entries []Entry
			err := p.do(ctx, "list", func(c call) error {
				page, err := c.ListObjectsV2(c.ctx, &input, c.options)
				if err != nil {
					return err
				}
				isLast = !*page.IsTruncated
				next := aws.ToString(page.NextContinuationToken)
				if !isLast && (next == "" || tokens[next]) {
					return errNoNextPage
				}
				tokens[next] = true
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
		if key := aws.ToString(o.Key); !strings.HasSuffix(key, "/") && !isProbe(key) {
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
