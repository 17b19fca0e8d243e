package read

import (
	"context"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/meta"
)

// changes returns the files of a folder in changes/. It uses one transaction for each block of commits, so that writers wait only briefly.
func (t *Table) changes(ctx context.Context, projection *view.Projection, f rowFolder) (files []*view.ServedFile, err error) {
	for blocks := view.Blocks(f.after+1, f.upTo.Version); len(blocks) > 0 && err == nil; blocks = blocks[1:] {
		err = t.View(ctx, func(tx *meta.Tx, entry meta.Table) error {
			if err := lake.CheckKept(tx, entry, manifest.Span{First: max(f.after, 0), Last: f.upTo.Version}); err != nil { // a listing may hold no lease
				return err
			}
			more, err := t.Tree.changeFiles(tx, entry, projection, blocks[0])
			files = append(files, more...)
			return err
		})
	}
	return files, err
}

type blockKey struct {
	projection *view.Projection
	block      view.Block
	commit     string // the id of the block's last commit
	purges     int64
}

// blockFiles are the served files of a block of commits. Only a purge changes them.
type blockFiles []*view.ServedFile

func (files blockFiles) Bytes() int {
	const selectionBytes = 1 << 10
	total := selectionBytes
	for _, served := range files {
		total += selectionBytes * len(served.Selections())
	}
	return total
}

func (tr *Tree) changeFiles(tx *meta.Tx, entry meta.Table, projection *view.Projection, block view.Block) (blockFiles, error) {
	return tr.blocks.Get(0, blockKey{projection, block, commitID(tx, entry.ID, block.Last()), entry.Purges}, func() (blockFiles, error) {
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
		return projection.ServeChanges(block, changes), nil
	})
}
