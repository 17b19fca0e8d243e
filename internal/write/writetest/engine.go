package writetest

import (
	"bytes"
	"context"
	"os"
	"path"
	"strings"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/input"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/write"
	"lakefs-mount/meta"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// Encode returns a Parquet file that has a schema, with its field ids, and a row group for each list of JSON rows.
func Encode(s schema.Schema, groups ...[]string) []byte {
	var data bytes.Buffer
	ctx, layout, file := context.Background(), batch.NewLayout(s), parquetio.NewWriter(&data)
	for _, rows := range groups {
		if len(rows) == 0 {
			continue
		}
		all, text := layout.NewBatch(), must(input.Open(ctx, JSON(strings.Join(rows, "\n")), input.Options{ScratchDir: os.TempDir()}))
		must(0, text.Batches(ctx, input.Destination{Layout: layout}, func(_ string, b *batch.Batch) error {
			all.Append(b)
			return nil
		}))
		text.Close()
		must(0, file.WriteBatch(layout, all))
	}
	must(file.Close(s))
	return data.Bytes()
}

// engineFiles adds files in memory to a store.
type engineFiles struct {
	storage.Store
	files *sync.Map
}

func (s engineFiles) Unwrap() storage.Backend { return s.Store }

func (s engineFiles) Stat(ctx context.Context, name string) (storage.Info, error) {
	if _, found := s.files.Load(name); found {
		return storage.Info{}, nil
	}
	return s.Store.Stat(ctx, name)
}

func (s engineFiles) Open(ctx context.Context, name string) (storage.Object, error) {
	if data, found := s.files.Load(name); found {
		return inMemory{bytes.NewReader(data.([]byte))}, nil
	}
	return s.Store.Open(ctx, name)
}

type inMemory struct{ *bytes.Reader }

func (inMemory) Close() error                { return nil }
func (inMemory) Local(int64, int64) *os.File { return nil }

// EngineFile makes a lake's store seem to have a file that an engine wrote, and returns its name.
func EngineFile(l *lake.Lake, data []byte) string {
	store, isWrapped := l.Store.(engineFiles)
	if !isWrapped {
		store = engineFiles{l.Store, new(sync.Map)}
		l.Store = store
	}
	name := path.Join(lake.LocationsFolder, lake.RandomID()+".parquet")
	store.files.Store(name, data)
	return name
}

// Ingest is a write.Ingest that runs by itself.
type Ingest write.Ingest

// Run commits the operation.
func (op Ingest) Run(ctx context.Context, table *lake.Table, options write.Options) (write.Result, error) {
	return write.Ingest(op).RunIn(ctx, write.NewTxn(table, lake.OpAppend, options))
}

// EngineEdit stands in for an engine's UPDATE, DELETE or MERGE.
type EngineEdit struct {
	// Change returns what a row in JSON becomes, or "" to delete it.
	Change func(row string) string
	// CopiesOnWrite replaces each file that has a changed row. Otherwise those rows are removed by position.
	CopiesOnWrite bool
	Inserts       []string
}

// Run commits the operation.
func (op EngineEdit) Run(ctx context.Context, table *lake.Table, options write.Options) (write.Result, error) {
	var d meta.Definition
	var entries []manifest.Entry
	err := table.View(ctx, func(tx *meta.Tx, entry meta.Table) (err error) {
		if _, d, err = lake.Newest(tx, entry); err == nil {
			entries, err = tx.Manifest(entry, entry.Head)
		}
		return err
	})
	if err != nil {
		return write.Result{}, err
	}
	projection := must(view.NewProjection(read.ViewOf(table.ID, d, table.Lake.Store), view.VersionFolder))
	ingest, written := Ingest{Removed: map[int64]*roaring.Bitmap{}}, [][]string{op.Inserts}
	for _, f := range manifest.Files(entries) {
		var rows []string
		changed := roaring.New()
		err := projection.RelationOfFiles([]manifest.File{f}).ScanAll(ctx).EachWithIDs(func(b *batch.Batch, ids []view.RowID) error {
			texts := textio.NewJSONRows(projection.Layout, b)
			for _, id := range ids {
				was := string(texts.Next(nil))
				row := op.Change(was)
				if row != was {
					changed.Add(id.Position())
				}
				if row != "" && (row != was || op.CopiesOnWrite) {
					rows = append(rows, row)
				}
			}
			return nil
		})
		if err != nil {
			return write.Result{}, err
		} else if changed.IsEmpty() {
			continue
		}
		if ingest.Removed[f.Seq], written = changed, append(written, rows); op.CopiesOnWrite {
			ingest.Removed[f.Seq] = nil
		}
	}
	for _, rows := range written {
		ingest.Files = append(ingest.Files, write.IngestFile{Name: EngineFile(table.Lake, Encode(d.Schema, rows))})
	}
	return ingest.Run(ctx, table, options)
}
