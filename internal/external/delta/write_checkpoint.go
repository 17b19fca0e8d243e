package delta

import (
	"bytes"
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/external/tablefolder"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/internal/storage"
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

// transaction is the part of a txn action that a checkpoint has.
type transaction struct {
	AppID       string `json:"appId"`
	Version     int64  `json:"version"`
	LastUpdated int64  `json:"lastUpdated,omitzero"`
}

// WriteCheckpoint writes a classic checkpoint for a committed version. The table must have no deletion vectors, nor other features
// that add to a checkpoint. With isOldest, the versions before it are about to be erased, so it names no removed file.
func WriteCheckpoint(ctx context.Context, folder tablefolder.Folder, s *State, isOldest bool) error {
	rows, err := transactionsAndTombstones(ctx, folder, s)
	if err != nil {
		return err
	}
	rows = slices.DeleteFunc(rows, func(row Action) bool { return isOldest && row.Remove != nil })
	rows = append(rows, Action{Protocol: &s.Protocol}, Action{Metadata: &s.Metadata})
	for _, add := range s.Files {
		listed := *add
		listed.DataChange = false
		rows = append(rows, Action{Add: &listed})
	}
	name := strings.TrimSuffix(CommitName(s.Version), "json") + "checkpoint.parquet"
	if err := storage.Put(ctx, folder.Store(), name, storage.Exclusive, func(w io.Writer) error { return encodeCheckpoint(w, rows) }); err != nil {
		return err
	}
	return storage.Put(ctx, folder.Store(), lastCheckpoint, storage.Replace, func(w io.Writer) error {
		return writeLines(w, []object{{"version": s.Version, "size": len(rows)}})
	})
}

// transactionsAndTombstones returns the rows that a new checkpoint carries over from the checkpoint and the commits before it.
// They are only for other writers, which track their progress by transactions and spare files from vacuum by tombstones.
func transactionsAndTombstones(ctx context.Context, folder tablefolder.Folder, s *State) (rows []Action, err error) {
	const usualRetention = 7 * 24 * time.Hour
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
	carried, expired := map[string]Action{}, time.Now().Add(-usualRetention).UnixMilli()
	if s.Metadata.Configuration["delta.deletedFileRetentionDuration"] != "" {
		expired = 0 // keeping every tombstone is safe under any retention
	}
	for _, name := range names {
		err := readLogFile(ctx, folder, name, writerFields, func(a *Action) (err error) {
			var txn *transaction
			if a.Transaction != nil {
				err = json.Unmarshal(a.Transaction, &txn, lenient)
			}
			if txn != nil && err == nil {
				a.Transaction, err = json.Marshal(txn)
				carried["txn "+txn.AppID] = Action{Transaction: a.Transaction}
			} else if a.Remove != nil && a.Remove.DeletionTimestamp >= expired {
				carried["file "+a.Remove.Path] = Action{Remove: &Remove{Path: a.Remove.Path, DeletionTimestamp: a.Remove.DeletionTimestamp}}
			}
			return err
		})
		if err != nil {
			return nil, err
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

// encodeCheckpoint writes rows as Parquet. It goes through JSON, as reading does.
func encodeCheckpoint(w io.Writer, rows []Action) error {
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
	err = lines.Read(textio.Destination{Layout: layout}, func(b *batch.Batch) error { return file.WriteBatch(layout, b) })
	if err == nil {
		_, err = file.Close(columns)
	}
	return err
}
