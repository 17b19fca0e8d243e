package write

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"

	"al.essio.dev/pkg/shellescape"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write/compact"
	"lakefs-mount/meta"
)

// autoCompact merges small files in the partitions to which an effect adds one. By default it merges a partition's newest
// files under 4 MiB once there are eight, up to 32 MiB at a time. The metadata lists each partition's small files, so the
// cost does not grow with the table. It returns new runs for the top of the index.
func autoCompact(ctx context.Context, txn *Txn, h Head, projection *view.Projection, e *Effect) ([]manifest.IndexRun, error) {
	d := e.Definition
	if d.Options[lake.AutoCompactOption] == strconv.FormatBool(false) || txn.newEntry != nil {
		return nil, nil
	}
	policy := txn.Table.Lake.AutoCompaction
	policy.Bytes = min(policy.Bytes, txn.Table.Lake.SizesFor(d).FileBytes)
	f := smallFiles{AutoCompaction: policy, Head: h, added: map[int64]manifest.File{}, ended: map[int64]bool{}}
	if err := f.choose(ctx, txn.Table, e); err != nil || len(f.merges) == 0 {
		return nil, err
	}
	for {
		outcome, err := f.merge(ctx, compact.New(projection, txn.FileOptions(d, projection.Layout)), e.LastSeq)
		if err == nil {
			e.Added = slices.DeleteFunc(e.Added, func(f manifest.File) bool { return outcome.Replaced[f.Seq] })
			e.addCompaction(f.stored, outcome)
			return outcome.Runs, nil
		}
		// Damage must not keep the table from taking new rows, nor its other files from being compacted.
		damage, isDamage := errors.AsType[*view.UnreadableError](err)
		if !isDamage || !f.leaveOut(damage.Object) {
			return nil, err
		}
		txn.Options.Noticef("a small file was not compacted, as %v; run: lakefs-mount check %s", err, shellescape.Quote(txn.Table.Lake.Dir))
	}
}

// smallFiles finds the files that a commit auto-compacts.
type smallFiles struct {
	lake.AutoCompaction
	Head
	added map[int64]manifest.File // by Seq, the files that the commit adds
	ended map[int64]bool          // by Seq, the files that the commit ends

	merges [][]manifest.File
	stored []manifest.Entry // the chosen files that the commit would otherwise leave alone
}

// fileOverhead is what a file costs to compact, beyond its size, in bytes that take as long.
const fileOverhead = 16 << 10

func (f *smallFiles) choose(ctx context.Context, table *lake.Table, e *Effect) error {
	for _, r := range e.Ended {
		f.ended[r.File.Seq] = true
	}
	var order []manifest.Partition
	fresh, budget := map[string][]meta.SmallFile{}, f.Bytes
	for _, file := range slices.Backward(e.Added) {
		if f.added[file.Seq] = file; file.Seq <= f.Entry.LastSeq || !compact.IsSmall(f.AutoCompaction, file.Size) {
			continue
		}
		key := file.Partition.Key()
		if fresh[key] == nil {
			order = append(order, file.Partition)
		}
		// The budget grows with the commit's size, and is enough to keep up with any series of such commits.
		fresh[key], budget = append(fresh[key], meta.SmallFileOf(&file)), budget+int64(f.AutoCompaction.Files)*(file.Size+fileOverhead)
	}
	if len(order) == 0 {
		return nil
	}
	return table.Lake.View(ctx, func(tx *meta.Tx) (err error) {
		busy := sync.OnceValues(func() (manifest.SpanSet, error) {
			return table.Lake.Leases.Taken(ctx, tx.KV(), table.ID+lake.CompactingLease)
		})
		for i := 0; i < len(order) && budget > 0 && err == nil; i++ {
			var cost int64
			cost, err = f.chooseIn(tx, order[i], fresh[order[i].Key()], busy)
			budget -= cost
		}
		return err
	})
}

// chooseIn chooses among a partition's new and older small files. It skips the files that a running compaction has leased.
func (f *smallFiles) chooseIn(tx *meta.Tx, partition manifest.Partition, files []meta.SmallFile, leased func() (manifest.SpanSet, error)) (cost int64, err error) {
	const most = 64
	older, err := tx.SmallFiles(f.Entry.ID, partition, most)
	if err != nil || len(files)+len(older) < f.AutoCompaction.Files {
		return 0, err
	}
	busy, err := leased()
	for _, small := range older {
		switch rest, isRevised := f.added[small.Seq]; {
		case busy.Overlaps(manifest.SpanOf(small.Seq)):
		case isRevised:
			files = append(files, meta.SmallFileOf(&rest))
		case !f.ended[small.Seq]:
			files = append(files, small)
		}
	}
	var merge []manifest.File
	for _, small := range slices.Backward(compact.ChooseSmall(f.AutoCompaction, files)) {
		file, found := f.added[small.Seq]
		if !found && err == nil {
			var r manifest.Entry
			r, found, err = tx.ManifestEntryIn(f.Entry, small.Seq, f.Entry.Head)
			file, f.stored = r.File, append(f.stored, r)
		}
		if found && file.Partition.Key() == partition.Key() {
			merge, cost = append(merge, file), cost+file.Size+fileOverhead
		}
	}
	if len(merge) > 1 {
		f.merges = append(f.merges, merge)
	}
	return cost, err
}

// leaveOut removes the chosen files that need an object, and reports whether there were any.
func (f *smallFiles) leaveOut(object string) (found bool) {
	for i := range f.merges {
		f.merges[i] = slices.DeleteFunc(f.merges[i], func(file manifest.File) (needs bool) {
			manifest.Whole(file, "").Objects(func(name string) { needs = needs || name == object })
			found = found || needs
			return needs
		})
	}
	f.merges = slices.DeleteFunc(f.merges, func(files []manifest.File) bool { return len(files) < 2 })
	return found
}

func (f *smallFiles) merge(ctx context.Context, job *compact.Job, lastSeq int64) (compact.Outcome, error) {
	defer job.Close()
	if err := job.Merge(ctx, f.merges...); err != nil {
		return compact.Outcome{}, err
	}
	return job.Finish(ctx, slices.Concat(f.merges...), f.Revision.Version, lastSeq)
}
