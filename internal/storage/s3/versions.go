package s3

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"golang.org/x/sync/errgroup"
)

// OldVersion is what a bucket with versioning keeps of an object that was deleted or replaced.
type OldVersion struct {
	Name string // in the folder that was listed
	id   string
	// IsMarker means a delete marker, which has no bytes.
	IsMarker bool
}

var (
	// ErrVersionsHidden means that the credentials may not list versions, nor ask whether the bucket has any.
	ErrVersionsHidden = errors.New("the credentials may not list its versions")
	errNoListing      = errors.New("the reply is no listing of versions")
)

// OldVersions returns those of some of the objects at any depth in a folder.
func (p Path) OldVersions(ctx context.Context, isWanted func(name string) bool) (old []OldVersion, err error) {
	mayHave, isKnown := !p.isInDirectoryBucket(), false
	if mayHave {
		err = p.do(ctx, "ask for the versioning of", func(c call) error {
			reply, err := c.GetBucketVersioning(c.ctx, &sdk.GetBucketVersioningInput{Bucket: c.bucket}, c.options)
			if status := statusOf(err); status == http.StatusForbidden || status == http.StatusNotImplemented {
				return nil
			} else if err == nil {
				mayHave, isKnown = reply.Status != "", true // it is Enabled or Suspended if it has ever been on
			}
			return err
		})
	}
	prefix := p.prefix()
	input := sdk.ListObjectVersionsInput{Bucket: &p.Bucket, Prefix: &prefix}
	add := func(key, id *string, isMarker bool) {
		if name, isIn := strings.CutPrefix(aws.ToString(key), prefix); isIn && isWanted(name) {
			old = append(old, OldVersion{name, aws.ToString(id), isMarker})
		}
	}
	for isLast := !mayHave; !isLast && err == nil; {
		err = p.do(ctx, "list the versions in", func(c call) error {
			page, err := c.ListObjectVersions(c.ctx, &input, c.options)
			switch status := statusOf(err); {
			case status == http.StatusNotImplemented && !isKnown:
				isLast = true
				return nil
			case status == http.StatusForbidden && !isKnown:
				return final{ErrVersionsHidden}
			case err != nil:
				return err
			case page.IsTruncated == nil:
				return errNoListing
			}
			if isLast = !*page.IsTruncated; !isLast && aws.ToString(page.NextKeyMarker) == aws.ToString(input.KeyMarker) &&
				aws.ToString(page.NextVersionIdMarker) == aws.ToString(input.VersionIdMarker) {
				return errNoNextPage
			}
			for _, version := range page.Versions {
				if !aws.ToBool(version.IsLatest) {
					add(version.Key, version.VersionId, false)
				}
			}
			for _, marker := range page.DeleteMarkers {
				add(marker.Key, marker.VersionId, true)
			}
			input.KeyMarker, input.VersionIdMarker = page.NextKeyMarker, page.NextVersionIdMarker
			return nil
		})
	}
	return old, err
}

// KeepsVersions finds out by deleting an object that does not exist, which takes no right beyond those of a writer.
// A bucket that has or has had versioning answers with a delete marker.
func (p Path) KeepsVersions(ctx context.Context) (keeps bool, err error) {
	err = p.Join("_versioning-probe").do(ctx, "delete", func(c call) error {
		reply, err := c.DeleteObject(c.ctx, &sdk.DeleteObjectInput{Bucket: c.bucket, Key: c.key}, c.options)
		if err == nil {
			id := aws.ToString(reply.VersionId)
			keeps = aws.ToBool(reply.DeleteMarker) || id != "" && id != "null" // that of an object which has no versions
		} else if codeOf(err) == "NoSuchKey" {
			return nil
		}
		return err
	})
	return keeps, err
}

// DeleteVersions deletes some for good. The markers go last, as removing one brings back the version under it.
func (p Path) DeleteVersions(ctx context.Context, old []OldVersion) error {
	const atOnce = 16
	for _, markers := range []bool{false, true} {
		deleting, ctx := errgroup.WithContext(ctx)
		deleting.SetLimit(atOnce)
		for i := 0; i < len(old) && ctx.Err() == nil; i++ {
			if old[i].IsMarker != markers {
				continue
			}
			deleting.Go(func() error {
				return p.Join(old[i].Name).do(ctx, "delete an old version of", func(c call) error {
					_, err := c.DeleteObject(c.ctx, &sdk.DeleteObjectInput{Bucket: c.bucket, Key: c.key, VersionId: &old[i].id}, c.options)
					if code := codeOf(err); code == "NoSuchKey" || code == "NoSuchVersion" {
						return nil
					}
					return err
				})
			})
		}
		if err := deleting.Wait(); err != nil {
			return err
		}
	}
	return ctx.Err()
}
