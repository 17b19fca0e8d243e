package versions

import (
	"cmp"
	"context"
	"strings"

	"lakefs-mount/internal/memo"
	"lakefs-mount/internal/view"
	"lakefs-mount/meta"
)

// rangeFolder finds the folder A..B of changes/ or incremental/.
func rangeFolder(stamps view.Stamps, name string) folderFinder {
	return func(tx *meta.Tx, entry meta.Table) (f rowFolder, err error) {
		start, end, isRange := strings.Cut(name, "..")
		if !isRange {
			if stamps != view.ChangeStamps || !isNumbered(name) {
				return f, notFound("%q is not a range; give one like 3..7, 3.. or ..7, whose ends are versions, tags or times", name)
			}
			end = name
		}
		if f, err = folderUpTo(tx, entry, cmp.Or(end, latestFolder)); err != nil {
			return f, err
		}
		switch f.stamps = stamps; {
		case !isRange:
			f.after, f.floor = f.upTo.Version-1, f.upTo.Version-1
		case start != "":
			first, err := findVersion(tx, entry, start)
			if err != nil {
				return f, err
			}
			if f.after = first.Version; isNumbered(start) {
				f.floor = f.after
			}
		}
		if f.after > f.upTo.Version {
			return f, notFound("the range %s starts at v%d, after its end at v%d; swap its ends", name, f.after, f.upTo.Version)
		}
		return f, checkKept(tx, entry, f.needs()[0])
	}
}

// changes returns the files of a folder of changes/. It takes a transaction for each block, which keeps writers' waits short.
func (t *Table) changes(ctx context.Context, shape *view.Shape, f rowFolder) (parts []*view.Part, err error) {
	for blocks := view.Blocks(f.after+1, f.upTo.Version); len(blocks) > 0 && err == nil; blocks = blocks[1:] {
		err = t.view(ctx, func(tx *meta.Tx, entry meta.Table) error {
			more, err := t.lake.changeParts(tx, entry, shape, blocks[0])
			parts = append(parts, more...)
			return err
		})
	}
	return parts, err
}

type blockKey struct {
	shape  *view.Shape
	block  view.Block
	purges int64
}

// blockParts are the files of a block of commits, which only a purge changes.
type blockParts []*view.Part

var _ memo.Heavy = blockParts{}

// Bytes implements memo.Heavy.
func (parts blockParts) Bytes() int {
	const selectionBytes = 1 << 10
	total := selectionBytes
	for _, part := range parts {
		total += selectionBytes * len(part.Selections())
	}
	return total
}

func (l *Lake) changeParts(tx *meta.Tx, entry meta.Table, shape *view.Shape, block view.Block) (blockParts, error) {
	return l.blocks.Get(0, blockKey{shape, block, entry.Purges}, func() (blockParts, error) {
		var changes []view.Selection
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
		return shape.ChangeParts(block, changes), nil
	})
}
