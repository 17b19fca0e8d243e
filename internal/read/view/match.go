package view

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"runtime"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/manifest"
)

const digestBytes, idBytes = 16, 8

// Matcher finds which of the rows that leave a table are among the rows that come, by their values.
//
// Rows are equal if their 128-bit digests are. The digests are sorted on disk, so memory
// follows only the number of rows that share a key, or about a bit for each duplicate of a row.
type Matcher struct {
	// Scans read the same columns, with no commit columns. Each of their files has one selection, whose Change
	// says whether its rows come or leave. The files of a RowID are numbered through all the scans.
	Scans []*Scan
	// Cancel is called with each leaving row and the last equal row that came in an earlier file.
	Cancel func(coming, leaving RowID)
	// Key, if set, lists the key columns. Pair is then called with the remaining rows that share a key.
	Key  []int
	Pair func(coming, leaving RowID)
	// Lineage, if set, gets a record for each call of Cancel: the coming row's id,
	// big-endian, and the leaving row's lineage, which ParseRowCommit reads.
	Lineage *spill.Sorter
	// Skips, if set, reports whether a scan goes on without the rows that an error concerns. Several goroutines call it.
	Skips func(scan int, err error) bool
}

// Run matches the rows, and closes the scans and the sorter.
func (m *Matcher) Run(sorter *spill.Sorter) error {
	const mostReaders = 4 // each holds the pages of a row group
	defer sorter.Close()
	p, firstFiles := pairer{Matcher: m}, make([]int, len(m.Scans))
	for i, scan := range m.Scans {
		firstFiles[i] = len(p.leaves)
		for _, file := range scan.files {
			p.leaves = append(p.leaves, file.rows[0].IsRemoval())
		}
	}
	var readers errgroup.Group
	for reader := range min(runtime.GOMAXPROCS(0), mostReaders) {
		readers.Go(func() (err error) {
			for i := 0; i < len(m.Scans) && err == nil; i++ {
				scan := (reader + i) % len(m.Scans) // a scan opens one file at a time, so the readers spread out
				err = m.digest(scan, firstFiles[scan], sorter)
			}
			for _, scan := range m.Scans { // after an error, this stops the other readers
				scan.Close()
			}
			return err
		})
	}
	if err := readers.Wait(); err != nil {
		return err
	}
	defer p.endKey()
	return sorter.Each(p.take)
}

// digest adds a record for each row that it takes from a scan. The record's sort key is
// the digest of the row's key, if there is a key, the digest of its values, and its id.
func (m *Matcher) digest(number, firstFile int, into *spill.Sorter) error {
	scan := m.Scans[number]
	cursor := scan.NewCursor()
	defer cursor.Close()
	var (
		picker            batch.Picker
		records           spill.Buffer
		ids               []RowID
		cells, key, value []byte
		lineage           LineageReader
		lineageOf         *manifest.Selection
	)
	for {
		b, err := cursor.Next()
		if err != nil && m.Skips != nil && m.Skips(number, err) {
			continue
		} else if b == nil {
			return cmp.Or(err, into.AddBuffer(&records))
		}
		rows := cursor.file.selection
		if m.Lineage != nil && rows.IsRemoval() && rows != lineageOf {
			ofFile, err := ReadLineage(scan.ctx, &rows.File, scan.projection.table.Store)
			if err != nil {
				return err
			}
			lineage, lineageOf = ofFile.Reader(), rows
		}
		picker.Index(b)
		ids = cursor.AppendRowIDs(ids[:0])
		for row, id := range ids {
			cells, key, value = cells[:0], key[:0], value[:0]
			for _, column := range m.Key {
				cells = picker.AppendCell(cells, scan.Layout.Node(column), row)
			}
			if len(m.Key) > 0 {
				key = appendDigest(key, cells)
			}
			cells = picker.AppendRow(cells[:0], scan.Layout.Columns, row)
			key = binary.BigEndian.AppendUint64(appendDigest(key, cells), uint64(id+NewRowID(firstFile, 0)))
			if rows == lineageOf {
				value = lineage.At(id.Position()).appendTo(value)
			}
			records.Add(key, value)
		}
		if into.IsFull(&records) {
			if err := into.AddBuffer(&records); err != nil {
				return err
			}
		}
	}
}

func appendDigest(dst, cells []byte) []byte {
	digest := xxh3.Hash128(cells).Bytes()
	return append(dst, digest[:]...)
}

// pairer goes through a Matcher's records in sorted order.
type pairer struct {
	*Matcher
	leaves  []bool // by file
	digests []byte // of the last record
	// These are the rows of the current key that are not cancelled. Without a key, leaving stays empty.
	coming, leaving []RowID
	equalFrom       int              // the rows in coming from here on have the last record's digests
	overflow        roaring64.Bitmap // without a key, the earlier rows of coming once there are many
	id              []byte
}

func (p *pairer) take(key, lineage []byte) error {
	const mostInSlice = 1 << 16
	digests := key[:len(key)-idBytes]
	if !bytes.Equal(digests, p.digests) {
		if !bytes.HasPrefix(p.digests, digests[:digestBytes]) {
			p.endKey()
		}
		p.digests, p.equalFrom = append(p.digests[:0], digests...), len(p.coming)
	}
	id := RowID(binary.BigEndian.Uint64(key[len(digests):]))
	if !p.leaves[id.File()] {
		if p.coming = append(p.coming, id); len(p.coming) == mostInSlice && len(p.Key) == 0 {
			for _, earlier := range p.coming {
				p.overflow.Add(uint64(earlier))
			}
			p.coming = p.coming[:0]
		}
		return nil
	}
	var equal RowID
	switch last := len(p.coming) - 1; {
	case last >= p.equalFrom:
		equal, p.coming = p.coming[last], p.coming[:last]
	case !p.overflow.IsEmpty():
		equal = RowID(p.overflow.Maximum())
		p.overflow.Remove(uint64(equal))
	default:
		if len(p.Key) > 0 {
			p.leaving = append(p.leaving, id)
		}
		return nil
	}
	if p.Cancel(equal, id); p.Lineage == nil {
		return nil
	}
	p.id = binary.BigEndian.AppendUint64(p.id[:0], uint64(equal))
	return p.Lineage.Add(p.id, lineage)
}

func (p *pairer) endKey() {
	for i := range min(len(p.coming), len(p.leaving)) {
		p.Pair(p.coming[i], p.leaving[i])
	}
	p.coming, p.leaving = p.coming[:0], p.leaving[:0]
	p.overflow.Clear()
}
