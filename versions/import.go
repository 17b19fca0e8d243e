package versions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/dustin/go-humanize/english"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/external/attached"
	"lakefs-mount/internal/external/foreign"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/meta"
	"lakefs-mount/meta/lease"
	"lakefs-mount/schema"
)

// ImportOptions are the options of Lake.Import.
type ImportOptions struct {
	AttachOptions
	// History copies every version since the last that the source has lost, each with its number and time.
	History bool
	// These are as in CreateOptions. If one is nil, the source's is kept; if it is empty, there is none.
	Key, Precombine, PartitionBy []string
}

// Import makes a table of the lake's own from the Delta Lake or Hudi table in a local folder or at an s3:// URL.
// It appears whole, or not at all. Progress is told of rows, or with History, of versions. The result is the commit of its newest version.
func (l *Lake) Import(ctx context.Context, name, source string, options ImportOptions) (Result, error) {
	defer l.tidyUnborn()()
	defer l.tidyUnbornCache()
	w, from, err := l.startOn(ctx, name, source, options.AttachOptions)
	if err != nil {
		return Result{}, err
	}
	w.recorded.Operation = operationImport
	return w.run(ctx, func(ctx context.Context) (Result, error) {
		staging, end, err := w.stagingLake(ctx)
		if err != nil {
			return Result{}, err
		}
		defer end()
		r := replayer{from: from, to: &Table{lake: staging, name: name, id: w.table.id}, options: options, path: source}
		var result Result
		if err = r.run(ctx); err == nil {
			result, err = w.adopt(ctx, staging)
		}
		if result.Repeated || err != nil && !errors.Is(err, ErrOutcomeUnknown) {
			staging.discard(context.WithoutCancel(ctx), w.table.id)
		}
		return result, explainImport(from.explain(err))
	})
}

func explainImport(err error) error {
	if taken, isTaken := errors.AsType[*keyed.TakenKeyError](err); isTaken {
		return fmt.Errorf("the source has more than one row with the key %s, but here a key is unique in the whole table; "+
			"give more columns with --key, such as the partition's, or none with --key ''", taken.Key)
	}
	return err
}

// stagingLake returns one that writes its objects into the real lake, but whose metadata nobody else sees. A dry run's has its own objects too.
func (w *write) stagingLake(ctx context.Context) (staging *Lake, end func(), err error) {
	dir, err := os.MkdirTemp("", "lakefs-mount-")
	if err != nil {
		return nil, nil, err
	}
	l := w.table.lake
	staging = &Lake{dir: l.dir, store: l.store, board: l.board, sizes: l.sizes, sortSizes: l.sortSizes, folding: l.folding, format: formatVersion, drafts: new(lease.Holder)}
	if w.options.DryRun {
		staging.dir, staging.store, staging.board = dir, storage.Local(dir), lease.Folder(dir)
	}
	end = func() {
		staging.drafts.Release()
		_ = os.RemoveAll(dir)
	}
	if err = meta.Create(ctx, dir); err == nil {
		staging.db, err = meta.Open(dir)
	}
	if err != nil {
		end()
	}
	return staging, end, err
}

// discard does its best to delete the objects of a table that never got its name. Vacuum finds the rest.
func (l *Lake) discard(ctx context.Context, table string) {
	names, _ := l.store.List(ctx, table)
	for _, name := range names {
		_ = l.store.Delete(ctx, name)
	}
}

// adopt gives the lake the staged table in one transaction, which is the commit.
func (w *write) adopt(ctx context.Context, staging *Lake) (result Result, err error) {
	l := w.table.lake
	err = l.transact(ctx, w.options.DryRun, func(tx *meta.Tx) error {
		s, err := w.inspect(tx)
		if err != nil {
			return err
		} else if s.receipt != nil {
			result = w.result(*s.receipt, true)
			return nil
		}
		return staging.view(ctx, func(staged *meta.Tx) error {
			entry, err := staging.findTable(staged, w.table.name)
			if err != nil {
				return err
			}
			last, err := staged.Commit(entry.ID, entry.Head)
			last.ID, last.TxnID, last.Message = cmp.Or(w.options.CommitID, last.ID), w.options.TxnID, cmp.Or(w.options.Message, last.Message)
			if result = w.result(last, false); err != nil || w.options.DryRun {
				return err
			}
			return l.adopt(tx, staged, entry, last)
		})
	})
	return result, unknownIfInDoubt(err, "list the tables before you retry")
}

func (l *Lake) adopt(tx, staged *meta.Tx, entry meta.Table, last meta.Commit) error {
	format := max(formatTended, formatOfTable(entry))
	if isExtended, err := staged.HasExtended(entry.ID); err != nil {
		return err
	} else if isExtended {
		format = formatExtended
	}
	err := errors.Join(l.upgrade(tx, format), tx.Adopt(staged, entry), tx.PutCommit(entry.ID, last))
	if entry.First > 0 {
		err = errors.Join(err, tx.PutGaps(entry.ID, manifest.SpanSet{{Last: entry.First - 1}}))
	}
	if last.TxnID != "" {
		err = errors.Join(err, tx.PutReceipt(entry.ID, last))
	}
	return err
}

// roles returns the key, precombine and partition columns of an import, which are given by their names in its newest version, as its first calls them.
func (o *ImportOptions) roles(first, newest foreign.Columns) (create CreateOptions, err error) {
	if len(newest.Rules) > 0 {
		o.notice("all values are imported, but later writes must do without %s, as tables here have no such rules", english.OxfordWordSeries(newest.Rules, "and"))
	}
	key, precombine, partitionBy := o.Key, o.Precombine, o.PartitionBy
	if key == nil {
		key = newest.Key
	}
	if precombine == nil && len(key) > 0 {
		precombine = newest.Precombine
	}
	for i := 0; i < len(newest.PartitionBy) && o.PartitionBy == nil; i++ {
		name := newest.PartitionBy[i]
		f, isOld := earlierColumn(first, newest, name)
		if isOld && !f.Type.Kind.IsFloat() && len(partitionBy) < view.MaxPartitionColumns {
			partitionBy = append(partitionBy, name)
		} else {
			o.notice("%q is kept as a column, but not as a partition: a table has at most %d, none a float, and each in one type from its first version on",
				name, view.MaxPartitionColumns)
		}
	}
	create.Key, create.Precombine, create.PartitionBy = slices.Clone(key), slices.Clone(precombine), slices.Clone(partitionBy)
	for _, names := range [][]string{create.Key, create.Precombine, create.PartitionBy} {
		for i, name := range names {
			if f, isOld := earlierColumn(first, newest, name); isOld {
				names[i] = f.Name
			} else if newest.Schema.Find(name) >= 0 {
				return create, fmt.Errorf("the source's oldest version lacks %q or has it in another type, so it cannot be a key, precombine or partition column; "+
					"choose another, or leave out --history", name)
			}
		}
	}
	return create, create.check()
}

func earlierColumn(earlier, later foreign.Columns, name string) (*schema.Field, bool) {
	column := later.Schema.Find(name)
	if column < 0 {
		return nil, false
	}
	f, isOld := attached.LineageOf(earlier, later, true).Was[later.Schema.Fields[column].ID]
	return f, isOld && (f.Type.Kind.IsNested() || convert.Widens(&f.Type, &later.Schema.Fields[column].Type))
}
