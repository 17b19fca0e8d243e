//go:build hdfs

package storage_test

import "lakefs-mount/internal/base/testutil"

func init() {
	subjects["hdfs"] = onServer(testutil.HDFS, 0)
	subjects["hdfs with a cache"] = onServer(testutil.HDFS, 1<<30)
	subjects["hdfs with a tiny cache"] = onServer(testutil.HDFS, 100_000)
}
