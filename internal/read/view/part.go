package view

import (
	"bufio"
	"context"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/parquetio"
)

// ServedFile is one Parquet file of a row folder. It may be used from several goroutines.
//
// With one selection it follows that file's row groups. With several, it is a
// pack: their rows are gathered and encoded anew.
type ServedFile struct {
	shape   *Projection
	number  string // starts its name
	revised int64  // ends its name
	rows    []manifest.Selection
	size    atomic.Int64 // once it is known
}

// ModTime returns when the part's newest rows were committed.
func (p *ServedFile) ModTime() time.Time {
	if len(p.rows) == 0 {
		return p.shape.table.Time
	}
	return time.UnixMicro(p.rows[len(p.rows)-1].Time)
}

// Selections returns the part's rows. The caller must not change them.
func (p *ServedFile) Selections() []manifest.Selection { return p.rows }

func (p *ServedFile) isPack() bool { return len(p.rows) > 1 }

// IsEncoded reports whether some of the part's pages may not be stored ones.
func (p *ServedFile) IsEncoded() bool { return len(p.rows) > 0 && p.asStored() == nil }

// asStored returns the file that the part is, byte for byte, or nil.
func (p *ServedFile) asStored() *manifest.File {
	if len(p.rows) == 1 && p.shape.IsAsStored(&p.rows[0].File) {
		return &p.rows[0].File
	}
	return nil
}

// isWhole reports whether the part is its one file, byte for byte. For a foreign one, that takes its footer.
func (p *ServedFile) isWhole(ctx context.Context) (isWhole bool, err error) {
	if len(p.rows) != 1 || p.rows[0].File.Foreign == nil || p.rows[0].File.Bitmap != nil || p.shape.kind != VersionFolder {
		return p.asStored() != nil, nil
	}
	err = p.shape.withStoredFile(ctx, &p.rows[0].File, func(src *storedFile) error {
		if isWhole = src.isIdentity() && src.ReadsAs(p.shape.footer); isWhole {
			_, err = src.selected(ctx, &p.rows[0])
		}
		return err
	})
	return isWhole, err
}

// Size returns the part's length. Unless the part is a stored file, that takes merging it.
func (p *ServedFile) Size(ctx context.Context) (int64, error) {
	if size := p.size.Load(); size > 0 {
		return size, nil
	}
	l, err := p.extentMap(ctx)
	if err != nil {
		return 0, err
	}
	p.size.Store(l.size)
	return l.size, nil
}

// withRows opens the file of a part that has one selection, and gives the indexes of its rows.
func (p *ServedFile) withRows(ctx context.Context, use func(*storedFile, *roaring.Bitmap) error) error {
	return p.shape.withStoredFile(ctx, &p.rows[0].File, func(src *storedFile) error {
		indexes, err := src.selected(ctx, &p.rows[0])
		if err != nil {
			return err
		}
		return use(src, indexes)
	})
}

// Copy implements Content.
func (p *ServedFile) Copy(ctx context.Context, w io.Writer) error {
	if isWhole, err := p.isWhole(ctx); err != nil {
		return err
	} else if !isWhole {
		return p.shape.Write(ctx, w, p)
	}
	if f := &p.rows[0].File; f.Foreign != nil { // decoding finds damage that no checksum covers
		if err := p.shape.withStoredFile(ctx, f, (*storedFile).Verify); err != nil {
			return err
		}
	}
	r, err := p.Open(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = r.Close() }()
	_, err = io.CopyBuffer(w, io.NewSectionReader(r, 0, r.Size()), make([]byte, min(r.Size(), 1<<20)))
	return err
}

// Write writes some parts as one Parquet file, without the cache.
func (s *Projection) Write(ctx context.Context, w io.Writer, parts ...*ServedFile) error {
	_, err := s.writeFile(w, func(file *parquetio.Writer) (err error) {
		for i := 0; i < len(parts) && err == nil; i++ {
			err = parts[i].writeGroups(ctx, file)
		}
		return err
	})
	return err
}

// writeWithout writes a stored file less the rows at some positions, which take the place
// of its bitmap and may include those that it has dropped. It returns the size and checksum.
func (s *Projection) writeWithout(ctx context.Context, w io.Writer, f manifest.File, positions *roaring.Bitmap) (manifest.Blob, error) {
	return s.writeFile(w, func(file *parquetio.Writer) error {
		return s.withStoredFile(ctx, &f, func(src *storedFile) error {
			return s.Serve(f).writeKeptGroups(ctx, file, src, src.without(positions))
		})
	})
}

func (s *Projection) writeFile(w io.Writer, writeGroups func(*parquetio.Writer) error) (written manifest.Blob, err error) {
	buffered := bufio.NewWriterSize(w, 64<<10)
	file := parquetio.NewWriter(buffered)
	if err = writeGroups(file); err == nil {
		written.Checksum, err = file.Close(s.footer)
	}
	if written.Size = file.Size(); err == nil {
		err = buffered.Flush()
	}
	return written, err
}

func (p *ServedFile) writeGroups(ctx context.Context, file *parquetio.Writer) error {
	switch {
	case len(p.rows) == 0:
		return nil
	case p.isPack():
		return p.writePack(ctx, os.TempDir(), file)
	}
	return p.withRows(ctx, func(src *storedFile, indexes *roaring.Bitmap) error {
		return p.writeKeptGroups(ctx, file, src, indexes)
	})
}

func (p *ServedFile) writeKeptGroups(ctx context.Context, file *parquetio.Writer, src *storedFile, indexes *roaring.Bitmap) error {
	stamps, err := p.newCommitWriter(ctx, src)
	if err != nil {
		return err
	}
	for kept := range src.keptGroups(indexes) {
		if err := ctx.Err(); err != nil {
			return err
		}
		chunks, err := kept.chunks()
		if err == nil {
			err = file.WriteRowGroup(kept.rows, chunks)
			parquetio.Recycle(chunks)
		}
		if err == nil {
			err = stamps.write(file, kept)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
