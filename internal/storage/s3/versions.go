package s3

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"

	"lakefs-mount/internal/base"
)

// oldVersion is what a bucket with versioning keeps of a deleted or replaced object.
type oldVersion struct {
	name           string // in the listed folder
	id             string
	isDeleteMarker bool // it has no bytes
}

var (
	errVersionsHidden = errors.New("the credentials may not list its versions")
	errNoListing      = errors.New("the reply is not a listing of versions")
)

func (b *backend) EraseOldVersions(ctx context.Context, isErased func(name string) bool, dryRun bool) (count int, err error) {
	old, err := b.root.oldVersions(ctx, isErased)
	if errors.Is(err, errVersionsHidden) && !dryRun {
		if keeps, err := b.root.keepsVersions(ctx); !keeps {
			return 0, err
		}
	}
	count = countWithBytes(old)
	if err == nil && len(old) > 0 && !dryRun {
		refusal := b.root.deleteVersions(ctx, old)
		if old, err = b.root.oldVersions(ctx, isErased); err == nil && countWithBytes(old) > 0 {
			err = errors.Join(fmt.Errorf("it still has %d, such as of %s", countWithBytes(old), old[0].name), refusal)
		}
	}
	if err != nil {
		return 0, fmt.Errorf("%s, whose bucket may keep old versions of the table's files (%w); "+
			"allow s3:ListBucketVersions and s3:DeleteObjectVersion there, and lift any object lock", b.root, err)
	}
	return count, nil
}

func countWithBytes(old []oldVersion) (count int) {
	for _, version := range old {
		if !version.isDeleteMarker {
			count++
		}
	}
	return count
}

// oldVersions lists the old versions of the wanted objects, at any depth in a folder. It returns
// errVersionsHidden if the credentials may neither list versions nor ask whether the bucket has any.
func (l location) oldVersions(ctx context.Context, isWanted func(name string) bool) (old []oldVersion, err error) {
	mayHave, isKnown := !l.isInDirectoryBucket(), false
	if mayHave {
		err = l.do(ctx, "ask for the versioning of", func(c call) error {
			reply, err := c.GetBucketVersioning(c.ctx, &sdk.GetBucketVersioningInput{Bucket: c.bucket}, c.options)
			if status := statusOf(err); status == http.StatusForbidden || status == http.StatusNotImplemented {
				return nil
			} else if err == nil {
				mayHave, isKnown = reply.Status != "", true // the status is Enabled or Suspended if versioning has ever been on
			}
			return err
		})
	}
	prefix := l.prefix()
	input := sdk.ListObjectVersionsInput{Bucket: &l.bucket, Prefix: &prefix}
	add := func(key, id *string, isMarker bool) {
		if name, isIn := strings.CutPrefix(aws.ToString(key), prefix); isIn && isWanted(name) {
			old = append(old, oldVersion{name, aws.ToString(id), isMarker})
		}
	}
	for isLast := !mayHave; !isLast && err == nil; {
		err = l.do(ctx, "list the versions in", func(c call) error {
			page, err := c.ListObjectVersions(c.ctx, &input, c.options)
			switch status := statusOf(err); {
			case status == http.StatusNotImplemented && !isKnown:
				isLast = true
				return nil
			case status == http.StatusForbidden && !isKnown:
				return final{errVersionsHidden}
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

// keepsVersions finds out by deleting an object that does not exist, which takes only a writer's rights.
// A bucket that has or has had versioning answers with a delete marker.
func (l location) keepsVersions(ctx context.Context) (keeps bool, err error) {
	err = l.join("_versioning-probe").do(ctx, "delete", func(c call) error {
		reply, err := c.DeleteObject(c.ctx, &sdk.DeleteObjectInput{Bucket: c.bucket, Key: c.key}, c.options)
		if err == nil {
			id := aws.ToString(reply.VersionId)
			keeps = aws.ToBool(reply.DeleteMarker) || id != "" && id != "null" // "null" is the id of an object without versions
		}
		return ignoring(err, "NoSuchKey")
	})
	return keeps, err
}

// deleteVersions deletes versions permanently. Delete markers go last, since removing one brings back the version under it.
func (l location) deleteVersions(ctx context.Context, old []oldVersion) error {
	const atOnce = 16
	deleteAll := func(markers bool) error {
		some := slices.DeleteFunc(slices.Clone(old), func(v oldVersion) bool { return v.isDeleteMarker != markers })
		return base.Parallel(ctx, len(some), atOnce, func(ctx context.Context, i int) error {
			return l.join(some[i].name).do(ctx, "delete an old version of", func(c call) error {
				_, err := c.DeleteObject(c.ctx, &sdk.DeleteObjectInput{Bucket: c.bucket, Key: c.key, VersionId: &some[i].id}, c.options)
				return ignoring(err, "NoSuchKey", "NoSuchVersion")
			})
		})
	}
	if err := deleteAll(false); err != nil {
		return err
	}
	return deleteAll(true)
}
