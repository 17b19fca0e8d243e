package read

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"
	"sync"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/export"
)

// ExportOptions are the options of Lake.Export.
type ExportOptions struct {
	// Format is "parquet", "delta" as in ExportDelta, or one of TextFormats. If empty, the extension of the destination tells.
	Format string
	// RawFormulas, EscapeFormulas and Standard are as in TextExportOptions.
	RawFormulas, EscapeFormulas, Standard bool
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
// What a killed export leaves does not pass for data, and the next one there removes it.
//
// dest may be an s3:// URL. There, the files of a folder appear one by one, beside an in-progress file on which
// readers fail. A server that fails may keep some, as the error then says. If it may have kept a single file, that is ErrOutcomeUnknown.
func (l *Tree) Export(ctx context.Context, from, dest string, options ExportOptions) error {
	ctx, done := lake.Reading(ctx)
	defer done()
	format, err := options.FormatFor(dest)
	if err != nil {
		return err
	}
	store, err := l.OpenStore(dest)
	if err == nil {
		err = l.CheckDestination(ctx, dest)
	}
	if err != nil {
		return err
	}
	n, err := l.resolveOrLatest(ctx, from)
	if err != nil {
		return err
	}
	isFolder := strings.HasSuffix(dest, "/")
	if !isFolder {
		if isFolder, err = storage.IsFolder(ctx, store, ""); storage.IsUnreachable(err) {
			return err
		}
	}
	to := destination{store: store}
	switch {
	case format != FormatParquet && (n.Rows != nil || options.Format != ""):
		if isFolder {
			table, _, _ := strings.Cut(from, "/")
			to.name = table + "." + format
		}
		return l.exportText(ctx, from, to, options.forText(format))
	case n.Content != nil:
		if isFolder {
			to.name = path.Base(from)
		}
		return to.writeFile(ctx, func(w io.Writer) error { return n.Content.Copy(ctx, w) })
	case n.Rows != nil && !isFolder && strings.EqualFold(path.Ext(dest), ".parquet"):
		rows, err := n.Rows(ctx)
		if err != nil {
			return err
		}
		return to.writeFile(ctx, func(w io.Writer) error { return rows.WriteParquet(ctx, w) })
	}
	children, err := n.List(ctx)
	if err != nil {
		return err
	}
	return l.exportFolder(ctx, from, children, to, options.Progress)
}

func (l *Tree) exportFolder(ctx context.Context, from string, children []Child, to destination, progress func(done, total int64)) error {
	names := make([]string, len(children))
	for i, c := range children {
		names[i] = c.Name
	}
	var counting sync.Mutex
	var copied int64
	return to.explain(export.Folder(ctx, to.store, names, func(ctx context.Context, i int, add export.AddFunc) error {
		err := l.exportChild(ctx, from, children[i], add)
		counting.Lock()
		defer counting.Unlock()
		if copied++; err == nil && progress != nil {
			progress(copied, int64(len(children)))
		}
		return err
	}))
}

func (l *Tree) exportChild(ctx context.Context, folder string, c Child, add export.AddFunc) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if c.isDir {
		return lake.Errorf(lake.ErrNotRows, "%s holds folders; export one of them, such as %s", folder, path.Join(folder, c.Name))
	}
	if c.Content == nil {
		n, err := l.Resolve(ctx, path.Join(folder, c.Name))
		if err != nil {
			return err
		}
		c.Content = n.Content
	}
	return add(ctx, export.NewFile{Name: c.Name, Modified: c.Content.ModTime(), Fill: func(w io.Writer) error { return c.Content.Copy(ctx, w) }})
}

// destination is the file or folder that an export writes.
type destination struct {
	store storage.Store
	name  string
}

func (d destination) String() string { return d.store.Locate(d.name) }

func (d destination) writeFile(ctx context.Context, fill func(io.Writer) error) error {
	err := export.File(ctx, d.store, d.name, fill)
	if errors.Is(err, storage.ErrInDoubt) {
		return lake.Errorf(lake.ErrOutcomeUnknown, "%v; if %s is there, it is whole", err, d)
	}
	return d.explain(err)
}

// explain turns the error for a taken destination into lake.ErrExists.
func (d destination) explain(err error) error {
	switch {
	case errors.As(err, new(export.OccupiedError)):
		return lake.Errorf(lake.ErrExists, "%s %v", d, err)
	case errors.Is(err, fs.ErrExist):
		return lake.Errorf(lake.ErrExists, "%s already exists, and export overwrites nothing; remove it, or choose another name", d)
	}
	return err
}

// FormatDelta is the format of an export that is a Delta Lake table.
const FormatDelta = "delta"
