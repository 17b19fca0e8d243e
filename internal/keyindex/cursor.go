package keyindex

import (
	"context"
	"errors"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
)

// cursor moves forward through one run, and holds a block of each level.
type cursor struct {
	run    manifest.IndexRun
	object *readAhead
	levels []level // from the root down
	loaded int     // how many levels hold a block on the path to the current position

	key, value []byte // the current entry of next; key is nil after the last
}

type level struct {
	block
	at     int
	memory []byte
}

func openCursor(ctx context.Context, store storage.Store, run manifest.IndexRun) (*cursor, error) {
	object, err := view.OpenBlob(ctx, &run.Blob, store)
	if err != nil {
		return nil, err
	}
	c := &cursor{run: run, object: &readAhead{Object: object}, levels: make([]level, run.Height)}
	if err := c.load(link{run.Size - run.RootBytes, run.RootBytes, run.Checksum}); err != nil {
		return nil, errors.Join(err, c.object.Close())
	}
	return c, nil
}

// load reads a block into the next level.
func (c *cursor) load(to link) error {
	var data []byte
	l := &c.levels[c.loaded]
	if c.loaded == len(c.levels)-1 {
		data = c.object.leaf(to)
	}
	if data == nil || xxh3.Hash(data) != to.checksum {
		l.memory = batch.Resize(l.memory, int(to.size))
		if err := view.ReadVerified(c.object.Object, l.memory, to.offset, to.checksum, "a block of the index"); err != nil {
			return view.BlobError(&c.run.Blob, err)
		}
		data = l.memory
	}
	l.block, l.at = parseBlock(data), 0
	c.loaded++
	return nil
}

// find returns the value of a key, or nil if the run lacks the key. Keys must come in ascending order.
func (c *cursor) find(key []byte) (value []byte, err error) {
	if c.run.Older != nil {
		if key = c.run.Older.NarrowKey(key); key == nil {
			return nil, nil
		}
	}
	for c.loaded > 0 && err == nil {
		l, isEqual := &c.levels[c.loaded-1], false
		if l.at, isEqual = l.seek(key, l.at); l.at == l.pairs {
			c.loaded--
			continue
		}
		switch _, value = l.pair(l.at); {
		case c.loaded < len(c.levels):
			err = c.load(parseLink(value))
		case isEqual:
			return value, nil
		default:
			return nil, nil
		}
	}
	return nil, err
}

// next moves to the following entry. A cursor serves either next or find.
func (c *cursor) next() error {
	for c.loaded > 0 {
		l := &c.levels[c.loaded-1]
		if l.at == l.pairs {
			c.loaded--
			continue
		}
		suffix, value := l.pair(l.at)
		if l.at++; c.loaded == len(c.levels) {
			c.key, c.value = append(append(c.key[:0], l.prefix...), suffix...), value
			if c.run.Older == nil {
				return nil
			}
			wide, err := c.run.Older.WidenKey(c.key)
			c.key = append(c.key[:0], wide...)
			return err
		}
		if err := c.load(parseLink(value)); err != nil {
			return err
		}
	}
	c.key = nil
	return nil
}
