package external

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/external/attached"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// Import copies a Delta Lake, Hudi or Iceberg table into a native table. It builds the table in a staging
// lake, so that it appears whole or not at all.
type Import struct {
	From Attach
	// History copies every version after the last one that the source has lost, each with its number and time.
	History bool
	// These are as in write.Create. A nil list keeps the source's columns, and an empty list means none.
	Key, Precombine, PartitionBy []string
}

// Run commits the operation. The result is the commit of the table's newest version.
func (op Import) Run(ctx context.Context, tree *read.Tree, name string, options write.Options) (write.Result, error) {
	defer tree.CleanupIfNotCreated()()
	defer tree.RemoveCacheIfNotCreated()
	from, err := op.From.open(ctx, tree, name, options)
	if err != nil {
		return write.Result{}, err
	}
	id := from.table.ID
	txn := write.NewCreateTxn(&lake.Table{Lake: tree.Lake, Name: name, ID: id}, 0, nil, options)
	return txn.Run(ctx, func(ctx context.Context) (write.Result, error) {
		staging, end, err := tree.NewStaging(ctx, options.DryRun)
		if err != nil {
			return write.Result{}, err
		}
		defer end()
		im := importer{Import: op, from: from, to: &lake.Table{Lake: staging, Name: name, ID: id}, options: options}
		var result write.Result
		if err = im.run(ctx); err == nil {
			result, err = commitStaged(ctx, txn, staging)
		}
		if result.Repeated || err != nil && !errors.Is(err, lake.ErrOutcomeUnknown) {
			deleteObjects(context.WithoutCancel(ctx), staging, id)
		}
		return result, explainImport(from.asNotFound(err))
	})
}

func explainImport(err error) error {
	if taken, isTaken := errors.AsType[*keyed.DuplicateKeyError](err); isTaken {
		return fmt.Errorf("the source has more than one row with the key %s, but here a key is unique in the whole table; "+
			"give more columns with --key, such as the partition's, or none with --key ''", taken.Key)
	}
	return err
}

// deleteObjects tries to delete the objects of a table that was never committed. Vacuum removes any that remain.
func deleteObjects(ctx context.Context, l *lake.Lake, table string) {
	names, _ := storage.Names(ctx, l.Store, table)
	for _, name := range names {
		_ = l.Store.Delete(ctx, name)
	}
}

// commitStaged commits the import, by copying the staged table's metadata into the lake in one transaction.
func commitStaged(ctx context.Context, txn *write.Txn, staging *lake.Lake) (result write.Result, err error) {
	l := txn.Table.Lake
	err = l.Transact(ctx, txn.Options.DryRun, func(tx *meta.Tx) error {
		s, err := txn.Inspect(tx)
		if err != nil {
			return err
		} else if s.Repeats != nil {
			result = write.ResultOf(*s.Repeats, txn.Options, true)
			return nil
		}
		return staging.View(ctx, func(staged *meta.Tx) error {
			entry, err := staging.FindTable(staged, txn.Table.Name)
			if err != nil {
				return err
			}
			last, err := staged.Commit(entry, entry.Head)
			last.ID, last.TxnID, last.Message = cmp.Or(txn.Options.CommitID, last.ID), txn.Options.TxnID, cmp.Or(txn.Options.Message, last.Message)
			last.User = cmp.Or(txn.Options.User, last.User)
			if result = write.ResultOf(last, txn.Options, false); err != nil || txn.Options.DryRun {
				return err
			}
			return copyMetadata(tx, staged, entry, last, txn.Options)
		})
	})
	return result, lake.UnknownIfInDoubt(err, "list the tables before you retry")
}

func copyMetadata(tx, staged *meta.Tx, entry meta.Table, last meta.Commit, options write.Options) error {
	// The commits have the source's times, so only the name log can tell since when the lake has had the table.
	record := meta.Commit{ID: last.ID, Time: tx.Now().UnixMicro(), Operation: lake.OpImport, Version: last.Version, Rows: last.Rows}
	record.User, record.Message = cmp.Or(options.User, lake.ProcessUser()), options.Message
	record.Unchanged = last.Operation == lake.OpImport
	err := errors.Join(tx.LogName(entry, "", entry.Name, record), tx.Adopt(staged, entry), tx.PutCommit(entry.ID, last))
	if entry.First > 0 {
		err = errors.Join(err, tx.PutGaps(entry.ID, manifest.SpanSet{{Last: entry.First - 1}}))
	}
	if last.TxnID != "" {
		err = errors.Join(err, tx.PutTxnRecord(entry.ID, last))
	}
	return err
}

// newCreate chooses the key, precombine and partition columns. They are given by their names in the newest version, and returned by their
// names in the first imported version.
func (im *importer) newCreate(first, newest tablelog.Columns) (create write.Create, err error) {
	if len(newest.Rules) > 0 {
		im.options.Noticef("all values are imported, but later writes must do without %s, as tables here have no such rules", english.OxfordWordSeries(newest.Rules, "and"))
	}
	key, precombine, partitionBy := im.Key, im.Precombine, im.PartitionBy
	if key == nil {
		key = newest.Key
	}
	if precombine == nil && len(key) > 0 {
		precombine = newest.Precombine
	}
	for i := 0; i < len(newest.PartitionBy) && im.PartitionBy == nil; i++ {
		name := newest.PartitionBy[i]
		f, isOld := earlierColumn(first, newest, name)
		if isOld && !f.Type.Kind.IsFloat() && len(partitionBy) < view.MaxPartitionColumns {
			partitionBy = append(partitionBy, name)
		} else {
			im.options.Noticef("%q is kept as a column, but not as a partition: a table has at most %d, none a float, and each in one type from its first version on",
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
	return create, create.Check()
}

// earlierColumn returns the field of an earlier schema that has become a named column. It reports false if there is none, or if its type
// has changed other than by widening.
func earlierColumn(earlier, later tablelog.Columns, name string) (*schema.Field, bool) {
	column := later.Schema.Find(name)
	if column < 0 {
		return nil, false
	}
	f, isOld := attached.CompareSchemas(earlier, later, true).Previous[later.Schema.Fields[column].ID]
	return f, isOld && (f.Type.Kind.IsNested() || convert.Widens(&f.Type, &later.Schema.Fields[column].Type))
}
