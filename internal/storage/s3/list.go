package s3

import (
	"context"
	"errors"
	"iter"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"

	"lakefs-mount/internal/storage"
)

var errNoNextPage = errors.New("a listing goes on, but the server does not say where")

func (b *backend) List(ctx context.Context, folder string) ([]storage.Entry, error) {
	entries, _, err := b.root.join(folder).list(ctx, "")
	return entries, err
}

func (b *backend) ListAfter(ctx context.Context, folder, after string) ([]storage.Entry, error) {
	const maxListings = 10
	l := b.root.join(folder)
	isSame := func(a, b storage.Entry) bool { return a.Name == b.Name }
	var last []storage.Entry
	for i := range maxListings {
		// Unordered pages may miss an earlier entry and show a later one, so they count only once two listings agree.
		entries, pages, err := l.list(ctx, after)
		if err != nil || pages == 1 || !l.isInDirectoryBucket() || i > 0 && slices.EqualFunc(entries, last, isSame) {
			return entries, err
		}
		last = entries
	}
	return nil, storage.Unavailable("cannot list %s: it has changed during each of %d listings, which a directory bucket gives in no order; try again", l, maxListings)
}

// list returns the entries after a name, sorted.
func (l location) list(ctx context.Context, after string) (entries []storage.Entry, pages int, _ error) {
	input := sdk.ListObjectsV2Input{Prefix: new(l.prefix()), Delimiter: new("/")}
	if after != "" && !l.isInDirectoryBucket() {
		input.StartAfter = new(l.prefix() + after)
	}
	for page, err := range l.pages(ctx, input) {
		if err != nil {
			return nil, 0, err
		}
		entries, pages = append(entries, page...), pages+1
	}
	entries = slices.DeleteFunc(entries, func(e storage.Entry) bool { return e.Name <= after }) // a server may ignore the start
	slices.SortFunc(entries, func(a, b storage.Entry) int { return strings.Compare(a.Name, b.Name) })
	return slices.Compact(entries), pages, nil // a folder may be on several pages
}

// isListed reports whether a listing has the object. It does not work in a directory bucket.
func (l location) isListed(ctx context.Context) (bool, error) {
	for page, err := range l.pages(ctx, sdk.ListObjectsV2Input{Prefix: &l.key, Delimiter: new("/")}) {
		if err != nil || slices.ContainsFunc(page, func(e storage.Entry) bool { return e.Name == "" }) {
			return err == nil, err
		}
	}
	return false, nil
}

// isUnlisted reports whether a listing shows that there is no such object. To a user who may list only
// a prefix, S3 answers the read of a missing key with a denial rather than "not found".
func (l location) isUnlisted(ctx context.Context) bool {
	if l.isInDirectoryBucket() { // its policies are for the whole bucket
		return false
	}
	is, err := l.isListed(ctx)
	return err == nil && !is
}

func (b *backend) Walk(ctx context.Context) iter.Seq2[[]storage.Entry, error] {
	return b.root.pages(ctx, sdk.ListObjectsV2Input{Prefix: new(b.root.prefix())})
}

func (b *backend) HasFolder(ctx context.Context, name string) (bool, error) {
	const few = 16 // some keys may only mark folders
	l := b.root.join(name)
	for page, err := range l.pages(ctx, sdk.ListObjectsV2Input{Prefix: new(l.prefix()), MaxKeys: new(int32(few))}) {
		if err != nil || len(page) > 0 {
			return err == nil, err
		}
	}
	return l.key == "", nil
}

// pages yields the pages of a listing. An entry's name is the rest of its key after the input's Prefix.
func (l location) pages(ctx context.Context, input sdk.ListObjectsV2Input) iter.Seq2[[]storage.Entry, error] {
	input.Bucket = &l.bucket
	return func(yield func([]storage.Entry, error) bool) {
		tokens := map[string]bool{}
		for input, isLast := input, false; !isLast; {
			var entries []storage.Entry
			err := l.do(ctx, "list", func(c call) error {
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

func entriesOf(page *sdk.ListObjectsV2Output, prefix string) (entries []storage.Entry) {
	for _, o := range page.Contents {
		// Some tools mark a folder with an object of its own name.
		if key := aws.ToString(o.Key); !strings.HasSuffix(key, "/") && !isProbe(key) {
			info := storage.Info{Size: aws.ToInt64(o.Size), ETag: aws.ToString(o.ETag), Modified: aws.ToTime(o.LastModified)}
			entries = append(entries, storage.Entry{Name: strings.TrimPrefix(key, prefix), Info: info})
		}
	}
	for _, folder := range page.CommonPrefixes {
		if name := strings.TrimSuffix(strings.TrimPrefix(aws.ToString(folder.Prefix), prefix), "/"); name != "" {
			entries = append(entries, storage.Entry{Name: name, Info: storage.Info{IsFolder: true}})
		}
	}
	return entries
}

func (b *backend) Unfinished(ctx context.Context, folder string) (entries []storage.Entry, _ error) {
	l := b.root.join(folder)
	all, err := l.unfinished(ctx)
	for name, u := range all {
		b.uploads.Store(l.join(name).key, u.ids)
		entries = append(entries, storage.Entry{Name: name, Info: storage.Info{Modified: u.began}})
	}
	return entries, err
}

func (b *backend) AbortUploads(ctx context.Context, isAbandoned func(name string) bool) {
	all, _ := b.root.unfinished(ctx)
	for name, u := range all {
		for i := 0; i < len(u.ids) && isAbandoned(name); i++ {
			_ = b.root.join(name).abort(ctx, u.ids[i])
		}
	}
}

// AbortUploadsOf lists the uploads of the file's folder, since a directory bucket takes only a folder as a prefix.
func (b *backend) AbortUploadsOf(ctx context.Context, name string) {
	file := b.root.join(name)
	folder := backend{root: file.sibling("")}
	folder.AbortUploads(ctx, func(other string) bool { return other == path.Base(file.key) })
}

func (l location) abort(ctx context.Context, upload string) error {
	return l.do(ctx, "delete", func(c call) error {
		_, err := c.AbortMultipartUpload(c.ctx, &sdk.AbortMultipartUploadInput{Bucket: c.bucket, Key: c.key, UploadId: &upload}, c.options)
		return ignoring(err, "NoSuchUpload")
	})
}

// fileUploads is the multipart uploads of one file.
type fileUploads struct {
	ids   []string
	began time.Time // of the last, as a server lists them in that order
}

// unfinished returns the multipart uploads at any depth in a folder, by their names in the folder.
// It finds none for a user who may not list them.
func (l location) unfinished(ctx context.Context) (all map[string]fileUploads, err error) {
	prefix := l.prefix()
	input := sdk.ListMultipartUploadsInput{Bucket: &l.bucket, Prefix: &prefix}
	all = map[string]fileUploads{}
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
					all[name] = fileUploads{append(all[name].ids, aws.ToString(upload.UploadId)), aws.ToTime(upload.Initiated)}
				}
			}
			input.KeyMarker, input.UploadIdMarker = page.NextKeyMarker, page.NextUploadIdMarker
			return err
		})
	}
	return all, err
}
