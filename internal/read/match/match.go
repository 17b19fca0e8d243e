// Package match finds which of the rows that leave a table are among those that come, by their values.
//
// Rows are equal if their 128-bit digests are. It sorts those outside memory, and
// holds at once only the places of the rows that have one key, or one value.
package match

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"runtime"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/read/view"
)

const digestBytes, placeBytes = 16, 8

// Job is one matching. A place's part counts through all the relations.
type Job struct {
	// Rows have the same columns, no stamps, and one selection in each part, whose Change says if its rows leave.
	Rows []view.Relation
	// Cancel is told of each row that leaves and the last equal one to come in an earlier part.
	Cancel func(coming, leaving view.RowID)
	// Key, if set, lists columns. Pair is then told of the other rows that have one key.
	Key  []int
	Pair func(coming, leaving view.RowID)
}

// Run closes the sorter.
func (j *Job) Run(ctx context.Context, sorter *spill.Sorter) error {
	defer sorter.Close()
	s := settler{Job: j}
	for _, rows := range j.Rows {
		if err := j.describe(ctx, rows, len(s.leaves), sorter); err != nil {
			return err
		}
		for _, part := range rows.Files {
			s.leaves = append(s.leaves, part.Selections()[0].Leaves())
		}
	}
	err := sorter.Each(s.take)
	s.endKey()
	return cmp.Or(err, ctx.Err())
}

// describe adds a record for each row: the digest of its key if there is one, that of its values, and its place.
func (j *Job) describe(ctx context.Context, rows view.Relation, firstPart int, into *spill.Sorter) error {
	const mostReaders = 4 // each holds a row group's pages
	reading, ctx := errgroup.WithContext(ctx)
	scan, layout := rows.ScanAll(ctx), rows.Projection.Layout
	defer scan.Close()
	for range min(runtime.GOMAXPROCS(0), mostReaders) {
		reading.Go(func() error {
			cursor := scan.NewCursor()
			defer cursor.Close()
			var picker batch.Picker
			var records spill.Buffer
			var places []view.RowID
			var cells, record []byte
			for {
				b, err := cursor.Next()
				if b == nil {
					return cmp.Or(err, into.AddBuffer(&records))
				}
				picker.Index(b)
				places = cursor.AppendRowIDs(places[:0])
				for row, place := range places {
					cells, record = cells[:0], record[:0]
					for _, column := range j.Key {
						cells = picker.AppendCell(cells, layout.Node(column), row)
					}
					if len(j.Key) > 0 {
						record = appendDigest(record, cells)
					}
					cells = picker.AppendRow(cells[:0], layout.Columns, row)
					record = binary.BigEndian.AppendUint64(appendDigest(record, cells), uint64(place+view.NewRowID(firstPart, 0)))
					records.Add(record, nil)
				}
				if into.IsFull(&records) {
					if err := into.AddBuffer(&records); err != nil {
						return err
					}
				}
			}
		})
	}
	return reading.Wait()
}

func appendDigest(dst, cells []byte) []byte {
	digest := xxh3.Hash128(cells).Bytes()
	return append(dst, digest[:]...)
}

// settler goes through the records in order.
type settler struct {
	*Job
	leaves          []bool // by part
	digests         []byte // of the last record
	coming, leaving []view.RowID
	equalFrom       int // where the rows in coming start that have those digests
}

func (s *settler) take(record, _ []byte) error {
	digests := record[:len(record)-placeBytes]
	if !bytes.Equal(digests, s.digests) {
		if !bytes.HasPrefix(s.digests, digests[:digestBytes]) {
			s.endKey()
		}
		s.digests, s.equalFrom = append(s.digests[:0], digests...), len(s.coming)
	}
	switch place, last := view.RowID(binary.BigEndian.Uint64(record[len(digests):])), len(s.coming)-1; {
	case !s.leaves[place.File()]:
		s.coming = append(s.coming, place)
	case last >= s.equalFrom:
		s.Cancel(s.coming[last], place)
		s.coming = s.coming[:last]
	default:
		s.leaving = append(s.leaving, place)
	}
	return nil
}

func (s *settler) endKey() {
	for i := 0; i < min(len(s.coming), len(s.leaving)) && len(s.Key) > 0; i++ {
		s.Pair(s.coming[i], s.leaving[i])
	}
	s.coming, s.leaving = s.coming[:0], s.leaving[:0]
}
