package delta

import (
	"bytes"
	"context"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/external/foreign"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

const checkpointColumns = `
	txn struct<appId string, version int64, lastUpdated int64>,
	add struct<path string, partitionValues map<string, string>, size int64, modificationTime int64, dataChange bool, stats string,
		tags map<string, string>>,
	remove struct<path string, deletionTimestamp int64, dataChange bool>,
	metaData struct<id string, name string, description string, format struct<provider string, options map<string, string>>,
		schemaString string, partitionColumns list<string>, createdTime int64, configuration map<string, string>>,
	protocol struct<minReaderVersion int32, minWriterVersion int32, readerFeatures list<string>, writerFeatures list<string>>`

// checkpointRow has, beside a State, what only other writers need: their progress, and the tombstones by which their vacuum spares files.
type checkpointRow struct {
	Transaction *transaction `json:"txn,omitzero"`
	Add         *Add         `json:"add,omitzero"`
	Remove      *Remove      `json:"remove,omitzero"`
	Metadata    *Metadata    `json:"metaData,omitzero"`
	Protocol    *Protocol    `json:"protocol,omitzero"`
}

type transaction struct {
	AppID       string `json:"appId"`
	Version     int64  `json:"version"`
	LastUpdated int64  `json:"lastUpdated,omitzero"`
}

// WriteCheckpoint writes a classic one for a version that has been committed, in a table with no deletion vectors or other features that add to it.
func WriteCheckpoint(ctx context.Context, folder foreign.Folder, s *State) error {
	rows, err := transactionsAndTombstones(ctx, folder, s)
	if err != nil {
		return err
	}
	return writeCheckpoint(ctx, folder, s, rows)
}

// WriteFirstCheckpoint is WriteCheckpoint for a version that is to become the oldest, so it names no removed file.
func WriteFirstCheckpoint(ctx context.Context, folder foreign.Folder, s *State) error {
	rows, err := transactionsAndTombstones(ctx, folder, s)
	if err != nil {
		return err
	}
	return writeCheckpoint(ctx, folder, s, slices.DeleteFunc(rows, func(row checkpointRow) bool { return row.Remove != nil }))
}

func writeCheckpoint(ctx context.Context, folder foreign.Folder, s *State, rows []checkpointRow) error {
	rows = append(rows, checkpointRow{Protocol: &s.Protocol}, checkpointRow{Metadata: &s.Metadata})
	for _, add := range s.Files {
		listed := *add
		listed.DataChange = false
		rows = append(rows, checkpointRow{Add: &listed})
	}
	name := strings.TrimSuffix(CommitName(s.Version), "json") + "checkpoint.parquet"
	if err := folder.Put(ctx, name, func(w io.Writer) error { return encodeCheckpoint(w, rows) }); err != nil {
		return err
	}
	return folder.Replace(ctx, lastCheckpoint, func(w io.Writer) error {
		return writeLines(w, []object{{"version": s.Version, "size": len(rows)}})
	})
}

// transactionsAndTombstones returns the transactions and the tombstones that still count.
func transactionsAndTombstones(ctx context.Context, folder foreign.Folder, s *State) (rows []checkpointRow, err error) {
	l, err := listLog(ctx, folder, nil)
	if err != nil {
		return nil, err
	}
	start := checkpoint{version: -1}
	if i := slices.IndexFunc(l.checkpoints, func(c checkpoint) bool { return c.version < s.Version }); i >= 0 {
		start = l.checkpoints[i]
	}
	names := slices.Clone(start.files)
	for version := start.version + 1; version <= s.Version; version++ {
		names = append(names, CommitName(version))
	}
	carried, expired := map[string]checkpointRow{}, tombstoneCutoff(&s.Metadata)
	for _, name := range names {
		err := readRows(ctx, folder, name, func(row checkpointRow) {
			if row.Transaction != nil {
				carried["txn "+row.Transaction.AppID] = row
			} else if row.Remove != nil && row.Remove.DeletionTimestamp >= expired {
				row.Remove.DataChange = false
				carried["file "+row.Remove.Path] = row
			}
		})
		if err != nil {
			return nil, folder.Fault(name, err)
		}
	}
	for _, add := range s.Files {
		delete(carried, "file "+add.Path)
	}
	for _, key := range slices.Sorted(maps.Keys(carried)) {
		rows = append(rows, carried[key])
	}
	return rows, nil
}

// tombstoneCutoff returns the time before which they do. If the table has a period of its own, all are kept, which is always safe.
func tombstoneCutoff(m *Metadata) int64 {
	const usualRetention = 7 * 24 * time.Hour
	if m.Configuration["delta.deletedFileRetentionDuration"] != "" {
		return 0
	}
	return time.Now().Add(-usualRetention).UnixMilli()
}

func readRows(ctx context.Context, folder foreign.Folder, name string, visit func(checkpointRow)) error {
	object, err := folder.Open(ctx, name)
	if err != nil {
		return err
	}
	defer func() { _ = object.Close() }()
	take := func(text []byte) error {
		var row checkpointRow
		err := json.Unmarshal(text, &row, lenient)
		visit(row)
		return err
	}
	if strings.HasSuffix(name, ".json") {
		for decoder := jsontext.NewDecoder(io.NewSectionReader(object, 0, object.Size()), lenient); err == nil; {
			var text jsontext.Value
			if text, err = decoder.ReadValue(); err == nil {
				err = take(text)
			} else if err == io.EOF { //nolint:errorlint // a wrapped one is a cut in the middle
				return nil
			}
		}
		return err
	}
	file, _, err := parquetio.OpenExternal(object, object.Size())
	if err != nil {
		return err
	}
	layout := batch.NewLayout(file.Schema())
	for group := 0; group < file.NumRowGroups() && err == nil; group++ {
		err = file.RowGroup(group).Scan(os.TempDir(), func(b *batch.Batch) (err error) {
			rows := textio.NewJSONRows(layout, b)
			for row := 0; row < b.Rows && err == nil; row++ {
				err = take(rows.Next(nil))
			}
			return err
		})
	}
	return err
}

// encodeCheckpoint goes through JSON, as reading does.
func encodeCheckpoint(w io.Writer, rows []checkpointRow) error {
	columns, err := schema.Parse(checkpointColumns)
	if err != nil {
		return err
	}
	var text bytes.Buffer
	if err := writeLines(&text, rows); err != nil {
		return err
	}
	lines, err := textio.Open(textio.Input{
		Bytes: io.NewSectionReader(bytes.NewReader(text.Bytes()), 0, int64(text.Len())), Format: textio.JSONLines, Options: new(textio.Options), Known: columns,
	})
	if err != nil {
		return err
	}
	defer lines.Close()
	layout, file := batch.NewLayout(columns), parquetio.NewWriter(w)
	err = lines.Read(textio.Destination{Layout: layout}, func(b *batch.Batch) error {
		chunks, err := parquetio.EncodeBatch(layout, b)
		if err != nil {
			return err
		}
		return file.WriteRowGroup(int64(b.Rows), chunks)
	})
	if err == nil {
		_, err = file.Close(columns)
	}
	return err
}
