package meta

import (
	"math"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/manifest"
)

// SmallFileBytes is the size below which a live file is listed under its partition. Auto-compaction
// finds its candidates in that list, without reading the whole manifest.
const SmallFileBytes = 4 << 20

// SmallFile is an entry in a partition's list of small files.
type SmallFile struct {
	Seq  int64 `json:"seq"`
	Rows int64 `json:"rows"`
	Size int64 `json:"size"`
}

// SmallFileOf returns the list entry of a file.
func SmallFileOf(f *manifest.File) SmallFile { return SmallFile{f.Seq, f.Rows, f.Size} }

func smallKeys(table string, partition manifest.Partition) key {
	return tableKey(kindSmall, table).with(int64(xxh3.HashString(partition.Key())))
}

func smallKey(table string, f *manifest.File) key {
	return smallKeys(table, f.Partition).with(math.MaxInt64 - f.Seq)
}

// SmallFiles returns a partition's newest small live files, up to a limit. The list is only a hint. It
// may lack a file, or name a file that is gone or belongs to another partition.
func (tx *Tx) SmallFiles(table string, partition manifest.Partition, most int) ([]SmallFile, error) {
	all := smallKeys(table, partition)
	return collectFirst[SmallFile](tx, all, all.with(math.MaxInt64), most)
}
