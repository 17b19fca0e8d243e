package view

import (
	"bufio"
	"context"
	"io"
	"os"
	"sync/atomic"
	"time"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// ServedFile is one Parquet file of a row folder. It may be used from several goroutines.
//
// A file with one selection keeps the row groups of its stored file. A file with several
// selections is a pack, whose rows are gathered and encoded again.
type ServedFile struct {
	projection *Projection
	number     string // the start of the name
	revised    int64  // the end of the name
	rows       []manifest.Selection
	size       atomic.Int64 // 0 until it is known
}

// ModTime returns when the file's newest rows were committed.
func (s *ServedFile) ModTime() time.Time {
	if len(s.rows) == 0 {
		return s.projection.table.Time
	}
	return time.UnixMicro(s.rows[len(s.rows)-1].Time)
}

// Selections returns the file's rows. The caller must not change them.
func (s *ServedFile) Selections() []manifest.Selection { return s.rows }

func (s *ServedFile) isPack() bool { return len(s.rows) > 1 }

// isEncoded reports whether the file may have pages that its stored file lacks.
func (s *ServedFile) isEncoded() bool { return len(s.rows) > 0 && s.asStored() == nil }

// asStored returns the stored file if the served file equals it byte for byte, or else nil.
func (s *ServedFile) asStored() *manifest.File {
	if len(s.rows) == 1 && s.projection.IsAsStored(&s.rows[0].File) {
		return &s.rows[0].File
	}
	return nil
}

// isWhole reports whether the served file equals its stored file byte for byte. For an external file, it reads the footer to tell.
func (s *ServedFile) isWhole(ctx context.Context) (isWhole bool, err error) {
	if len(s.rows) != 1 || s.rows[0].File.Foreign == nil || s.rows[0].File.Bitmap != nil || s.projection.kind != VersionFolder {
		return s.asStored() != nil, nil
	}
	err = s.projection.withStoredFile(ctx, &s.rows[0].File, func(stored *storedFile) error {
		if isWhole = stored.isIdentity() && stored.ReadsAs(s.projection.footer); isWhole {
			_, err = stored.selected(ctx, &s.rows[0])
		}
		return err
	})
	return isWhole, err
}

// withRows opens the stored file of a served file with one selection, and passes it to use with the indexes of the selected rows.
func (s *ServedFile) withRows(ctx context.Context, use func(*storedFile, indexSet) error) error {
	return s.projection.withStoredFile(ctx, &s.rows[0].File, func(stored *storedFile) error {
		indexes, err := stored.selected(ctx, &s.rows[0])
		if err != nil {
			return err
		}
		return use(stored, indexes)
	})
}

// Copy implements Content.
func (s *ServedFile) Copy(ctx context.Context, w io.Writer) error {
	if isWhole, err := s.isWhole(ctx); err != nil {
		return err
	} else if !isWhole {
		return s.projection.Write(ctx, w, s)
	}
	if f := &s.rows[0].File; f.Foreign != nil { // decoding finds damage that no checksum covers
		if err := s.projection.withStoredFile(ctx, f, (*storedFile).Verify); err != nil {
			return err
		}
	}
	r, err := s.Open(WithReadsAll(ctx, func() bool { return true }))
	if err != nil {
		return err
	}
	defer func() { _ = r.Close() }()
	_, err = io.CopyBuffer(w, io.NewSectionReader(r, 0, r.Size()), make([]byte, min(r.Size(), 1<<20)))
	return err
}

// Write writes the rows of some served files as one Parquet file.
func (p *Projection) Write(ctx context.Context, w io.Writer, files ...*ServedFile) error {
	return p.writeFile(w, func(file *parquetio.Writer) error { return p.writeAll(ctx, file, files) })
}

func (p *Projection) writeAll(ctx context.Context, file *parquetio.Writer, files []*ServedFile) error {
	for _, served := range (Relation{Projection: p, Files: files}).Prefetching(ctx, AllColumns) {
		if err := served.writeGroups(ctx, file); err != nil {
			return err
		}
	}
	return nil
}

// WriteAs is Write with another schema in the footer, which must store every value in the same bytes. The footer also
// lacks any bounds that an earlier release has stored and that would mislead Iceberg's readers.
func (p *Projection) WriteAs(ctx context.Context, w io.Writer, footer schema.Schema, files ...*ServedFile) error {
	same := *p
	same.footer = footer
	return same.writeFile(w, func(file *parquetio.Writer) error {
		defer file.DropCrossingBounds(footer)
		return same.writeAll(ctx, file, files)
	})
}

func (p *Projection) writeFile(w io.Writer, writeGroups func(*parquetio.Writer) error) error {
	buffered := bufio.NewWriterSize(w, 64<<10)
	file := parquetio.NewWriter(buffered)
	if err := writeGroups(file); err != nil {
		return err
	} else if _, err := file.Close(p.footer); err != nil {
		return err
	}
	return buffered.Flush()
}

func (s *ServedFile) writeGroups(ctx context.Context, file *parquetio.Writer) error {
	switch {
	case len(s.rows) == 0:
		return nil
	case s.isPack():
		return s.writePack(ctx, os.TempDir(), file)
	}
	return s.withRows(ctx, func(stored *storedFile, indexes indexSet) error {
		return s.writeKeptGroups(ctx, file, stored, indexes)
	})
}

func (s *ServedFile) writeKeptGroups(ctx context.Context, file *parquetio.Writer, stored *storedFile, indexes indexSet) error {
	commits, err := s.newCommitWriter(ctx, stored)
	if err != nil {
		return err
	}
	for kept := range stored.keptGroups(indexes) {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := kept.write(file); err != nil {
			return err
		} else if err := commits.write(file, kept); err != nil {
			return err
		}
	}
	return nil
}
