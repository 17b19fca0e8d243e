package lake

import "lakefs-mount/meta"

// AutoCompaction is when a commit merges small files.
type AutoCompaction struct {
	Files int   // at least this many,
	Bytes int64 // and no more than this in one partition
}

// defaultAutoCompaction keeps a partition under about 20 small files, and copies a row about 5 times on its way to a large one.
var defaultAutoCompaction = AutoCompaction{Files: 8, Bytes: 8 * meta.SmallFileBytes}

// FileSizes are the thresholds of a Writer.
type FileSizes struct {
	GroupRows    int   // a row group ends at this many rows,
	GroupBytes   int   // or this many bytes in memory
	FileBytes    int64 // a file ends with the row group that reaches this size
	WaitingBytes int   // rows waiting in all partitions, beyond which they spill
}

// defaultFileSizes keep a write within a few hundred megabytes.
var defaultFileSizes = FileSizes{GroupRows: 128 << 10, GroupBytes: 32 << 20, FileBytes: 512 << 20, WaitingBytes: 48 << 20}
