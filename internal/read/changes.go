package read

import (
	"context"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/meta"
)

// changes returns the files of a folder of changes/. It takes a transaction for each block, which keeps writers' waits short.
func (t *Table) changes(ctx context.Context, shape *view.Projection, f rowFolder) (parts []*view.ServedFile, err error) {
	for blocks := view.Blocks(f.after+1, f.upTo.Version); len(blocks) > 0 && err == nil; blocks = blocks[1:] {
		err = t.View(ctx, func(tx *meta.Tx, entry meta.Table) error {
			if err := lake.CheckKept(tx, entry, manifest.Span{First: max(f.after, 0), Last: f.upTo.Version}); err != nil { // a listing may have no lease
				return err
			}
			more, err := t.Tree.changeFiles(tx, entry, shape, blocks[0])
			parts = append(parts, more...)
			return err
		})
	}
	return parts, err
}

type blockKey struct {
	shape  *view.Projection
	block  view.Block
	commit string // its last
	purges int64
}

// blockFiles are the files of a block of commits, which only a purge changes.
type blockFiles []*view.ServedFile

var _ base.Heavy = blockFiles{}

// Bytes implements memo.Heavy.
func (parts blockFiles) Bytes() int {
	const selectionBytes = 1 << 10
	total := selectionBytes
	for _, part := range parts {
		total += selectionBytes * len(part.Selections())
	}
	return total
}

func (l *Tree) changeFiles(tx *meta.Tx, entry meta.Table, shape *view.Projection, block view.Block) (blockFiles, error) {
	return l.blocks.Get(0, blockKey{shape, block, commitID(tx, entry.ID, block.Last()), entry.Purges}, func() (blockFiles, error) {
		var changes []manifest.Selection
		for version := block.First; version <= block.Last(); version++ {
			c, err := tx.Commit(entry.ID, version)
			if err != nil {
				return nil, err
			}
			more, err := tx.Changes(entry, c)
			if err != nil {
				return nil, err
			}
			changes = append(changes, more...)
		}
		return shape.ServeChanges(block, changes), nil
	})
}
