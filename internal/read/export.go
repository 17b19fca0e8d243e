package read

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/export"
)

// The formats of an export that are not text.
const (
	FormatParquet = "parquet"
	FormatDelta   = "delta"
)

// ExportOptions are documented as versions.ExportOptions.
type ExportOptions struct {
	Format                                string
	RawFormulas, EscapeFormulas, Standard bool
	Progress                              func(done, total int64)
	Notice                                func(string)
}

// Export copies a path to a local or remote destination, as versions.Lake.Export documents. Package external exports Delta tables.
func (tr *Tree) Export(ctx context.Context, from, dest string, options ExportOptions) error {
	tr, from = tr.Follow(from)
	ctx, done := lake.Reading(ctx)
	defer done()
	format, err := options.FormatFor(dest)
	if err != nil {
		return err
	}
	store, err := tr.OpenStore(dest)
	if err == nil {
		err = tr.CheckDestination(ctx, dest)
	}
	if err != nil {
		return err
	}
	n, err := tr.resolveOrLatest(ctx, from)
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
		return tr.exportText(ctx, from, to, TextExportOptions{
			Format: format, RawFormulas: options.RawFormulas, EscapeFormulas: options.EscapeFormulas, Standard: options.Standard, Progress: options.Progress,
		})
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
	return tr.exportFolder(ctx, from, children, to, options.Progress)
}

func (tr *Tree) exportFolder(ctx context.Context, from string, children []Child, to destination, progress func(done, total int64)) error {
	names := make([]string, len(children))
	for i, c := range children {
		names[i] = c.Name
	}
	advance := base.CountProgress(progress, int64(len(children)))
	ahead := storage.NewPrefetcher(ctx, tr.Store, len(children), func(i int) []storage.Want {
		if served, isServed := children[i].Content.(*view.ServedFile); isServed {
			return view.AllColumns.Served(served)
		}
		return nil
	})
	defer ahead.Close()
	return to.explain(export.Folder(ctx, to.store, names, func(ctx context.Context, i int, add export.AddFunc) error {
		ahead.Reach(i)
		err := tr.exportChild(ctx, from, children[i], add)
		if err == nil {
			advance(1)
		}
		return err
	}))
}

func (tr *Tree) exportChild(ctx context.Context, folder string, c Child, add export.AddFunc) error {
	if c.isDir {
		return lake.Errorf(lake.ErrNotRows, "%s holds folders; export one of them, such as %s", folder, path.Join(folder, c.Name))
	}
	if c.Content == nil {
		n, err := tr.Resolve(ctx, path.Join(folder, c.Name))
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
