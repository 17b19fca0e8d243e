package versions

import (
	"cmp"
	"context"
	"strings"

	"lakefs-mount/internal/memo"
	"lakefs-mount/internal/view"
	"lakefs-mount/meta"
)

// rangeFolder returns the folder A..B of changes/ or incremental/, or the file in it that rest names.
func (t tableTree) rangeFolder(stamps view.Stamps, name string, rest []string) (_ *node, err error) {
	start, end, isRange := strings.Cut(name, "..")
	if !isRange {
		if stamps != view.ChangeStamps || !isNumbered(name) {
			return nil, notFound("%q is not a range; give one like 3..7, 3.. or ..7, whose ends are versions or times", name)
		}
		end = name
	}
	f := rowFolder{stamps: stamps, after: -1, floor: -1, moves: !isNumbered(end)}
	if f.upTo, err = findVersion(t.tx, t.entry, cmp.Or(end, latestFolder)); err != nil {
		return nil, err
	}
	switch {
	case !isRange:
		f.after, f.floor = f.upTo.Version-1, f.upTo.Version-1
	case start != "":
		first, err := findVersion(t.tx, t.entry, start)
		if err != nil {
			return nil, err
		}
		if f.after = first.Version; isNumbered(start) {
			f.floor = f.after
		}
	}
	if f.after > f.upTo.Version {
		return nil, notFound("the range %s starts at v%d, after its end at v%d; swap its ends", name, f.after, f.upTo.Version)
	}
	return t.rowNode(f, rest)
}

// changes returns the rows of a folder of changes/. It takes a transaction for each block, which keeps writers' waits short.
func (t *Table) changes(ctx context.Context, f rowFolder) (*Rows, error) {
	var shape *view.Shape
	var parts []*view.Part
	err := t.view(ctx, func(tx *meta.Tx, _ meta.Table) (err error) {
		shape, err = t.lake.shape(tx, t.id, f.upTo.Definition, f.stamps)
		return err
	})
	for blocks := view.Blocks(f.after+1, f.upTo.Version); len(blocks) > 0 && err == nil; blocks = blocks[1:] {
		err = t.view(ctx, func(tx *meta.Tx, entry meta.Table) error {
			more, err := t.lake.changeParts(tx, entry, shape, blocks[0])
			parts = append(parts, more...)
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	return rowsIn(shape, parts), nil
}

func (t tableTree) changeFile(f rowFolder, block view.Block, number int, name string) (*node, error) {
	if f.stamps != view.ChangeStamps || block.First <= f.floor {
		return nil, nil
	}
	return t.matchName(f, block.Last(), f.upTo.Version, name, func(shape *view.Shape) (*view.Part, error) {
		parts, err := t.table.lake.changeParts(t.tx, t.entry, shape, block)
		if number >= len(parts) {
			return nil, err
		}
		return parts[number], nil
	})
}

type blockKey struct {
	shape *view.Shape
	block view.Block
}

// blockParts are the files of a block of commits, which never change.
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
	return l.blocks.Get(0, blockKey{shape, block}, func() (blockParts, error) {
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
