package versions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"lakefs-mount/internal/storage"
)

// ExportOptions are the options of Lake.Export.
type ExportOptions struct {
	// Format is "parquet", "delta" as in ExportDelta, or one of TextFormats. If empty, the extension of the destination tells.
	Format string
	// EscapeFormulas is as in TextExportOptions.
	EscapeFormulas bool
	// Progress is told how many files of a folder have been copied, or how many rows have been written as text.
	Progress func(done, total int64)
	// Notice is told what a Delta table holds differently. It may be nil.
	Notice func(string)
}

// Export copies a path of the mount, such as "people/v3", to dest, with no mount
// and with every checksum verified. A table's name alone means its newest version.
//
// A folder becomes the folder dest, which must be absent or empty; but rows go
// into one file if dest ends in ".parquet", or if they are written as text, which
// a further ".gz" or ".zst" compresses. A file becomes dest, or goes into it
// if that is a folder. Nothing is overwritten, and a failure leaves no file behind.
func (l *Lake) Export(ctx context.Context, from, dest string, options ExportOptions) error {
	ctx, done := Reading(ctx)
	defer done()
	n, err := l.resolveOrLatest(ctx, from)
	if err = cmp.Or(err, l.spareSources(ctx, dest)); err != nil {
		return err
	}
	info, err := os.Stat(dest)
	isFolder := err == nil && info.IsDir() || strings.HasSuffix(dest, "/")
	format, err := options.FormatFor(dest)
	switch {
	case err != nil:
		return err
	case format == FormatDelta:
		_, err := l.ExportDelta(ctx, from, dest, options)
		return err
	case format != FormatParquet && (n.rows != nil || options.Format != ""):
		if isFolder {
			table, _, _ := strings.Cut(from, "/")
			dest = filepath.Join(dest, table+"."+format)
		}
		return l.exportText(ctx, from, dest, TextExportOptions{format, options.EscapeFormulas, options.Progress})
	case n.content != nil:
		if isFolder {
			dest = filepath.Join(dest, path.Base(from))
		}
		return exportFile(dest, func(w io.Writer) error { return n.content.Copy(ctx, w) })
	case n.rows != nil && !isFolder && strings.EqualFold(filepath.Ext(dest), ".parquet"):
		rows, err := n.rows(ctx)
		if err != nil {
			return err
		}
		return exportFile(dest, func(w io.Writer) error { return rows.WriteParquet(ctx, w) })
	}
	children, err := n.list(ctx)
	if err != nil {
		return err
	}
	return exportFolder(filepath.Clean(dest), func(dir string) error {
		for i, c := range children {
			if err := l.exportChild(ctx, from, c, dir); err != nil {
				return err
			}
			if options.Progress != nil {
				options.Progress(int64(i+1), int64(len(children)))
			}
		}
		return nil
	})
}

func (l *Lake) exportChild(ctx context.Context, folder string, c child, dir string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if c.isDir {
		return errorOf(ErrNotRows, "%s holds folders; export one of them, such as %s", folder, path.Join(folder, c.name))
	}
	if c.content == nil {
		n, err := l.resolve(ctx, path.Join(folder, c.name))
		if err != nil {
			return err
		}
		c.content = n.content
	}
	dest := filepath.Join(dir, c.name)
	if err := storage.CreateFile(dest, func(w io.Writer) error { return c.content.Copy(ctx, w) }); err != nil {
		return err
	}
	return os.Chtimes(dest, c.content.ModTime(), c.content.ModTime())
}

func taken(dest string) error {
	return errorOf(ErrExists, "%s already exists, and export overwrites nothing; remove it, or choose another name", dest)
}

func exportFile(dest string, fill func(io.Writer) error) error {
	if exists(dest) {
		return taken(dest)
	}
	if err := os.MkdirAll(filepath.Dir(dest), 0o777); err != nil {
		return err
	}
	return storage.WriteFile(dest, fill)
}

// exportFolder lets fill write into a hidden folder, so that dest never shows a part of the rows.
func exportFolder(dest string, fill func(dir string) error) error {
	entries, err := os.ReadDir(dest)
	isNew, parent := errors.Is(err, fs.ErrNotExist), dest
	switch {
	case isNew:
		parent = filepath.Dir(dest)
	case errors.Is(err, syscall.ENOTDIR):
		return taken(dest)
	case len(entries) > 0:
		return errorOf(ErrExists, "%s holds %q, and export overwrites nothing; empty it, or choose another name", dest, entries[0].Name())
	case err != nil:
		return err
	}
	hidden := storage.HiddenName(parent)
	if err := os.MkdirAll(hidden, 0o777); err != nil {
		return fmt.Errorf("cannot write to %s: %w", dest, err)
	}
	defer func() { _ = os.RemoveAll(hidden) }()
	if err := fill(hidden); err != nil {
		return err
	}
	if isNew {
		if err = storage.SyncFolder(hidden); err == nil {
			err = storage.RenameNew(hidden, dest)
		}
	} else { // it may be a mount point, or someone's working directory
		entries, err = os.ReadDir(hidden)
		for i := 0; i < len(entries) && err == nil; i++ {
			err = storage.RenameNew(filepath.Join(hidden, entries[i].Name()), filepath.Join(dest, entries[i].Name()))
		}
	}
	if err != nil {
		return err
	}
	return storage.SyncFolder(parent)
}
