package versions

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"syscall"
	"time"

	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/external/attached"
	"lakefs-mount/internal/external/delta"
	"lakefs-mount/internal/external/foreign"
	"lakefs-mount/internal/external/hudi"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage/cache"
	"lakefs-mount/meta"
)

const formatHudi = "hudi"

// Source is the Delta Lake or Hudi table that an attached one shows.
type Source struct {
	Format      string `json:"format"` // "delta" or "hudi"
	Path        string `json:"path"`   // absolute, or an s3:// URL
	MetaColumns bool   `json:"meta_columns,omitempty"`
	// Problem is set by Lake.Tables if the source cannot be read. The table is then described as it was attached, with no rows.
	Problem string `json:"problem,omitempty"`
}

// Source returns nil unless the table is attached.
func (t *Table) Source() *Source { return sourceOf(t.source) }

func sourceOf(s *meta.Source) *Source {
	if s == nil {
		return nil
	}
	return &Source{Format: s.Format, Path: s.Path, MetaColumns: s.MetaColumns}
}

// AttachOptions are the options of Lake.Attach.
type AttachOptions struct {
	WriteOptions
	// MetaColumns shows the _hoodie_ columns of a Hudi table.
	MetaColumns bool
}

// Attach makes a table that shows the Delta Lake or Hudi table in a local folder or at an s3:// URL,
// and follows its commits. Nothing is copied, and the source is never written to.
// Every write to the table but a drop fails with ErrAttached. The result has the source's newest version.
func (l *Lake) Attach(ctx context.Context, name, source string, options AttachOptions) (Result, error) {
	defer l.tidyUnborn()()
	defer l.tidyUnbornCache()
	w, history, err := l.startOn(ctx, name, source, options)
	if err != nil {
		return Result{}, err
	}
	w.recorded.Operation, w.source = operationAttach, history.table.source
	newest, err := history.snapshot(latestFolder)
	if err != nil {
		return Result{}, err
	}
	result, err := w.run(ctx, func(ctx context.Context) (Result, error) {
		if l.settings.isShared() && !foreign.IsURL(source) {
			options.notice("%s is a folder of this machine, and the lake's other machines can read the table only if they have it at that path", w.source.Path)
		}
		w.definition.Schema = newest.Rows.Schema() // for when the source cannot be read
		return w.commitInTurn(ctx, func(s turnState) (effect, error) { return s.noEffect(), nil })
	})
	if err != nil {
		return result, err
	}
	if w.source.Format == formatHudi && !result.DryRun && !result.Repeated {
		_, _ = history.table.attachedNow(ctx) // stores the numbers of its commits, as any later reader would
	}
	result.Version, result.Rows = newest.Commit.Version, newest.Commit.Rows
	return result, nil
}

// tidyUnbornCache removes what has been fetched of a source, if no lake has come of it.
func (l *Lake) tidyUnbornCache() {
	if dir := filepath.Join(l.dir, cacheName); !IsLake(l.dir) && cache.Clear(dir, time.Now().Add(time.Hour)) == nil {
		_ = syscall.Rmdir(dir)
	}
}

// startOn prepares the making of a table from a source, and reads that as it is now.
func (l *Lake) startOn(ctx context.Context, name, path string, options AttachOptions) (w *write, a attachedBranch, err error) {
	if w, err = l.newCreate(name, []Input{{Path: path}}, CreateOptions{WriteOptions: options.WriteOptions}); err != nil {
		return nil, a, err
	}
	folder, err := l.folderAt(path)
	if err != nil {
		return nil, a, err
	}
	source, err := findSource(ctx, folder, path)
	switch {
	case err != nil:
		return nil, a, err
	case folder.Contains(foreign.Local(l.dir)):
		return nil, a, fmt.Errorf("the lake %s is inside the source, which is never written to; choose a lake outside it", l.dir)
	case options.MetaColumns && source.Format != formatHudi:
		return nil, a, fmt.Errorf("%s is a Delta table, and only a Hudi table has meta columns; leave out --meta-columns", path)
	}
	source.MetaColumns = options.MetaColumns
	table := &Table{lake: l, name: name, id: w.table.id, source: source}
	a, err = table.branchOf(ctx, table.follower(folder, new(foreign.MemoryLedger)))
	return w, a, err
}

