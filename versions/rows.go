package versions

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"

	"lakefs-mount/internal/batch"
	"lakefs-mount/internal/textio"
	"lakefs-mount/internal/view"
	"lakefs-mount/meta"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// Rows is a fixed set of rows: what a row folder, or one file in it, holds.
type Rows struct {
	shape *view.Shape
	files []view.File
}

// Snapshot is one version of a table.
type Snapshot struct {
	Rows   *Rows
	Commit Commit
}

// Snapshot returns a version of the table: "latest", a number like "3" or "v3",
// or the newest at an ISO 8601 time, which is in UTC unless it has a zone.
func (t *Table) Snapshot(ctx context.Context, version string) (s *Snapshot, err error) {
	err = t.view(ctx, func(tx *meta.Tx, entry meta.Table) error {
		c, err := findVersion(tx, entry, version)
		if err != nil {
			return err
		}
		rows, err := t.lake.rowsOf(tx, entry, c)
		if err == nil {
			s = &Snapshot{Rows: rows, Commit: commitOf(c)}
		}
		return err
	})
	return s, err
}

func (l *Lake) rowsOf(tx *meta.Tx, entry meta.Table, c meta.Commit) (*Rows, error) {
	shape, err := l.shape(tx, entry.ID, c.Definition)
	if err != nil {
		return nil, err
	}
	records, err := tx.Records(entry, c.Version)
	if err != nil {
		return nil, err
	}
	rows := &Rows{shape: shape, files: make([]view.File, len(records))}
	for i, r := range records {
		rows.files[i] = r.File
	}
	// A lost entry has no checksum to fail, so the commit's own count stands guard.
	if rows.Count() != c.Rows {
		return nil, fmt.Errorf("the lake's metadata is damaged (restore it from a copy): v%d of %s has %d rows, but its files hold %d",
			c.Version, entry.Name, c.Rows, rows.Count())
	}
	return rows, nil
}

// Schema returns the columns of the rows. The caller must not change it.
func (r *Rows) Schema() schema.Schema { return r.shape.Layout.Schema }

// Count returns the number of rows.
func (r *Rows) Count() (rows int64) {
	for _, f := range r.files {
		rows += f.Rows
	}
	return rows
}

// Stored returns how many stored files hold the rows, and their size.
func (r *Rows) Stored() (files int, bytes int64) {
	for _, f := range r.files {
		bytes += f.Size
	}
	return len(r.files), bytes
}

func (r *Rows) eachFile(ctx context.Context, use func(*parquetio.File) error) error {
	for _, part := range r.shape.Parts(r.files) {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := part.WithRows(ctx, use); err != nil {
			return err
		}
	}
	return nil
}

// JSON yields each row as a JSON object, with numbers exact and times in ISO
// 8601. It streams, verifies what it reads, and ends after an error.
func (r *Rows) JSON(ctx context.Context) iter.Seq2[json.RawMessage, error] {
	return func(yield func(json.RawMessage, error) bool) {
		stopped := errors.New("stopped")
		visit := func(b *batch.Batch) error {
			rows := textio.NewJSONRows(r.shape.Layout, b)
			for range b.Rows {
				if !yield(rows.Next(nil), nil) {
					return stopped
				}
			}
			return ctx.Err()
		}
		err := r.eachFile(ctx, func(f *parquetio.File) (err error) {
			for i := 0; i < f.Groups() && err == nil; i++ {
				err = f.Group(i).Scan(os.TempDir(), visit)
			}
			return err
		})
		if err != nil && !errors.Is(err, stopped) {
			yield(nil, err)
		}
	}
}

// WriteParquet writes all the rows as one Parquet file, verifying what it reads.
func (r *Rows) WriteParquet(ctx context.Context, w io.Writer) error {
	buffered := bufio.NewWriterSize(w, 64<<10)
	file := parquetio.NewWriter(buffered)
	if err := r.eachFile(ctx, file.Copy); err != nil {
		return err
	}
	if _, err := file.Close(r.Schema()); err != nil {
		return err
	}
	return buffered.Flush()
}
