package write

import (
	"context"
	"errors"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/meta"
)

// A field id names one column on every branch, so that a merge can tell a renamed column from a new one. A write therefore takes
// its new ids above those of the table's relatives. It does not hold their locks, so its commit checks that it still may.

// LastFieldID returns the number above which the write may take new field ids for the table in a state.
func (t *Txn) LastFieldID(ctx context.Context, s State) (int32, error) {
	if t.newEntry != nil {
		return s.Definition.LastFieldID, nil
	}
	taken, err := meta.Query(ctx, t.Table.Lake, func(tx *meta.Tx) (int32, error) { return lake.LastFieldIDOfRelatives(tx, s.Entry) })
	t.lastFieldID = max(taken, s.Definition.LastFieldID)
	return t.lastFieldID, err
}

// newEditor starts an edit of the schema of the table in a state.
func (t *Txn) newEditor(ctx context.Context, s State) (*evolve.Editor, error) {
	last, err := t.LastFieldID(ctx, s)
	return evolve.NewEditor(s.Definition.Schema, last), err
}

// checkFieldIDs fails if a relative has meanwhile taken an id that a definition gives to a new field.
func (t *Txn) checkFieldIDs(tx *meta.Tx, s State, next meta.Definition) error {
	if t.lastFieldID == 0 || next.LastFieldID <= max(t.lastFieldID, s.Definition.LastFieldID) || t.Options.DryRun {
		return nil
	}
	taken, err := lake.LastFieldIDOfRelatives(tx, s.Entry)
	if err == nil && taken > t.lastFieldID {
		return &redefinedError{s}
	}
	return err
}

// IsRedefined reports whether a commit has failed only because its new field ids were taken, so that it should be made again.
func IsRedefined(err error) bool { return errors.As(err, new(*redefinedError)) }

// commitAfresh is Commit for an effect that can be worked out again.
func (t *Txn) commitAfresh(ctx context.Context, needs Needs, effectOn func(Head) (Effect, error)) (Result, error) {
	for {
		if result, err := t.Commit(ctx, needs, effectOn); !IsRedefined(err) {
			return result, err
		}
		t.Pending.Discard(ctx)
	}
}
