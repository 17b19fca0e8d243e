package write

import (
	"context"
	"slices"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/inline"
)

// fileOperations are rare, or are meant to leave tidy files. Their objects are never inline.
var fileOperations = []string{lake.OpCreate, lake.OpClone, lake.OpAlter, lake.OpCompact, lake.OpRestore, lake.OpPurge, lake.OpRepair}

// pendingStore returns the store for the write's objects. It is a buffer if they may be inline.
func (t *Txn) pendingStore() storage.Store {
	l := t.Table.Lake
	if slices.Contains(fileOperations, t.Record.Operation) || !l.MayInline(t.Start.Entry, t.Start.Definition) {
		return l.Store
	}
	t.buffer = inline.NewBuffer(l.Store, l.Inlining.CommitBytes)
	return t.buffer
}

// inlineObjects returns the objects that the commit's transaction must store.
func (t *Txn) inlineObjects() []inline.Object {
	if t.buffer == nil {
		return nil
	}
	return t.buffer.Objects()
}

// writeOut turns inline objects into files before a commit: some if the lake has too many, and all of the table's if it may no longer have any.
func (t *Txn) writeOut(ctx context.Context, h Head, e Effect) error {
	l := t.Table.Lake
	switch {
	case t.Options.DryRun || t.newEntry != nil || e.Erasure != nil || !e.Touches:
	case t.buffer != nil && !lake.AllowsInline(e.Definition): // an alter has overtaken the write, or a merge brings the option
		if err := t.buffer.UseFiles(ctx, h.Entry.StorageID); err != nil {
			return err
		}
		return t.writeOutAll(ctx, h)
	case t.buffer == nil && h.inlineBytes > 0 && !l.MayInline(h.Entry, e.Definition):
		return t.writeOutAll(ctx, h)
	case h.inlineBytes > l.Inlining.LakeBytes:
		return t.writeOutBatches(ctx, h)
	}
	return nil
}

// writeOutAll moves all of the table's inline objects to files. It leaves no copy in the metadata, which may have other readers.
func (t *Txn) writeOutAll(ctx context.Context, h Head) error {
	l, total := t.Table.Lake, 0
	for written := 1; written > 0; total += written {
		var err error
		if written, err = l.WriteOut(ctx, h.Entry, t.Pending, 1); err != nil {
			return err
		}
	}
	if total == 0 {
		return nil
	}
	if err := l.ScrubInline(ctx); err != nil {
		t.Options.Noticef("%v", err)
	}
	return nil
}

// writeOutBatches keeps the size of the lake's inline objects bounded, by writing out more of the table's than the commit adds.
// It takes only whole batches, which share the syncs of their folder and their transaction.
func (t *Txn) writeOutBatches(ctx context.Context, h Head) error {
	l, added, total := t.Table.Lake, len(t.inlineObjects()), 0
	for written := 1; written > 0 && total <= added; total += written {
		var err error
		if written, err = l.WriteOut(ctx, h.Entry, t.Pending, l.Inlining.Batch); err != nil {
			return err
		}
	}
	if total == 0 && added > 0 && h.inlineBytes > 2*l.Inlining.LakeBytes { // many tables each have less than a batch
		return t.buffer.UseFiles(ctx, h.Entry.StorageID)
	}
	return nil
}
