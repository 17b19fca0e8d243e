package spec

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"lakefs-mount/internal/external/avroio"
)

// ReadManifestList reads a manifest list.
func ReadManifestList(data []byte) (list []ManifestFile, err error) {
	err = readRecords(data, func(d *decoder, record *node) error {
		m := ManifestFile{AddedFiles: -1, ExistingFiles: -1, DeletedFiles: -1, AddedRows: -1, ExistingRows: -1, DeletedRows: -1}
		d.fields(record, func(id int64, n *node) { d.manifestField(&m, id, n) })
		if m.Path == "" || m.Length < 0 || m.Content != Data && m.Content != Deletes {
			return errors.New("it is no manifest list, as an entry has no valid path, length or content")
		}
		list = append(list, m)
		return nil
	})
	return list, err
}

func (d *decoder) manifestField(m *ManifestFile, id int64, n *node) {
	switch id {
	case 500:
		m.Path = d.string(n)
	case 501:
		m.Length = d.long(n)
	case 502:
		m.SpecID = d.int(n)
	case 517:
		m.Content = Content(d.int(n))
	case 515:
		m.SequenceNumber = d.long(n)
	case 516:
		m.MinSequenceNumber = d.long(n)
	case 503:
		m.AddedSnapshotID = d.long(n)
	case 504:
		m.AddedFiles = d.int(n)
	case 505:
		m.ExistingFiles = d.int(n)
	case 506:
		m.DeletedFiles = d.int(n)
	case 512:
		m.AddedRows = d.long(n)
	case 513:
		m.ExistingRows = d.long(n)
	case 514:
		m.DeletedRows = d.long(n)
	case 507:
		d.items(n, func(item *node) {
			if m.Partitions = append(m.Partitions, d.fieldSummary(item)); len(m.Partitions) > maxPartitionFields {
				d.Fail(avroio.ErrCorrupt)
			}
		})
	case 519:
		m.IsEncrypted = len(d.bytes(n)) > 0
	default:
		d.skip(n)
	}
}

const maxPartitionFields = 256

func (d *decoder) fieldSummary(record *node) FieldSummary {
	s := FieldSummary{ContainsNaN: true}
	d.fields(record, func(id int64, n *node) {
		switch id {
		case 509:
			s.ContainsNull = d.bool(n)
		case 518:
			s.ContainsNaN = d.bool(n)
		case 510:
			s.Lower = d.bytes(n)
		case 511:
			s.Upper = d.bytes(n)
		default:
			d.skip(n)
		}
	})
	return s
}

// ReadManifest returns all entries of a manifest, as ScanManifest finds them.
func ReadManifest(data []byte, listed *ManifestFile) (entries []Entry, err error) {
	err = ScanManifest(data, listed, func(e *Entry) error {
		entries = append(entries, *e)
		return nil
	})
	return entries, err
}

// ScanManifest calls visit with each entry of a manifest, Deleted ones included. visit may keep the entry. listed is the manifest's entry
// in its list, from which entries inherit their snapshot id and sequence numbers.
//
// An Avro file that is cut at the end of a block is still valid, so the entries must match the list's count of them. The call can thus fail
// after it has visited entries.
func ScanManifest(data []byte, listed *ManifestFile, visit func(*Entry) error) error {
	var counts [3]int32
	err := readRecords(data, func(d *decoder, record *node) error {
		e := &Entry{Status: -1, SnapshotID: listed.AddedSnapshotID, SequenceNumber: Inherited, FileSequenceNumber: Inherited}
		e.File.RecordCount, e.File.Size = -1, -1
		d.fields(record, func(id int64, n *node) { d.entryField(e, id, n) })
		if err := cmp.Or(d.Err, e.complete(listed)); err != nil {
			return err
		}
		counts[e.Status]++
		return visit(e)
	})
	if live := listed.AddedFiles + listed.ExistingFiles; err == nil && counts[Added]+counts[Existing] < live {
		return fmt.Errorf("it has %d files, and its manifest list says %d", counts[Added]+counts[Existing], live)
	}
	return err
}

