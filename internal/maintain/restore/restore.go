// Package restore makes a new version of a table with the rows of an older one.
//
// A restore takes the old version's data files and key index as they are. That is exact whatever has happened to the
// types since, brings the tombstones along, and writes no data file. The work is all in finding the rows that differ,
// because only those count as changes, however the files have been compacted since. Rows that both versions have
// at one position of one file are not read.
package restore

import (
	"context"
	"reflect"
	"slices"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// Restore makes a new version with the rows, the schema and the tombstones of an older version. The table's options stay.
type Restore struct {
	Version string
}

// Run commits the operation, unless nothing differs.
func (op Restore) Run(ctx context.Context, table *lake.Table, options write.Options) (write.Result, error) {
	return op.RunIn(ctx, write.NewTxn(table, lake.OpRestore, options))
}

// RunIn is Run in a transaction that the caller has started.
func (op Restore) RunIn(ctx context.Context, txn *write.Txn) (write.Result, error) {
	return txn.Run(ctx, func(ctx context.Context) (write.Result, error) {
		return txn.Commit(ctx, write.AllFiles, func(h write.Head) (write.Effect, error) { return op.effect(ctx, txn, h) })
	})
}

func (op Restore) effect(ctx context.Context, txn *write.Txn, h write.Head) (e write.Effect, err error) {
	old, err := write.LeaseVersion(ctx, txn.Table, op.Version)
	if err != nil {
		return e, err
	}
	if e, err = diff(ctx, txn, &old, h); err != nil {
		return e, err
	}
	e.LastSeq = h.Entry.LastSeq
	e.Definition, e.Restored = restoredDefinition(&old, h.State), &old.Commit.Version
	runs := write.RunsIn(old.Definition, old.Runs)
	if e.Touches = len(e.Changes) > 0 || !reflect.DeepEqual(old.Definition.Schema, h.Definition.Schema); !e.Touches && old.Commit.TopRun != h.Commit.TopRun {
		same, err := keyed.SameTombstones(ctx, txn.Pending, runs, write.RunsIn(h.Definition, h.Runs), h.Entry.TombstonesFrom)
		e.Touches = !same || err != nil // a restore is one way to get rid of a damaged index
	}
	if !e.Touches { // the later writes may have cancelled out, but their transaction ids must stop counting
		same, err := write.SameTransactions(ctx, txn.Table.Lake, h.Entry, old.Commit.Version)
		if e.Touches = !same; err != nil {
			return e, err
		}
	}
	if !e.Touches || txn.Options.DryRun {
		return e, ctx.Err()
	}
	if write.HasSalvaged(old.Runs) {
		if runs, err = txn.RebuildIndex(ctx, old.Definition, old.Files, runs); err != nil {
			return e, err
		}
	}
	h.Runs = old.Runs
	err = txn.Persist(ctx, h, &e, runs)
	return e, err
}

// restoredDefinition returns the newest definition with the old version's columns and the description of its index. The
// later conversions stay on record, as changes/ needs them.
func restoredDefinition(v *write.Version, s write.State) meta.Definition {
	d, newest := s.Definition, s.Definition.Schema
	d.Schema, d.OlderRuns, d.DigestsFrom = v.Definition.Schema, v.Definition.OlderRuns, v.Definition.DigestsFrom
	if slices.ContainsFunc(manifest.Files(v.Files), func(f manifest.File) bool { return f.Written < d.DigestsFrom }) {
		d.DigestsFrom = s.Entry.Head + 2 // the restore may become the written version of such a file
	}
	reversal := reversalOf(newest.Fields, d.Schema.Fields)
	if len(reversal.From.Fields) > 0 && len(d.Conversions) > len(v.Definition.Conversions) || convert.HasUntyped(reversal.To.Fields...) {
		reversal.Version = s.Entry.Head + 1
		d.Conversions = append(slices.Clip(d.Conversions), reversal)
	}
	nulls := write.NewlyRequired(newest.Fields, d.Schema.Fields)
	for _, f := range d.Schema.Fields {
		if since := lake.FieldWithID(newest, f.ID); f.Type.Kind.IsInteger() && !f.Masked && (since == nil || since.Masked || !since.Type.Kind.IsInteger()) {
			nulls = append(nulls, f.ID)
		}
	}
	for _, id := range nulls {
		if !slices.Contains(d.OnceNull, id) {
			d.OnceNull = append(slices.Clip(d.OnceNull), id)
		}
	}
	return d
}

// reversalOf returns the conversion that takes the scalar fields of a newer schema back to their types in an older one.
func reversalOf(newer, older []schema.Field) (c convert.Conversion) {
	for _, was := range older {
		switch is := lake.FieldWithID(schema.Schema{Fields: newer}, was.ID); {
		case is == nil:
		case was.Type.Kind.IsNested():
			inner := reversalOf(is.Type.Fields, was.Type.Fields)
			c.From.Fields, c.To.Fields = append(c.From.Fields, inner.From.Fields...), append(c.To.Fields, inner.To.Fields...)
		case was.Type.String() != is.Type.String(), was.Untyped && !is.Untyped:
			c.From.Fields, c.To.Fields = append(c.From.Fields, *is), append(c.To.Fields, was)
		}
	}
	return c
}
