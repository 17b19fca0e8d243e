package versions

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage/output"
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
// dest may be an s3:// URL. There, the files of a folder appear one by one, beside a marker on which
// readers fail. A server that fails may keep some, as the error then says. If it may have kept a single file, that is ErrOutcomeUnknown.
func (l *Lake) Export(ctx context.Context, from, dest string, options ExportOptions) error {
	ctx, done := Reading(ctx)
	defer done()
	format, err := options.FormatFor(dest)
	if err != nil {
		return err
	} else if format == FormatDelta {
		_, err := l.ExportDelta(ctx, from, dest, options)
		return err
	}
	to, err := l.outletAt(ctx, dest)
	if err != nil {
		return err
	}
	n, err := l.resolveOrLatest(ctx, from)
	if err != nil {
		return err
	}
	isFolder := strings.HasSuffix(dest, "/")
	if !isFolder {
		if isFolder, err = to.isFolder(ctx); err != nil {
			return err
		}
	}
	switch {
	case format != FormatParquet && (n.rows != nil || options.Format != ""):
		if isFolder {
			table, _, _ := strings.Cut(from, "/")
			to = to.join(table + "." + format)
		}
		return l.exportText(ctx, from, to, options.forText(format))
	case n.content != nil:
		if isFolder {
			to = to.join(path.Base(from))
		}
		return to.writeFile(ctx, func(w io.Writer) error { return n.content.Copy(ctx, w) })
	case n.rows != nil && !isFolder && strings.EqualFold(path.Ext(dest), ".parquet"):
		rows, err := n.rows(ctx)
		if err != nil {
			return err
		}
		return to.writeFile(ctx, func(w io.Writer) error { return rows.WriteParquet(ctx, w) })
	}
	children, err := n.list(ctx)
	if err != nil {
		return err
	}
	return l.exportFolder(ctx, from, children, to, options.Progress)
}

func (l *Lake) exportFolder(ctx context.Context, from string, children []child, to outlet, progress func(done, total int64)) error {
	names := make([]string, len(children))
	for i, c := range children {
		names[i] = c.name
	}
	err := to.writeFolder(ctx, names, func(atOnce int, add addFile) error {
		var counting sync.Mutex
		var copied int64
		copying, ctx := errgroup.WithContext(ctx)
		copying.SetLimit(atOnce)
		for _, c := range children {
			copying.Go(func() error {
				err := l.exportChild(ctx, from, c, add)
				counting.Lock()
				defer counting.Unlock()
				if copied++; err == nil && progress != nil {
					progress(copied, int64(len(children)))
				}
				return err
			})
		}
		return copying.Wait()
	})
	if errors.As(err, new(output.OccupiedError)) {
		return errorOf(ErrExists, "%s %v", to, err)
	}
	return err
}

func (l *Lake) exportChild(ctx context.Context, folder string, c child, add addFile) error {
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
	return add(ctx, c.name, c.content)
}

// outlet is the destination of an export. It overwrites nothing, and takes back what it can after a failure.
type outlet interface {
	fmt.Stringer
	isFolder(ctx context.Context) (bool, error)
	join(name string) outlet
	writeFile(ctx context.Context, fill func(io.Writer) error) error
	// writeFolder has fill add the files of some names, and tells it how many it may add at once.
	writeFolder(ctx context.Context, names []string, fill func(atOnce int, add addFile) error) error
}

type addFile func(ctx context.Context, name string, content view.Content) error

func (l *Lake) outletAt(ctx context.Context, dest string) (outlet, error) {
	folder, err := l.folderAt(dest)
	if err != nil {
		return nil, err
	}
	var to outlet = localOutlet(dest)
	if place, is := folder.OnS3(); is {
		to = s3Outlet{place, l.cache.Files.Load()}
	}
	return to, l.checkDestination(ctx, dest)
}

func taken(dest outlet) error {
	return errorOf(ErrExists, "%s already exists, and export overwrites nothing; remove it, or choose another name", dest)
}