// complete checks an entry that has been read, and gives it what it inherits.
func (e *Entry) complete(listed *ManifestFile) error {
	f := &e.File
	switch {
	case e.Status < Existing || e.Status > Deleted || f.Path == "" || f.RecordCount < 0 || f.Size < 0:
		return errors.New("it is no manifest, as an entry has no valid status, path, record count or size")
	case f.Content < Data || f.Content > EqualityDeletes || (f.Content == Data) != (listed.Content == Data):
		return fmt.Errorf("the content of %.200q is not that of its manifest", f.Path)
	case e.SequenceNumber == Inherited && e.Status == Existing && listed.SequenceNumber != 0:
		return fmt.Errorf("the existing file %.200q has no sequence number", f.Path)
	}
	if e.SequenceNumber == Inherited {
		e.SequenceNumber = listed.SequenceNumber
	}
	if e.FileSequenceNumber == Inherited && e.Status == Added {
		e.FileSequenceNumber = listed.SequenceNumber
	} else if e.FileSequenceNumber == Inherited { // Iceberg before 1.1 did not record it
		e.FileSequenceNumber = e.SequenceNumber
	}
	return nil
}

func (d *decoder) entryField(e *Entry, id int64, n *node) {
	switch id {
	case 0:
		e.Status = Status(d.int(n))
	case 1:
		e.SnapshotID = d.long(n)
	case 3:
		e.SequenceNumber = d.long(n)
	case 4:
		e.FileSequenceNumber = d.long(n)
	case 2:
		d.fields(n, func(id int64, n *node) { d.fileField(&e.File, id, n) })
	default:
		d.skip(n)
	}
}

func (d *decoder) fileField(f *DataFile, id int64, n *node) {
	switch id {
	case 134:
		f.Content = Content(d.int(n))
	case 100:
		f.Path = d.string(n)
	case 101:
		f.Format = strings.ToUpper(d.string(n))
	case 102:
		f.Partition = d.partition(n)
	case 103:
		f.RecordCount = d.long(n)
	case 104:
		f.Size = d.long(n)
	case 108:
		f.ColumnSizes = readMetric(d, n, d.long)
	case 109:
		f.ValueCounts = readMetric(d, n, d.long)
	case 110:
		f.NullCounts = readMetric(d, n, d.long)
	case 137:
		f.NaNCounts = readMetric(d, n, d.long)
	case 125:
		f.LowerBounds = readMetric(d, n, d.bytes)
	case 128:
		f.UpperBounds = readMetric(d, n, d.bytes)
	case 131:
		f.IsEncrypted = len(d.bytes(n)) > 0
	case 132:
		d.items(n, func(item *node) { f.SplitOffsets = append(f.SplitOffsets, d.long(item)) })
	case 135:
		d.items(n, func(item *node) { f.EqualityIDs = append(f.EqualityIDs, d.int(item)) })
	case 143:
		f.ReferencedDataFile = d.string(n)
	case 144:
		f.ContentOffset = d.long(n)
	case 145:
		f.ContentSize = d.long(n)
	default:
		d.skip(n)
	}
}

func (d *decoder) partition(record *node) (values [][]byte) {
	if len(record.children) > maxPartitionFields {
		d.Fail(avroio.ErrCorrupt)
	}
	for i := 0; i < len(record.children) && d.is(record, "record"); i++ {
		var value []byte
		if n := d.branch(&record.children[i]); n != nil {
			value = append([]byte{}, d.scalar(n)...)
		}
		values = append(values, value)
	}
	d.is(record, "record")
	return values
}

// readMetric reads a map by field id, which Avro has as an array of records of a key and a value.
func readMetric[V any](d *decoder, n *node, value func(*node) V) (metric map[int32]V) {
	d.items(n, func(pair *node) {
		if !d.is(pair, "record") || len(pair.children) != 2 {
			d.Fail(errWrongType)
			return
		} else if metric == nil {
			metric = map[int32]V{}
		}
		key := d.int(&pair.children[0])
		if n := d.branch(&pair.children[1]); n != nil {
			metric[key] = value(n)
		}
	})
	return metric
}
