package read

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"lakefs-mount/internal/lake"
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
func (l *Tree) Export(ctx context.Context, from, dest string, options ExportOptions) error {
	ctx, done := lake.Reading(ctx)
	defer done()
	format, err := options.FormatFor(dest)
	if err != nil {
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
	case format != FormatParquet && (n.Rows != nil || options.Format != ""):
		if isFolder {
			table, _, _ := strings.Cut(from, "/")
			to = to.join(table + "." + format)
		}
		return l.exportText(ctx, from, to, options.forText(format))
	case n.Content != nil:
		if isFolder {
			to = to.join(path.Base(from))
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

func (l *Tree) exportFolder(ctx context.Context, from string, children []Child, to outlet, progress func(done, total int64)) error {
	names := make([]string, len(children))
	for i, c := range children {
		names[i] = c.Name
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
		return lake.Errorf(lake.ErrExists, "%s %v", to, err)
	}
	return err
}

func (l *Tree) exportChild(ctx context.Context, folder string, c Child, add addFile) error {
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
	return add(ctx, c.Name, c.Content)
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

func (l *Tree) outletAt(ctx context.Context, dest string) (outlet, error) {
	folder, err := l.FolderAt(dest)
	if err != nil {
		return nil, err
	}
	var to outlet = localOutlet(dest)
	if place, is := folder.OnS3(); is {
		to = s3Outlet{place, l.CacheFiles.Load()}
	}
	return to, l.CheckDestination(ctx, dest)
}

func taken(dest outlet) error {
	return lake.Errorf(lake.ErrExists, "%s already exists, and export overwrites nothing; remove it, or choose another name", dest)
}

// FormatDelta is the format of an export that is a Delta Lake table.
const FormatDelta = "delta"
