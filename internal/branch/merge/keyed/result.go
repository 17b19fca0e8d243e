package keyed

import (
	"cmp"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/keyindex"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write/edit"
	keyedwrite "lakefs-mount/internal/write/keyed"
)

// result is the rows and tombstones that the target gains. The rows that it loses are noted in the revision at once.
type result struct {
	taken, updates view.RowSet   // the source's rows that the target takes, and those of them that replace a row
	entries        *spill.Sorter // from a key to the source's state, for the taken rows and tombstones
	record         []byte
	written        *rowWriter // nil until it has a row
	hasConflicts   bool
}

func newResult(options *keyedwrite.Options) result {
	return result{taken: view.RowSet{}, updates: view.RowSet{}, entries: options.NewSorter()}
}

func (r *result) close() {
	if r.entries.Close(); r.written != nil {
		r.written.close()
	}
}

// apply carries out a verdict on a whole row.
func (m *merger) apply(v verdict, key []byte, k *states) error {
	if v == staleSource {
		m.outcome.Stale++
	}
	if v != takeSource || m.result.hasConflicts {
		return nil
	}
	r, theirs := &m.result, &k[source]
	if k[target].hasRow {
		if err := m.remove(k[target].row, theirs.hasRow); err != nil {
			return err
		}
	}
	if theirs.hasRow {
		if r.taken.Add(theirs.row); k[target].hasRow {
			r.updates.Add(theirs.row)
		}
	} else if !theirs.hasTombstone {
		return nil
	}
	r.record = theirs.appendTo(r.record[:0])
	return r.entries.Add(key, r.record)
}

// put gives the target a row that the source does not have, or takes its row away if that one is empty.
func (m *merger) put(k *states, row []byte) (err error) {
	if m.result.hasConflicts {
		return nil
	}
	if k[target].hasRow {
		err = m.remove(k[target].row, len(row) > 0)
	}
	if err != nil || len(row) == 0 {
		return err
	}
	return m.writer().addRow(row, k[target].hasRow)
}

// storedFile returns the revision's record of the file that has one of the target's rows.
func (m *merger) storedFile(row view.RowID) (*edit.StoredFile, error) {
	return m.Revision.FileOf(m.ctx, m.sides[target].files[row.File()].Seq, row.Position())
}

func (m *merger) remove(row view.RowID, isReplaced bool) error {
	switch f, err := m.storedFile(row); {
	case err != nil:
		return err
	case isReplaced:
		f.Replace(row.Position())
	default:
		f.Deleted.Add(row.Position())
	}
	return nil
}

// deleteInPlace deletes some rows of the base that the target still has at the same positions.
func (m *merger) deleteInPlace(rows view.RowSet) error {
	for file, positions := range rows {
		f, err := m.storedFile(view.NewRowID(m.target.Old.Twins[file], positions.Minimum()))
		if err != nil {
			return err
		}
		f.Deleted.Or(positions)
	}
	return nil
}

// writeResult adds the files of the target's new rows to the revision, and returns their index runs.
func (m *merger) writeResult() (runs []manifest.IndexRun, err error) {
	adopted, err := m.adoptFiles()
	if err == nil {
		err = m.copyRows()
	}
	if err == nil && m.result.written != nil {
		runs, err = m.result.written.finish(m.ctx, m.Revision)
	}
	if err != nil {
		return nil, err
	}
	more, err := keyindex.Write(m.ctx, m.Txn.Pending, func(w *keyindex.Writer) error {
		return m.result.entries.Each(func(key, record []byte) error {
			switch s, _ := cutState(record); {
			case s.hasTombstone:
				return w.Add(key, &keyindex.Entry{Version: m.Revision.Version, Order: s.order})
			case adopted[s.row.File()] > 0:
				return w.Add(key, &keyindex.Entry{Seq: adopted[s.row.File()], Row: s.row.Position(), Digest: s.digest, Order: s.order})
			}
			return nil
		})
	})
	return append(runs, more...), err
}

// adoptFiles lets the target share some of the source's files, whose rows it takes out of result.taken. It returns the new
// Seq of each of the source's files, or 0.
func (m *merger) adoptFiles() ([]int64, error) {
	r, theirs, adopts := &m.result, m.sides[source], m.Adopter()
	seqs := make([]int64, len(theirs.files))
	for _, number := range slices.Sorted(maps.Keys(r.taken)) {
		f, taken := &theirs.files[number], r.taken[number]
		if !theirs.hasDigests(number) || !adopts(f, int64(taken.GetCardinality())) {
			continue
		}
		adopted, err := m.Revision.Adopt(m.ctx, *f)
		if err != nil {
			return nil, err
		}
		deleted := theirs.deleted[number]
		adopted.Unused.Or(roaring.Flip(roaring.Or(deleted, taken), 0, uint64(f.Rows)+deleted.GetCardinality()))
		adopted.Updates.Or(cmp.Or(r.updates[number], roaring.New()))
		seqs[number] = adopted.Seq
		delete(r.taken, number)
	}
	return seqs, nil
}

// copyRows writes the taken rows to new files.
func (m *merger) copyRows() error {
	r := &m.result
	if len(r.taken) == 0 {
		return nil
	}
	picked := m.Source.Projection.RelationOfFiles(m.sides[source].files).Pick(m.ctx, r.taken)
	defer picked.Close()
	for _, file := range slices.Sorted(maps.Keys(r.taken)) {
		for positions := r.taken[file].Iterator(); positions.HasNext(); {
			b, err := picked.Next()
			if err == nil {
				err = m.writer().add(b, func(int) bool { return r.updates.Has(view.NewRowID(file, positions.Next())) })
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
