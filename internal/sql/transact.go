package sql

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/internal/sql/transaction"
	"lakefs-mount/internal/write"
	"lakefs-mount/meta"
)

// openTransaction is a session's state from BEGIN to COMMIT or ROLLBACK.
type openTransaction struct {
	*transaction.Transaction // nil once a statement has failed

	isReadOnly, isDryRun bool
	hasWrites            bool
	// repeats is the result of an earlier run with the same transaction id. If it is set, the writes are skipped.
	repeats *write.JointResult
	// excused is the first error that excuse has let pass.
	excused error

	rerun
}

// InTransaction reports whether a transaction is open, and whether one of its statements has failed.
func (s *Session) InTransaction() (isOpen, hasFailed bool) {
	return s.txn != nil, s.txn != nil && s.txn.Transaction == nil
}

func (s *Session) begin(ctx context.Context, b *sqltext.Begin, options write.Options) error {
	if s.txn != nil {
		return errors.New("a transaction is open already, and they cannot be nested")
	}
	txn, err := transaction.Begin(ctx, s.lake, options.DryRun)
	if err == nil {
		s.txn = &openTransaction{Transaction: txn, isReadOnly: b.IsReadOnly, isDryRun: options.DryRun}
	}
	return err
}

var errNoTransaction = errors.New("no transaction is open; start one with BEGIN")

// Rollback ends the open transaction, if there is one, and discards its writes.
func (s *Session) Rollback() {
	if s.txn != nil {
		s.txn.discard()
		s.forgetVariables()
		s.txn = nil
	}
}

func (t *openTransaction) discard() {
	if t.Transaction != nil {
		t.Close()
		t.Transaction = nil
	}
}

// Fail discards the writes of the open transaction, if there is one, because of an error. The transaction stays open, and
// refuses all statements until it is ended, so that none which was meant to be part of it commits alone.
func (s *Session) Fail(cause error) error {
	if isOpen, hasFailed := s.InTransaction(); cause == nil || !isOpen || hasFailed {
		return cause
	}
	if s.txn.discard(); errors.Is(cause, lake.ErrConflict) { // its text says so
		return cause
	}
	return fmt.Errorf("%w\nthe transaction was rolled back, so none of its writes were committed", cause)
}

// runInside runs a statement of the open transaction.
func (s *Session) runInside(ctx context.Context, p parsed, printer func(*batch.Layout) Printer) (Outcome, error) {
	if s.txn.Transaction == nil {
		return Outcome{}, errors.New("the transaction has failed, so this was not run; end it with ROLLBACK")
	} else if err := s.txn.admit(p.statement); err != nil {
		return Outcome{}, err
	}
	if err := s.record(ctx, &p); err != nil {
		return Outcome{}, err
	}
	var out watchedPrinter
	watched := func(layout *batch.Layout) Printer {
		s.txn.forbidRerun()
		out.Printer = printer(layout)
		return &out
	}
	outcome, err := s.step(ctx, p, watched)
	if errors.Is(err, lake.ErrConflict) && s.txn.canRerun() { // a purge has come between
		err = s.replay(ctx, watched)
	}
	if err != nil && !out.isUsed {
		err = s.excuse(ctx, p, err)
	}
	return outcome, err
}

// admit refuses a statement that the transaction cannot take.
func (t *openTransaction) admit(statement sqltext.Statement) error {
	const format = "%s cannot be part of a transaction, as it %s; run it before BEGIN or after COMMIT"
	switch statement.(type) {
	case *sqltext.Vacuum:
		return fmt.Errorf(format, "VACUUM", "cannot be rolled back")
	case *sqltext.Optimize:
		return fmt.Errorf(format, "OPTIMIZE", "changes files, and a transaction commits only rows")
	case *sqltext.Restore:
		return fmt.Errorf(format, "RESTORE", "undoes commits")
	case *sqltext.Undrop:
		return fmt.Errorf(format, "UNDROP TABLE", "undoes a commit")
	}
	if t.isReadOnly && isWrite(statement) {
		return errors.New("the transaction is READ ONLY; leave that out of BEGIN to write")
	}
	return nil
}

func isWrite(statement sqltext.Statement) bool {
	switch statement.(type) {
	case *sqltext.Insert, *sqltext.Edit, *sqltext.Create, *sqltext.Alter, *sqltext.Rename, *sqltext.Drop:
		return true
	}
	return false
}

