package write

import (
	"context"
	"slices"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/inline"
)

// fileOperations are rare, or are meant to leave tidy files. Their objects are never inline.
var fileOperations = []string{lake.OpCreate, lake.OpAlter, lake.OpCompact, lake.OpRestore, lake.OpPurge, lake.OpRepair}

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

// writeOut turns inline objects of the table into files before a commit: a batch if the lake has
// too many, and all of them if the table may no longer have any.
func (t *Txn) writeOut(ctx context.Context, h Head, e Effect) (err error) {
	l := t.Table.Lake
	switch {
	case h.inlineBytes == 0 || t.Options.DryRun || t.newEntry != nil || e.Erasure != nil || !e.Touches:
	case t.buffer == nil && !l.MayInline(h.Entry, e.Definition):
		for written := 1; written > 0 && err == nil; {
			written, err = l.WriteOut(ctx, h.Entry, t.Pending, 1)
		}
	case h.inlineBytes > l.Inlining.LakeBytes:
		// A whole batch shares the syncs of its folder and its transaction. Writing out more than the commit adds keeps the bound.
		for more, written := len(t.inlineObjects()), 1; more >= 0 && written > 0 && err == nil; more -= written {
			written, err = l.WriteOut(ctx, h.Entry, t.Pending, l.Inlining.Batch)
		}
	}
	return err
}