// folderAt takes a source or a destination: a local path, or an s3:// URL.
func (l *Lake) folderAt(place string) (foreign.Folder, error) {
	return foreign.At(place, l.cache.Files.Load)
}

// checkDestination refuses one among the lake's objects on S3, or in the source of an attached table. Every export passes through it.
func (l *Lake) checkDestination(ctx context.Context, dest string) error {
	folder, err := l.folderAt(dest)
	if err != nil {
		return err
	} else if own, _ := l.folderAt(l.settings.Data); l.settings.isOnS3() && own.Contains(folder) {
		return fmt.Errorf("%s is where the lake keeps its files; choose a place outside %s", dest, l.settings.Data)
	}
	return l.view(ctx, func(tx *meta.Tx) error {
		tables, err := tx.Tables()
		for _, t := range tables {
			if t.Source == nil {
				continue
			}
			if source, err := l.folderAt(t.Source.Path); err == nil && source.Contains(folder) {
				return fmt.Errorf("%s is in the source of the attached table %s, which is never written to; choose another place", dest, t.Name)
			}
		}
		return err
	})
}

// findSource tells the format of a folder, which the user has given as a path.
func findSource(ctx context.Context, folder foreign.Folder, path string) (*meta.Source, error) {
	// A table that has been converted keeps its old metadata, and one that is synced to Delta is read through that.
	for _, known := range [][2]string{{delta.Marker, FormatDelta}, {hudi.Marker, formatHudi}} {
		if has, err := folder.HasFolder(ctx, known[0]); has || err != nil {
			return &meta.Source{Format: known[1], Path: folder.String()}, err
		}
	}
	if isMissing(ctx, folder) {
		return nil, notFound("%s does not exist; give the folder of a Delta or Hudi table", path)
	}
	return nil, fmt.Errorf("%s is not a Delta or Hudi table, as it has neither %s nor %s; give the folder that has one, or load plain files with create",
		path, delta.Marker, hudi.Marker)
}

// isMissing is false if that cannot be told.
func isMissing(ctx context.Context, folder foreign.Folder) bool {
	if has, err := folder.HasFolder(ctx, "."); has || err != nil {
		return false
	}
	_, err := folder.Stamp(ctx, ".") // it may be a file
	return foreign.IsMissing(err)
}

// follower returns a new reader of the table's source.
func (t *Table) follower(folder foreign.Folder, ledger foreign.Ledger) *attached.Table {
	l, reader := t.lake, delta.NewReader(folder)
	if t.source.Format == formatHudi {
		reader = hudi.NewReader(folder, hudi.Options{ShowsMetaColumns: t.source.MetaColumns, Ledger: ledger, Cache: &l.cache})
	}
	return &attached.Table{ID: t.id, Source: folder, Reader: reader, Cache: &l.cache, NewSorter: func() *spill.Sorter {
		dir, _ := l.cache.Files.Load().Dir() // unlike the lake, it can be written to; if not, the sorter says so
		return &spill.Sorter{Dir: dir, Sizes: l.sortSizes}
	}}
}

// attachedNow returns an attached table with every commit that has returned.
func (t *Table) attachedNow(ctx context.Context) (attachedBranch, error) {
	follower, found := t.lake.followers.Load(t.id)
	if !found {
		folder, err := t.lake.folderAt(t.source.Path)
		if err != nil {
			return attachedBranch{}, err
		}
		follower, _ = t.lake.followers.LoadOrStore(t.id, t.follower(folder, &storedLedger{table: t}))
	}
	return t.branchOf(ctx, follower.(*attached.Table))
}

func (t *Table) branchOf(ctx context.Context, follower *attached.Table) (attachedBranch, error) {
	history, err := follower.Now(ctx)
	if errors.As(err, new(*view.SourceError)) && isMissing(ctx, follower.Source) {
		err = fmt.Errorf("the source of %s, %s, is missing; bring it back, or drop the table", t.name, t.source.Path)
	}
	return attachedBranch{history, ctx, t}, err
}
