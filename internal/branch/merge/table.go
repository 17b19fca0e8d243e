package merge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"lakefs-mount/internal/branch/merge/keyed"
	"lakefs-mount/internal/branch/merge/keyless"
	"lakefs-mount/internal/branch/merge/threeway"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/schema"
)

// tableMerge works out the version that a merge gives one table of the target.
type tableMerge struct {
	*merger
	*table
	*columns
	txn  *write.Txn
	head write.Head
	// adoptsNone means that the source's files may have field ids that mean something else on the target.
	adoptsNone  bool
	targetFiles []manifest.Entry // those of head, converted if need be
}

// errNoBase means that a table's base cannot tell what the two sides have changed.
var errNoBase = errors.New("the merge base does not fit the merged columns")

// mergeTable merges a table that both sides have. The target's is locked.
func (m *merger) mergeTable(ctx context.Context, t *table) error {
	txn := m.joint.NewTxn(m.joint.Lake.TableOf(t.on[targetSide].entry))
	_, err := txn.Run(ctx, func(ctx context.Context) (write.Result, error) {
		if err := txn.KeepDryRunFiles(ctx); err != nil {
			return write.Result{}, err
		}
		return txn.Commit(ctx, write.AllFiles, func(h write.Head) (write.Effect, error) {
			t.on[targetSide] = &version{lake: m.joint.Lake, entry: h.Entry, number: h.Entry.Head, commit: h.Commit, definition: h.Definition, files: h.Files, runs: h.Runs}
			if err := m.describe(ctx, t, &txn.Record); err != nil {
				return write.Effect{}, err
			}
			e, err := m.effect(ctx, t, txn, h)
			if err != nil || m.conflicts.err.Count > 0 || m.unsettled[t.origin] || !e.Touches {
				return write.Effect{LastSeq: h.Entry.LastSeq, Runs: h.Runs, Definition: h.Definition, Stale: e.Stale}, err
			}
			return e, nil
		})
	})
	if err != nil || m.conflicts.err.Count > 0 {
		return err
	}
	return m.findRecords(ctx, t)
}

func (m *merger) effect(ctx context.Context, t *table, txn *write.Txn, h write.Head) (e write.Effect, err error) {
	reason := "the branches have merged each other and settled a conflict differently"
	if !m.base.unsettled[t.origin] {
		reason = "the table has no earlier state that both sides share"
	}
	if t.on[baseSide] != nil {
		if e, err = (&tableMerge{merger: m, table: t, txn: txn, head: h}).effect(ctx); !errors.Is(err, errNoBase) {
			return e, err
		}
		reason = errNoBase.Error()
	}
	// Without a base there is no telling who changed what, so a preference takes one side's table whole.
	if differs, err := m.differ(ctx, t.on[targetSide], t.on[sourceSide]); !differs || err != nil {
		return write.Effect{}, err
	} else if m.prefer == threeway.Neither {
		return write.Effect{}, m.report(t, tableConflict(t, reason+"; make the two tables equal, or take one of them whole with --prefer"))
	}
	m.resolved++
	txn.Options.Noticef("%s: %s, so the %s's table is taken whole", t.label(), reason, m.prefer)
	if m.prefer == threeway.Target {
		return write.Effect{}, nil
	}
	t.on[baseSide] = t.on[targetSide]
	if e, err = (&tableMerge{merger: m, table: t, txn: txn, head: h}).effect(ctx); errors.Is(err, errNoBase) {
		return e, m.report(t, tableConflict(t, "the target's rows do not fit the source's columns; make the two tables equal"))
	}
	return e, err
}