// step runs a statement on the transaction's private tables.
func (s *Session) step(ctx context.Context, p parsed, printer func(*batch.Layout) Printer) (outcome Outcome, err error) {
	t := s.txn
	ctx, done := t.Context(ctx)
	defer done()
	switch {
	case !isWrite(p.statement) || t.hasWrites:
		p.options.IfVersion = nil
	default: // only now is it known that the transaction id is this transaction's, as one that only reads takes none
		t.hasWrites = true
		if t.repeats, err = t.Repeated(write.InScript(ctx, s.script), p.options); err != nil {
			return outcome, err
		}
	}
	if t.repeats != nil && isWrite(p.statement) {
		return outcome, nil
	} else if err := t.CheckPurges(ctx, t.hasWrites); err != nil {
		return outcome, err
	}
	ctx = write.InTransaction(ctx, p.options.TxnID)
	p.options.TxnID, p.options.DryRun = "", false // these are the commit's
	switch outcome, err = s.execute(ctx, t.Tree, p, printer); {
	case err != nil:
		return Outcome{}, t.Explain(ctx, err)
	case p.options.IfVersion != nil:
		t.Pin(outcome.Table)
	}
	if outcome.Stale > 0 { // the statement has learnt of newer rows or tombstones
		t.Raise(transaction.Read, outcome.Table)
		p.options.Noticef("%s has ignored %s, as it has newer ones", outcome.Table, english.Plural(int(outcome.Stale), "stale row", ""))
	}
	if outcome.IsUncommitted = outcome.Table != ""; !s.ShowsUncommitted {
		return Outcome{}, nil
	}
	return outcome, nil
}

// commit ends the open transaction, whether it succeeds or not.
func (s *Session) commit(ctx context.Context, options write.Options) (Outcome, error) {
	t := s.txn
	if t == nil {
		return Outcome{}, errNoTransaction
	}
	defer s.Rollback()
	switch {
	case t.Transaction == nil:
		return Outcome{}, errors.New("the transaction had failed, so it has ended with nothing committed")
	case t.excused != nil && t.repeats == nil:
		return Outcome{}, s.Fail(t.excused)
	case !t.hasWrites:
		return Outcome{}, nil
	}
	result, err := s.commitOnce(ctx, options)
	if errors.Is(err, lake.ErrConflict) && t.canRerun() {
		result, err = s.commitRerun(ctx, options)
	}
	if err == nil {
		return Outcome{Committed: &result}, nil
	} else if errors.Is(err, lake.ErrOutcomeUnknown) {
		return Outcome{}, err
	}
	return Outcome{}, s.Fail(err)
}

func (s *Session) commitOnce(ctx context.Context, options write.Options) (write.JointResult, error) {
	if s.txn.repeats != nil {
		return *s.txn.repeats, nil
	}
	ctx, done := s.txn.Context(ctx)
	defer done()
	return s.txn.Commit(write.InScript(ctx, s.script), options)
}

// use tells the open transaction, if there is one, that the statement depends on some names.
func (r *run) use(ctx context.Context, access transaction.Access, names ...string) error {
	if r.txn == nil {
		return nil
	}
	return r.txn.Use(ctx, access, names...)
}

// noteRead notes that a query refers to a table, which the statement has found under a name.
func (r *run) noteRead(name string, entry meta.Table) {
	if r.txn != nil {
		r.txn.Raise(transaction.Read, name)
	} else if entry.ID != "" && !slices.ContainsFunc(r.tablesRead, func(t meta.Table) bool { return t.ID == entry.ID }) {
		r.tablesRead = append(r.tablesRead, entry)
	}
}

// accessToWritten returns how the statement depends on the table that it writes, apart from what its queries read.
func (r *run) accessToWritten() transaction.Access {
	switch s := r.statement.(type) {
	case *sqltext.Create: // it leaves a table that exists alone
		return transaction.Append
	case *sqltext.Insert:
		if !s.Overwrites {
			return transaction.Append
		}
	}
	return transaction.Read
}

// committedTable opens a table for time travel or its history, which lack the writes of the open transaction.
func (r *run) committedTable(ctx context.Context, name sqltext.Name) (*read.Table, error) {
	table, err := r.table(ctx, name)
	if err != nil || r.txn == nil {
		return table, err
	}
	table, err = r.txn.Committed(ctx, table)
	return table, name.At.Blame(err)
}
