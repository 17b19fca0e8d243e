package write

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"maps"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/input"
	"lakefs-mount/internal/keyindex"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/schema"
)

// remove notes in the head's revision the stored rows that the engine has removed.
func (in *ingestion) remove(ctx context.Context, h Head) error {
	for _, seq := range slices.Sorted(maps.Keys(in.Removed)) {
		entry, found, err := h.Revision.Find(seq)
		switch positions := in.Removed[seq]; {
		case err != nil:
		case !found:
			err = lake.Errorf(lake.ErrNotNewest, "another write has replaced a file of %s from which this one removes rows; load the table again, then retry", h.Entry.Name)
		case positions == nil && !in.findsEqualRows():
			h.Revision.Clear(entry)
		default:
			err = h.Revision.Remove(ctx, entry, positions)
		}
		if err != nil {
			return err
		}
	}
	for _, m := range in.matchers() {
		if err := m.remove(ctx, h); err != nil {
			return err
		}
	}
	return nil
}

// needs returns AllFiles if the key index cannot find the rows of some Matches.
func (in *ingestion) needs() Needs {
	return Needs(slices.ContainsFunc(in.matchers(), func(m *matcher) bool { return !m.isByKey() }))
}

// matcher deletes the stored rows that equal a row of some files in some columns.
type matcher struct {
	*ingestion
	ids     []int32 // of the columns; in the key's order if they are the key
	sources []IngestFile
}

// matchers groups the Matches by their columns.
func (in *ingestion) matchers() (matchers []*matcher) {
	for _, match := range in.Matches {
		var ids []int32
		for _, id := range match.Columns {
			ids = append(ids, in.fieldIDs.Of(id))
		}
		if ids = slices.Compact(slices.Sorted(slices.Values(ids))); slices.Equal(ids, slices.Sorted(slices.Values(in.definition.Key))) {
			ids = in.definition.Key
		}
		at := slices.IndexFunc(matchers, func(m *matcher) bool { return slices.Equal(m.ids, ids) })
		if at < 0 {
			at, matchers = len(matchers), append(matchers, &matcher{ingestion: in, ids: ids})
		}
		matchers[at].sources = append(matchers[at].sources, IngestFile{Name: match.Name})
	}
	return matchers
}

func (m *matcher) isByKey() bool { return slices.Equal(m.ids, m.definition.Key) }

// destination describes the compared columns as a table of their own, in which all may be null.
func (m *matcher) destination() (dest input.Destination, err error) {
	var columns schema.Schema
	for i, id := range m.ids {
		at := slices.IndexFunc(m.definition.Schema.Fields, func(f schema.Field) bool { return f.ID == id && !f.Type.Kind.IsNested() })
		if at < 0 {
			break
		}
		columns.Fields, dest.Keyed = append(columns.Fields, m.definition.Schema.Fields[at]), append(dest.Keyed, i)
		columns.Fields[i].Required = false
	}
	switch isCompared := func(id int32) bool { return slices.Contains(m.ids, id) }; {
	case len(columns.Fields) < max(len(m.ids), 1):
		return dest, errors.New("rows can be deleted only by their values in top-level columns that are not nested; delete them by position")
	case !m.isByKey() && len(slices.DeleteFunc(m.definition.PartitionColumns(), isCompared)) > 0: // the engine means one partition only
		return dest, errors.New("rows can be deleted by their values only in the table's key, or in columns that include its partition columns; compare those too")
	}
	dest.Layout = batch.NewLayout(columns)
	return dest, nil
}

func (m *matcher) remove(ctx context.Context, h Head) error {
	dest, err := m.destination()
	if err != nil {
		return err
	}
	inputs, err := m.open(ctx, m.sources...)
	if err != nil {
		return err
	}
	defer inputs.Close()
	values, encoder := m.txn.NewSorter(), keyed.NewKeyEncoder(dest.Layout.Node, dest.Keyed, nil)
	defer values.Close()
	err = inputs.Batches(ctx, dest, func(_ string, b *batch.Batch) (err error) {
		encoder.Index(b)
		for row := 0; row < b.Rows && err == nil; row++ {
			err = values.Add(encoder.Key(row), nil)
		}
		return err
	})
	if err != nil {
		return err
	} else if m.isByKey() {
		return m.removeByIndex(ctx, h, values)
	}
	return m.removeByScan(ctx, h, values)
}

func (m *matcher) removeByIndex(ctx context.Context, h Head, keys *spill.Sorter) error {
	index, err := keyindex.Open(ctx, m.txn.Pending, RunsIn(h.Definition, h.Runs))
	if err != nil {
		return err
	}
	defer func() { _ = index.Close() }()
	var last []byte
	return keys.Each(func(key, _ []byte) error {
		if bytes.Equal(key, last) {
			return nil
		}
		last = append(last[:0], key...)
		entry, found, err := index.Find(key)
		if err != nil || !found || entry.IsTombstone() {
			return err
		}
		f, err := h.Revision.FileOf(ctx, entry.Seq, entry.Row)
		if f != nil {
			f.Deleted.Add(entry.Row)
		}
		return err
	})
}

// removeByScan sorts the stored rows among the wanted values. A row's id ends its sort key, so it follows a wanted value that it equals.
func (m *matcher) removeByScan(ctx context.Context, h Head, values *spill.Sorter) error {
	const idBytes = 8
	projection, err := m.txn.Projection(h.Definition)
	if err != nil {
		return err
	}
	columns, isStored := h.Definition.ColumnsOf(m.ids), []byte{1}
	var sortKey, wanted []byte
	err = keyed.EachKey(h.rows(projection).NewScan(ctx, columns), columns, nil, func(id view.RowID, value, _ []byte) error {
		sortKey = binary.BigEndian.AppendUint64(append(sortKey[:0], value...), uint64(id))
		return values.Add(sortKey, isStored)
	})
	if err != nil {
		return err
	}
	matched := view.RowSet{}
	err = values.Each(func(sortKey, mark []byte) error {
		if end := len(sortKey) - idBytes; len(mark) == 0 {
			wanted = append(wanted[:0], sortKey...)
		} else if bytes.Equal(sortKey[:end], wanted) {
			matched.Add(view.RowID(binary.BigEndian.Uint64(sortKey[end:])))
		}
		return nil
	})
	for file, positions := range matched {
		if err == nil {
			err = h.Revision.Remove(ctx, h.Files[file], positions)
		}
	}
	return err
}
