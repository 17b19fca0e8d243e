package meta

import (
	"math"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/manifest"
)

// SmallFileBytes is the size below which a live file is listed under its partition, so that a commit finds those to fold without reading all records.
const SmallFileBytes = 4 << 20

// SmallFile is what that list says of a file.
type SmallFile struct {
	Seq  int64 `json:"seq"`
	Rows int64 `json:"rows"`
	Size int64 `json:"size"`
}

// SmallFileOf describes a file.
func SmallFileOf(f *manifest.File) SmallFile { return SmallFile{f.Seq, f.Rows, f.Size} }

func smallKeys(table string, partition manifest.Partition) key {
	return tableKey(kindSmall, table).with(int64(xxh3.HashString(partition.Key())))
}

func smallKey(table string, f *manifest.File) key {
	return smallKeys(table, f.Partition).with(math.MaxInt64 - f.Seq)
}

// SmallFiles returns at most some number of a partition's small live files, newest first. It
// is only a hint: it lacks those of older formats, and may have one that is of another partition or gone.
func (tx *Tx) SmallFiles(table string, partition manifest.Partition, most int) ([]SmallFile, error) {
	all := smallKeys(table, partition)
	return collectFirst[SmallFile](tx, all, all.with(math.MaxInt64), most)
}