func (t *tableMerge) effect(ctx context.Context) (e write.Effect, err error) {
	base, source, target := t.on[baseSide], t.on[sourceSide], t.on[targetSide]
	if err := cmp.Or(base.load(ctx), source.load(ctx)); err != nil {
		return e, err
	}
	if t.hasPrivateIDs() && target.definition.LastFieldID > base.definition.LastFieldID {
		return e, errNoBase // one id may name two columns
	}
	t.columns = mergeColumns(base.definition, source.definition, target.definition, t.merger.prefer)
	if len(t.columns.conflicts) == 0 {
		e, err = t.mergeFitting(ctx)
	}
	if misfit, isMisfit := errors.AsType[*view.ValueError](err); isMisfit {
		t.misfit(misfit)
	} else if err != nil {
		return e, err
	}
	t.merger.resolved += t.columns.resolved
	return e, t.report(t.table, t.columns.conflicts...)
}

// misfit notes the conflict between one side's values and the other's type, or its "not null".
func (t *tableMerge) misfit(fault *view.ValueError) {
	at := &field{Field: schema.Field{Name: fault.Column}}
	for f := range t.all() {
		if strings.Join(f.path(), ".") == fault.Column {
			at = f
		}
	}
	if errors.Is(fault, convert.ErrNull) {
		t.conflict(at, `one side made the column "not null", and the other has a row in which it is null; fill that in, or make the column nullable`)
	} else {
		t.conflict(at, fmt.Sprintf("one side changed the column's type, and the other has a value that does not fit (%v); mend it there, or alter both alike", fault.Err))
	}
}

// mergeFitting goes on once the schemas are known to be compatible.
func (t *tableMerge) mergeFitting(ctx context.Context) (e write.Effect, err error) {
	if err := t.checkConversions(ctx); err != nil || len(t.columns.conflicts) > 0 {
		return e, err
	}
	rows := threeway.Table{Txn: t.txn, Revision: t.head.Revision, Prefer: t.merger.prefer, Predicate: t.predicate}
	rows.Conflicts = func(c threeway.Conflict) error { return t.report(t.table, c) }
	if rows.Reinterprets, err = t.findRevived(ctx); err != nil || len(t.columns.conflicts) > 0 {
		return e, err
	}
	if e, err = t.define(ctx); err != nil {
		return e, err
	}
	rows.Definition = e.Definition
	rows.Definition.Schema = t.relaxed()
	for s, into := range slices.Backward([]*threeway.Side{&rows.Base, &rows.Source, &rows.Target}) { // a misfit in the base matters least
		if *into, err = t.side(ctx, side(s), rows.Definition); err != nil {
			return e, err
		}
	}
	if err := t.checkDrops(ctx); err != nil {
		return e, err
	}
	outcome, err := t.mergeRows(ctx, &rows)
	if err != nil {
		return e, err
	}
	t.columns.resolved += outcome.Resolved
	e.Inserted, e.Updated, e.Deleted = rows.Revision.Counts()
	e.Stale, e.LastSeq = outcome.Stale, rows.Revision.LastSeq
	e.Touches = e.Touches || e.Inserted+e.Updated+e.Deleted > 0 || len(outcome.Runs) > 0 // a tombstone alone is a change too
	if e.Touches {
		err = t.store(ctx, &e, &rows, outcome.Runs)
	}
	return e, err
}

func (t *tableMerge) mergeRows(ctx context.Context, rows *threeway.Table) (threeway.Outcome, error) {
	switch {
	case sameFiles(t.on[baseSide], t.on[sourceSide]) && !rows.Reinterprets:
		return threeway.Outcome{}, nil
	case t.unsettled != nil:
		if t.disputes[t.origin] == nil {
			t.disputes[t.origin] = threeway.Disputes{}
		}
		rows.Prefer, rows.Disputes = threeway.Base, t.disputes[t.origin]
	}
	rows.Base.Disputes = t.base.disputes[t.origin]
	if len(rows.Definition.Key) == 0 {
		return keyless.Merge(ctx, rows)
	}
	return keyed.Merge(ctx, rows)
}

