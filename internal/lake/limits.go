package lake

import "lakefs-mount/meta"

// AutoCompaction holds the thresholds at which a commit merges the small files of a partition.
type AutoCompaction struct {
	Files int   // the fewest files to merge
	Bytes int64 // the most bytes to merge in one partition
}

// defaultAutoCompaction keeps a partition under about 20 small files, and copies a row about 5 times on its way to a large one.
var defaultAutoCompaction = AutoCompaction{Files: 8, Bytes: 8 * meta.SmallFileBytes}

// FileSizes are the thresholds at which a write ends a row group or a file.
type FileSizes struct {
	GroupRows    int   // a row group ends at this many rows
	GroupBytes   int   // or at this many bytes in memory
	FileBytes    int64 // a file ends with the row group that reaches this size
	WaitingBytes int   // the rows that wait in all partitions spill to disk beyond this size
}

// defaultFileSizes keep a write within a few hundred megabytes.
var defaultFileSizes = FileSizes{GroupRows: 128 << 10, GroupBytes: 32 << 20, FileBytes: 512 << 20, WaitingBytes: 48 << 20}
