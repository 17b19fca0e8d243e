package compact

import (
	"context"
	"slices"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/meta"
)

// Run leaves each partition with few files of about the target size, which can be served as they are stored. A second
// compaction then has nothing to do, unless the rows are to be sorted. progress may be nil.
func (j *Job) Run(ctx context.Context, files []manifest.File, progress func(done, total int64)) (err error) {
	var merges [][]manifest.File
	var rewrites []manifest.File
	var rows int64
	partitions := j.byPartition(files)
	defer j.prefetch(ctx, slices.Concat(partitions...), view.Bitmaps)()
	for _, partition := range partitions {
		var toMerge, others []manifest.File
		var splits bool
		for _, f := range partition {
			isSmall, isLarge, err := j.classify(ctx, &f)
			switch {
			case err != nil:
				return err
			case isSmall || isLarge || len(j.SortBy) > 0:
				toMerge, splits = append(toMerge, f), splits || isLarge
			default:
				others = append(others, f)
			}
		}
		if len(toMerge) > 1 || splits || len(j.SortBy) > 0 {
			merges = append(merges, toMerge)
			for _, f := range toMerge {
				rows += f.Rows
			}
		} else {
			others = partition
		}
		for _, f := range others {
			if !j.projection.IsAsStored(&f) {
				rewrites, rows = append(rewrites, f), rows+f.Rows
			}
		}
	}

	j.advance = base.CountProgress(progress, rows)
	if err := j.Merge(ctx, merges...); err != nil {
		return err
	}
	defer j.prefetch(ctx, rewrites, view.AllColumns)()
	for i := 0; i < len(rewrites) && err == nil; i++ {
		err = j.rewrite(ctx, rewrites[i])
	}
	return err
}

// prefetch has files fetched ahead of the job, which will reach them in this order, until stop is called.
func (j *Job) prefetch(ctx context.Context, files []manifest.File, reading view.Reading) (stop func()) {
	ahead := storage.NewPrefetcher(ctx, j.options.Stage.Pending, len(files), func(i int) []storage.Want { return reading.File(files[i]) })
	numbers := map[int64]int{}
	for i, f := range files {
		numbers[f.Seq] = i
	}
	j.reach = func(seq int64) { ahead.Reach(numbers[seq]) }
	return ahead.Close
}

// classify reports whether a file, less its deleted rows, is far below or far above the target size.
func (j *Job) classify(ctx context.Context, f *manifest.File) (isSmall, isLarge bool, err error) {
	const ratio, leastSplitRows = 4, 32 << 10 // a file takes whole batches, however small the target
	j.reach(f.Seq)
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
		key := j.projection.Partition(&f).Key()
		if _, isKnown := numbers[key]; !isKnown {
			numbers[key], partitions = len(partitions), append(partitions, nil)
		}
		partitions[numbers[key]] = append(partitions[numbers[key]], f)
	}
	return partitions
}

// IsSmall reports whether a file is small enough for auto-compaction.
func IsSmall(policy lake.AutoCompaction, size int64) bool {
	return size < policy.Bytes/int64(policy.Files)
}

// ChooseSmall returns the files of a partition that auto-compaction should merge, given all of them newest first. It takes
// the newest small files, but only if no file has more rows than the others together. A row that is copied thus ends up
// among at least twice as many, which bounds how often it is copied.
func ChooseSmall(policy lake.AutoCompaction, files []meta.SmallFile) []meta.SmallFile {
	var small, chosen []meta.SmallFile
	var bytes, rows, most int64
	for _, file := range files {
		if !IsSmall(policy, file.Size) {
			continue
		}
		if bytes += file.Size; bytes > policy.Bytes {
			break
		}
		small, rows, most = append(small, file), rows+file.Rows, max(most, file.Rows)
		if len(small) >= policy.Files && 2*most <= rows {
			chosen = small
		}
	}
	return chosen
}
