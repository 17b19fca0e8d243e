package versions

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"lakefs-mount/internal/attached"
	"lakefs-mount/internal/delta"
	"lakefs-mount/internal/extsort"
	"lakefs-mount/internal/foreign"
	"lakefs-mount/internal/hudi"
	"lakefs-mount/internal/storage"
	"lakefs-mount/meta"
)

const formatHudi = "hudi"

// Source is the Delta Lake or Hudi table that an attached one shows.
type Source struct {
	Format      string `json:"format"` // "delta" or "hudi"
	Path        string `json:"path"`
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

// Attach makes a table that shows the Delta Lake or Hudi table in a folder, and follows its commits. Nothing is
// copied, and the source is never written to. Every write to the table but a drop fails with ErrAttached.
// The result has the source's newest version.
func (l *Lake) Attach(ctx context.Context, name, source string, options AttachOptions) (Result, error) {
	defer l.tidyUnborn()()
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

// startOn prepares the making of a table from a source, and reads that as it is now.
func (l *Lake) startOn(ctx context.Context, name, path string, options AttachOptions) (w *write, a attachedBranch, err error) {
	if w, err = l.newCreate(name, []Input{{Path: path}}, CreateOptions{WriteOptions: options.WriteOptions}); err != nil {
		return nil, a, err
	}
	source, err := findSource(ctx, path)
	switch {
	case err != nil:
		return nil, a, err
	case storage.IsWithin(l.dir, source.Path):
		return nil, a, fmt.Errorf("the lake %s is inside the source, which is never written to; choose a lake outside it", l.dir)
	case options.MetaColumns && source.Format != formatHudi:
		return nil, a, fmt.Errorf("%s is a Delta table, and only a Hudi table has meta columns; leave out --meta-columns", path)
	}
	source.MetaColumns = options.MetaColumns
	table := &Table{lake: l, name: name, id: w.table.id, source: source}
	a, err = table.branchOf(ctx, table.follower(new(foreign.MemoryLedger)))
	return w, a, err
}

// spareSources refuses a destination in the source of an attached table.
func (l *Lake) spareSources(ctx context.Context, dest string) error {
	return l.view(ctx, func(tx *meta.Tx) error {
		tables, err := tx.Tables()
		for _, t := range tables {
			if t.Source != nil && storage.IsWithin(dest, t.Source.Path) {
				return fmt.Errorf("%s is in the source of the attached table %s, which is never written to; choose another place", dest, t.Name)
			}
		}
		return err
	})
}

// findSource tells the format of a folder.
func findSource(ctx context.Context, path string) (*meta.Source, error) {
	if strings.Contains(path, "://") {
		return nil, fmt.Errorf("%s is a URL, but a source is a local folder", path)
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	// A table that has been converted keeps its old metadata, and one that is synced to Delta is read through that.
	for _, known := range [][2]string{{delta.Marker, FormatDelta}, {hudi.Marker, formatHudi}} {
		switch _, err := foreign.Folder(absolute).Stat(ctx, known[0]); {
		case err == nil:
			return &meta.Source{Format: known[1], Path: absolute}, nil
		case !foreign.IsMissing(err):
			return nil, err
		}
	}
	if !exists(absolute) {
		return nil, notFound("%s does not exist; give the folder of a Delta or Hudi table", path)
	}
	return nil, fmt.Errorf("%s is not a Delta or Hudi table, as it has neither %s nor %s; give the folder that has one, or load plain files with create",
		path, delta.Marker, hudi.Marker)
}

// follower returns a new reader of the table's source.
func (t *Table) follower(ledger foreign.Ledger) *attached.Table {
	l, folder := t.lake, foreign.Folder(t.source.Path)
	reader := delta.NewReader(folder)
	if t.source.Format == formatHudi {
		reader = hudi.NewReader(folder, hudi.Options{ShowsMetaColumns: t.source.MetaColumns, Ledger: ledger, Cache: &l.cache})
	}
	return &attached.Table{ID: t.id, Reader: reader, Cache: &l.cache, NewSorter: func() *extsort.Sorter {
		dir, _ := l.cache.Files.Load().Dir() // unlike the lake, it can be written to; if not, the sorter says so
		return &extsort.Sorter{Dir: dir, Sizes: l.sortSizes}
	}}
}

// attachedNow returns an attached table with every commit that has returned.
func (t *Table) attachedNow(ctx context.Context) (attachedBranch, error) {
	follower, found := t.lake.followers.Load(t.id)
	if !found {
		follower, _ = t.lake.followers.LoadOrStore(t.id, t.follower(&storedLedger{table: t}))
	}
	return t.branchOf(ctx, follower.(*attached.Table))
}

func (t *Table) branchOf(ctx context.Context, follower *attached.Table) (attachedBranch, error) {
	history, err := follower.Now(ctx)
	if foreign.IsMissing(err) && !exists(t.source.Path) {
		err = fmt.Errorf("the source of %s, %s, is missing; bring it back, or drop the table", t.name, t.source.Path)
	}
	return attachedBranch{history, ctx, t}, err
}
