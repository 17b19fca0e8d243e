package meta

import (
	"math"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/read/view"
)

// SmallBytes is the size below which a live file is listed under its partition, so that a commit finds those to fold without reading all records.
const SmallBytes = 4 << 20

// Small is what that list says of a file.
type Small struct {
	Seq  int64 `json:"seq"`
	Rows int64 `json:"rows"`
	Size int64 `json:"size"`
}

// SmallOf describes a file.
func SmallOf(f *view.File) Small { return Small{f.Seq, f.Rows, f.Size} }

func smallKeys(table string, partition view.Partition) key {
	return tableKey(kindSmall, table).with(int64(xxh3.HashString(partition.Key())))
}

func smallKey(table string, f *view.File) key {
	return smallKeys(table, f.Partition).with(math.MaxInt64 - f.Seq)
}

// SmallFiles returns at most some number of a partition's small live files, newest first. It
// is only a hint: it lacks those of older formats, and may have one that is of another partition or gone.
func (tx *Tx) SmallFiles(table string, partition view.Partition, most int) ([]Small, error) {
	all := smallKeys(table, partition)
	return collectFirst[Small](tx, all, all.with(math.MaxInt64), most)
}