// findRevived marks the fields that a restore has brought back after a drop. It returns threeway.Table.Reinterprets.
func (t *tableMerge) findRevived(ctx context.Context) (reinterprets bool, err error) {
	for f := range t.all() {
		for s := range f.on {
			if f.on[s] == nil && !f.revived {
				if f.revived, err = t.on[s].everHad(ctx, f.typedOn(sourceSide), f.typedOn(targetSide)); err != nil {
					return false, err
				}
			}
		}
		reinterprets = reinterprets || f.revived || len(t.head.Definition.Key) == 0 && (t.isRespelt(f, sourceSide) || t.isRespelt(f, targetSide))
	}
	return reinterprets, nil
}

// isRespelt reports whether a side has made a text by way of another type since the base, as 1 becomes 1.0 by way of a decimal.
func (t *tableMerge) isRespelt(f *field, s side) bool {
	base, v := t.on[baseSide], t.on[s]
	was, on := f.on[baseSide], f.typedOn(s)
	switch {
	case was == nil || on == nil || on.Type.Kind != schema.String:
		return false
	case v.descendsFrom(base) && len(v.definition.Conversions.After(base.number).Types(on.ID)) > 2:
		return true
	}
	types := v.definition.Conversions.Types(on.ID)
	return was.Type.Kind != schema.String && len(types) > 0 && types[len(types)-2].String() != was.Type.String()
}

// define returns the effect of the merged definition alone.
func (t *tableMerge) define(ctx context.Context) (e write.Effect, err error) {
	was := t.head.Definition
	lastID, err := t.renumber(ctx)
	if err != nil {
		return e, err
	}
	editor := evolve.NewEditor(t.merged(), lastID)
	editor.Conversion = t.conversion(targetSide)
	e = t.head.NoEffect()
	if e.Definition, err = write.NextDefinition(t.head.State, editor); err != nil {
		return e, err
	}
	d := &e.Definition
	options, settings := t.mergeOptions()
	d.Schema, d.LastFieldID, d.Twins, d.Options = t.merged(), lastID, t.twins, options
	if t.mergeAnnotations(d); !d.SameAnnotations(t.definitions[targetSide]) {
		settings = append(settings, "set properties or comments")
	}
	for f := range t.all() {
		if f.Required && t.mayMisfit(f, targetSide) { // changes/ shows a null for the value that did not fit
			d.OnceNull = append(slices.Clip(d.OnceNull), f.ID)
		}
	}
	e.Altered = append(t.steps(), settings...)
	e.Touches = len(settings) > 0 || !write.SameColumns(was.Schema, d.Schema)
	return e, nil
}

// hasPrivateIDs reports whether the source has taken field ids in a private lake, where the real lake's writers cannot see them.
func (t *tableMerge) hasPrivateIDs() bool {
	source := t.on[sourceSide]
	return source.lake.IsPrivate() && source.definition.LastFieldID > t.on[baseSide].definition.LastFieldID
}

// renumber gives a new id to each field that cannot keep the source's on the target, and returns the greatest id that is taken.
func (t *tableMerge) renumber(ctx context.Context) (lastID int32, err error) {
	base, source := t.on[baseSide], t.on[sourceSide]
	// The target may adopt files with a column that the source has dropped, so it must never use that id.
	lastID = max(t.head.Definition.LastFieldID, source.definition.LastFieldID)
	isPrivate := t.hasPrivateIDs()
	if !isPrivate && !t.anyField(func(f *field) bool { return f.hides(targetSide) }) {
		return lastID, nil
	}
	taken, err := t.txn.LastFieldID(ctx, t.head.State)
	clashes := isPrivate && taken > base.definition.LastFieldID
	lastID, t.adoptsNone = max(lastID, taken), clashes
	for f := range t.all() {
		if on := f.on[targetSide]; f.hides(targetSide) || clashes && f.ID > base.definition.LastFieldID && (on == nil || on.Untyped && on.ID != f.ID) {
			if lastID++; !clashes {
				t.addTwins(f.ID, lastID)
			}
			f.ID, f.revived = lastID, false
		}
	}
	if isPrivate {
		t.twins = t.head.Definition.Twins
	}
	return lastID, err
}
