package compact

import (
	"context"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/meta"
)

// Plan is the work of a compaction.
type Plan struct {
	Merges   [][]manifest.File
	Rewrites []manifest.File
	Rows     int64
}

// Choose plans to leave each partition with few files of about the target size, which need no merging to be read.
// A plan for the result is empty, unless the rows are to be sorted.
func (j *Job) Choose(ctx context.Context, files []manifest.File) (p Plan, err error) {
	for _, partition := range j.byPartition(files) {
		var misfits, others []manifest.File
		var splits bool
		for _, f := range partition {
			isSmall, isLarge, err := j.judge(ctx, &f)
			switch {
			case err != nil:
				return p, err
			case isSmall || isLarge || len(j.SortBy) > 0:
				misfits, splits = append(misfits, f), splits || isLarge
			default:
				others = append(others, f)
			}
		}
		if len(misfits) > 1 || splits || len(j.SortBy) > 0 {
			p.Merges = append(p.Merges, misfits)
			for _, f := range misfits {
				p.Rows += f.Rows
			}
		} else {
			others = partition
		}
		for _, f := range others {
			if !j.shape.IsAsStored(&f) {
				p.Rewrites, p.Rows = append(p.Rewrites, f), p.Rows+f.Rows
			}
		}
	}
	return p, nil
}

// judge reports whether the rows that count of a file are far from the target size.
func (j *Job) judge(ctx context.Context, f *manifest.File) (isSmall, isLarge bool, err error) {
	const ratio, leastSplitRows = 4, 32 << 10 // a file takes whole batches, however small the target
	deleted, err := view.ReadBitmap(ctx, f.Bitmap, j.options.Stage.Pending)
	if err != nil {
		return false, false, err
	}
	size := float64(f.Size) * float64(f.Rows) / float64(uint64(f.Rows)+deleted.GetCardinality())
	target := float64(j.options.Stage.Sizes.FileBytes)
	return size < target/ratio, size > target*ratio && f.Rows > leastSplitRows, nil
}

func (j *Job) byPartition(files []manifest.File) (partitions [][]manifest.File) {
	numbers := map[string]int{}
	for _, f := range files {
		key := j.shape.Partition(&f).Key()
		if _, isKnown := numbers[key]; !isKnown {
			numbers[key], partitions = len(partitions), append(partitions, nil)
		}
		partitions[numbers[key]] = append(partitions[numbers[key]], f)
	}
	return partitions
}

// IsSmall reports whether a file may be folded.
func IsSmall(f lake.AutoCompaction, size int64) bool { return size < f.Bytes/int64(f.Files) }

// ChooseSmall returns those to fold of a partition's files, which are given newest first. It takes the
// newest ones, and only if none has more rows than the rest, so that a row that is copied ends up among twice as many.
func ChooseSmall(f lake.AutoCompaction, files []meta.SmallFile) []meta.SmallFile {
	var small, chosen []meta.SmallFile
	var bytes, rows, most int64
	for _, file := range files {
		if !IsSmall(f, file.Size) {
			continue
		}
		if bytes += file.Size; bytes > f.Bytes {
			break
		}
		small, rows, most = append(small, file), rows+file.Rows, max(most, file.Rows)
		if len(small) >= f.Files && 2*most <= rows {
			chosen = small
		}
	}
	return chosen
}
