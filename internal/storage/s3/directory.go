package s3

import "strings"

// isInDirectoryBucket reports whether the path is in one of Amazon's directory buckets, or behind an access point for one.
// Those list in no order, and take no start-after, no prefix that does not end in a slash, and no Content-MD5.
func (p Path) isInDirectoryBucket() bool {
	return strings.HasSuffix(p.Bucket, "--x-s3") || strings.HasSuffix(p.Bucket, "--xa-s3")
}
