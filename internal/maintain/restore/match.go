package restore

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"iter"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
)

const placeBytes, digestBytes = 8, 16

// match pairs the two sides' own rows: by key, or without one, by their values. For each
// pair that is equal, inherited gets the old row's place and the newest row's origin.
func (j *Job) match(ctx context.Context, old, newest side, inherited *spill.Sorter) error {
	oldRows, newestRows := j.NewSorter(), j.NewSorter()
	defer oldRows.Close()
	defer newestRows.Close()
	var telling sync.Mutex
	done, total := int64(0), old.ownRows()+newest.ownRows()
	advance := func(rows int) {
		telling.Lock()
		defer telling.Unlock()
		if done += int64(rows); j.Progress != nil {
			j.Progress(done, total)
		}
	}
	both, reading := errgroup.WithContext(ctx)
	both.Go(func() error { return j.describe(reading, old, oldRows, advance) })
	both.Go(func() error {
		err := j.describe(reading, newest, newestRows, advance)
		if view.IsPermanentDamage(err) {
			j.noticeDamage(err)
			return nil
		}
		return err
	})
	if err := both.Wait(); err != nil {
		return err
	}

	a, b := pull(oldRows), pull(newestRows)
	defer a.stop()
	defer b.stop()
	for more := a.next() && b.next(); more; {
		switch order := bytes.Compare(a.identity(), b.identity()); {
		case order < 0:
			more = a.next()
		case order > 0:
			more = b.next()
		default:
			if err := pair(old, newest, a, b, inherited); err != nil {
				return err
			}
			more = a.next() && b.next()
		}
	}
	return cmp.Or(a.err, b.err, ctx.Err())
}

func pair(old, newest side, a, b *records, inherited *spill.Sorter) error {
	was, is := old.files[a.place().File()], newest.files[b.place().File()]
	if !bytes.Equal(a.value[:digestBytes], b.value[:digestBytes]) {
		was.updated.Add(a.place().Position())
		is.updated.Add(b.place().Position())
		return nil
	}
	was.matched.Add(a.place().Position())
	is.matched.Add(b.place().Position())
	return inherited.Add(a.key[len(a.key)-placeBytes:], b.value[digestBytes:])
}

// describe adds a record for each of a side's own rows: from its identity and place to its digest and origin.
func (j *Job) describe(ctx context.Context, s side, into *spill.Sorter, advance func(rows int)) error {
	var picker batch.Picker
	var cells, key, value []byte
	for number, f := range s.files {
		if f.own.IsEmpty() {
			continue
		}
		table, err := view.ReadLineage(ctx, &f.File, j.Pending)
		if err != nil {
			return err
		}
		origins := table.Reader()
		scan := s.shape.RelationOfFiles([]manifest.File{f.File}).ScanAll(ctx).Only(map[int]*roaring.Bitmap{0: f.own})
		err = scan.EachWithIDs(func(b *batch.Batch, places []view.RowID) (err error) {
			picker.Index(b)
			for row := 0; row < b.Rows && err == nil; row++ {
				position := places[row].Position()
				cells = picker.AppendRow(cells[:0], s.shape.Layout.Columns, row)
				digest := xxh3.Hash128(cells).Bytes()
				key = j.appendIdentity(key[:0], &picker, s.shape.Layout, row, digest[:])
				key = binary.BigEndian.AppendUint64(key, uint64(view.NewRowID(number, position)))
				value = appendOrigin(append(value[:0], digest[:]...), origins.At(position))
				err = into.Add(key, value)
			}
			advance(b.Rows)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// appendIdentity appends what a row is paired by.
func (j *Job) appendIdentity(dst []byte, picker *batch.Picker, layout *batch.Layout, row int, digest []byte) []byte {
	if len(j.Key) == 0 {
		return append(dst, digest...)
	}
	for _, column := range j.Key {
		dst = picker.AppendCell(dst, layout.Node(column), row)
	}
	return dst
}

func appendOrigin(dst []byte, o view.RowCommit) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(dst, uint64(o.Version)), uint64(o.Time))
}

func parseOrigin(src []byte) (o view.RowCommit) {
	o.Version, src = batch.CutNumber(src)
	o.Time, _ = batch.CutNumber(src)
	return o
}

// records reads a sorter one record at a time. It ends with stop.
type records struct {
	key, value []byte
	err        error
	pull       func() ([]byte, []byte, bool)
	stop       func()
}

func pull(sorter *spill.Sorter) *records {
	r, stopped := new(records), errors.New("stopped")
	r.pull, r.stop = iter.Pull2(func(yield func(key, value []byte) bool) {
		r.err = sorter.Each(func(key, value []byte) error {
			if !yield(key, value) {
				return stopped
			}
			return nil
		})
	})
	return r
}

func (r *records) next() (more bool) {
	r.key, r.value, more = r.pull()
	return more
}

func (r *records) identity() []byte { return r.key[:len(r.key)-placeBytes] }

func (r *records) place() view.RowID {
	return view.RowID(binary.BigEndian.Uint64(r.key[len(r.key)-placeBytes:]))
}
