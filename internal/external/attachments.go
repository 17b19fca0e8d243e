package external

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"syscall"

	"lakefs-mount/internal/external/attached"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/meta"
)

// Attachments implements read.Attachments. It keeps the reader of each attached table, so that only new commits are read again.
type Attachments struct {
	byID sync.Map // of *attached.Table
}

// Open returns an attached table with every commit that its source has finished.
func (a *Attachments) Open(ctx context.Context, t *read.Table) (read.Attached, error) {
	table, found := a.byID.Load(t.ID)
	if !found {
		format, err := formatNamed(t.Attachment.Format)
		if err != nil {
			return nil, err
		}
		from, err := sourceAt(t.Attachment.Path, format.name, t.Lake.CacheFiles.Load)
		if err != nil {
			return nil, err
		}
		table, _ = a.byID.LoadOrStore(t.ID, newAttachedTable(t, format, from, tablelog.Options{InstantIndex: &storedInstantIndex{table: t.Table}}))
	}
	return currentState(ctx, t, table.(*attached.Table))
}

// Resolve returns the node at a path in a table. Most lookups are of files that have just been listed, and these do not poll the source.
func (a *Attachments) Resolve(ctx context.Context, t *read.Table, names []string) (n *read.Node, err error) {
	table, isOpen := a.byID.Load(t.ID)
	if p, rest, _, err := read.ParseRowPath(names); isOpen && err == nil && len(rest) == 1 {
		n = fileNode(table.(*attached.Table).FindListed(fmt.Sprint(p), rest[0]))
	}
	if n == nil {
		state, err := a.Open(ctx, t)
		if err != nil {
			return nil, err
		} else if n, err = t.Resolve(state, names); err != nil {
			return nil, err
		}
	}
	return n, nil
}

func newAttachedTable(t *read.Table, format tableFormat, from source, options tablelog.Options) *attached.Table {
	options.ShowsMetaColumns, options.MetadataFile, options.Cache = t.Attachment.MetaColumns, from.metadataFile, t.Tree.Cache()
	return &attached.Table{ID: t.ID, Source: from.folder, Reader: format.newReader(from.folder, options), Cache: options.Cache, NewSorter: t.Tree.NewSorter}
}

// currentState polls a table's source.
func currentState(ctx context.Context, t *read.Table, table *attached.Table) (tableState, error) {
	history, err := table.Current(ctx)
	if errors.As(err, new(*view.ExternalFileError)) && isMissing(ctx, table.Source) {
		err = fmt.Errorf("the source of %s, %s, is missing; bring it back, or drop the table", t.Name, t.Attachment.Path)
	}
	return tableState{history, ctx, t}, err
}

// storedInstantIndex is a table's instant index in the lake's metadata. A process that cannot write there extends the index in memory.
type storedInstantIndex struct {
	table   *lake.Table
	unsaved tablelog.MemoryInstantIndex
}

// Extend implements tablelog.InstantIndex. As more may wait for a server, it is called outside any transaction, and again if another
// process has extended the index meanwhile.
func (s *storedInstantIndex) Extend(ctx context.Context, more func(known []string) []string) (names []string, err error) {
	t := s.table
	var known []string
	for isStored := false; !isStored && err == nil; {
		err = t.Lake.View(ctx, func(tx *meta.Tx) (err error) {
			known, err = tx.Instants(t.ID)
			return err
		})
		if err != nil {
			return nil, err
		}
		if names = slices.Concat(known, more(slices.Clip(known))); len(names) == len(known) {
			return names, nil
		}
		isStored, err = s.store(ctx, len(known), names[len(known):])
	}
	if !errors.Is(err, syscall.EACCES) && !errors.Is(err, syscall.EROFS) && !errors.Is(err, syscall.ENOSPC) {
		return names, err
	}
	return s.unsaved.Extend(ctx, func(own []string) []string {
		all := slices.Concat(own, known[min(len(own), len(known)):])
		return append(all, more(slices.Clip(all))...)[len(own):]
	})
}

// store appends names to the index, unless its length has changed.
func (s *storedInstantIndex) store(ctx context.Context, length int, names []string) (isStored bool, err error) {
	t := s.table
	err = t.Lake.Update(ctx, func(tx *meta.Tx) error {
		if isKept, err := tx.HasEntries(t.ID); !isKept || err != nil {
			return cmp.Or(err, t.Lake.NoTable(t.Name))
		}
		now, err := tx.Instants(t.ID)
		if isStored = len(now) == length; !isStored || err != nil {
			return err
		}
		return tx.PutInstants(t.ID, int64(length), names)
	})
	return isStored, err
}
