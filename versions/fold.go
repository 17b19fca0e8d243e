package versions

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"lakefs-mount/internal/keyindex"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write/compact"
	"lakefs-mount/meta"
)

// fold merges small files in the partitions to which an effect adds one, if they have become too many. It returns runs for the top of the index.
func (w *write) fold(ctx context.Context, s turnState, d meta.Definition, shape *view.Shape, e *effect) ([]keyindex.Run, error) {
	if d.Options[autoCompactOption] == strconv.FormatBool(false) || w.operation == operationCreate {
		return nil, nil
	}
	policy := w.table.lake.folding
	policy.Bytes = min(policy.Bytes, w.table.lake.sizesFor(d).FileBytes)
	f := folder{Folding: policy, turnState: s, added: map[int64]view.File{}, ended: map[int64]bool{}}
	if err := f.choose(ctx, w.table, e); err != nil || len(f.merges) == 0 {
		return nil, err
	}
	for {
		outcome, err := f.merge(ctx, compact.New(shape, w.keyedOptions(w.stageOptions(shape.Layout))), e.lastSeq)
		if err == nil {
			e.Added = slices.DeleteFunc(e.Added, func(f view.File) bool { return outcome.Replaced[f.Seq] })
			e.compact(f.stored, outcome)
			return outcome.Runs, nil
		}
		// Damage must not keep the table from taking new rows, nor its other files from being folded.
		damage, isDamage := errors.AsType[*view.UnreadableError](err)
		if !isDamage || !f.leaveOut(damage.Object) {
			return nil, err
		}
		w.options.notice("a small file was not folded, as %v; run: lakefs-mount check %s", err, w.table.lake.dir)
	}
}

// compact adds what a compaction does to some records that the effect has not ended.
func (e *effect) compact(records []meta.Record, o compact.Outcome) {
	for _, r := range records {
		if o.Replaced[r.File.Seq] {
			e.Ended = append(e.Ended, r)
		}
	}
	e.Added, e.lastSeq, e.filesIn, e.filesOut = append(e.Added, o.Added...), o.LastSeq, len(o.Replaced), len(o.Added)
}

// folder finds the files that a commit folds.
type folder struct {
	compact.Folding
	turnState
	added map[int64]view.File // by the commit, as in the next
	ended map[int64]bool

	merges [][]view.File
	stored []meta.Record // of those files that the commit would leave alone
}

// fileOverhead is what a file costs to fold, beyond its size, in bytes that take as long.
const fileOverhead = 16 << 10

func (f *folder) choose(ctx context.Context, table *Table, e *effect) error {
	for _, r := range e.Ended {
		f.ended[r.File.Seq] = true
	}
	var order []view.Partition
	fresh, budget := map[string][]meta.Small{}, f.Bytes
	for _, file := range slices.Backward(e.Added) {
		if f.added[file.Seq] = file; file.Seq <= f.entry.LastSeq || !f.IsSmall(file.Size) {
			continue
		}
		key := file.Partition.Key()
		if fresh[key] == nil {
			order = append(order, file.Partition)
		}
		// The work of a commit follows its size, and still keeps up with any run of such commits.
		fresh[key], budget = append(fresh[key], meta.SmallOf(&file)), budget+int64(f.Files)*(file.Size+fileOverhead)
	}
	if len(order) == 0 {
		return nil
	}
	return table.view(ctx, func(tx *meta.Tx, _ meta.Table) error {
		busy, err := table.lake.board.Taken(ctx, tx.Entries(), table.id+compactingLease)
		for i := 0; i < len(order) && budget > 0 && err == nil; i++ {
			var cost int64
			cost, err = f.chooseIn(tx, order[i], fresh[order[i].Key()], busy)
			budget -= cost
		}
		return err
	})
}

// chooseIn passes over the files that a compaction is busy with.
func (f *folder) chooseIn(tx *meta.Tx, partition view.Partition, files []meta.Small, busy manifest.SpanSet) (cost int64, err error) {
	const most = 64
	older, err := tx.SmallFiles(f.entry.ID, partition, most)
	for _, small := range older {
		switch rest, isRevised := f.added[small.Seq]; {
		case busy.Overlaps(manifest.SpanOf(small.Seq)):
		case isRevised:
			files = append(files, meta.SmallOf(&rest))
		case !f.ended[small.Seq]:
			files = append(files, small)
		}
	}
	var merge []view.File
	for _, small := range slices.Backward(f.Choose(files)) {
		file, found := f.added[small.Seq]
		if !found && err == nil {
			var r meta.Record
			r, found, err = tx.RecordIn(f.entry, small.Seq, f.entry.Head)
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

// leaveOut reports whether any chosen file needs an object.
func (f *folder) leaveOut(object string) (found bool) {
	for i := range f.merges {
		f.merges[i] = slices.DeleteFunc(f.merges[i], func(file view.File) (needs bool) {
			view.Whole(file, "").Objects(func(name string) { needs = needs || name == object })
			found = found || needs
			return needs
		})
	}
	f.merges = slices.DeleteFunc(f.merges, func(files []view.File) bool { return len(files) < 2 })
	return found
}

func (f *folder) merge(ctx context.Context, job *compact.Job, lastSeq int64) (compact.Outcome, error) {
	defer job.Close()
	for _, files := range f.merges {
		if err := job.Merge(ctx, files); err != nil {
			return compact.Outcome{}, err
		}
	}
	return job.Settle(ctx, slices.Concat(f.merges...), f.revision.Version, lastSeq)
}
