package sql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/internal/sql/transaction"
	"lakefs-mount/internal/write"
	"lakefs-mount/schema"
)

// rerun is what a session needs to run a transaction again after a conflict. That is safe while no result of its
// statements has been shown, as nobody can then have acted on one. A query's files are never streams, so they can be read again.
type rerun struct {
	statements  []parsed
	bytes       int
	isForbidden bool
	variables   []string // the case-folded names of those that the transaction sets
}

func (r *rerun) canRerun() bool { return !r.isForbidden }

func (r *rerun) forbidRerun() { r.statements, r.isForbidden = nil, true }

// record keeps a statement that is about to run. It makes the statement give no notice twice.
func (s *Session) record(ctx context.Context, p *parsed) error {
	const mostBytes = 16 << 20
	r := &s.txn.rerun
	setting, isSetting := p.statement.(*sqltext.Setting)
	if r.bytes += len(p.fragment.Text); r.isForbidden || s.ShowsUncommitted || r.bytes > mostBytes || isSetting && setting.Variable == "" {
		r.forbidRerun()
		return nil
	}
	if notice := p.options.Notice; notice != nil {
		noticed := new(sync.Map)
		p.options.Notice = func(text string) {
			if _, wasGiven := noticed.LoadOrStore(text, nil); !wasGiven {
				notice(text)
			}
		}
	}
	r.statements = append(r.statements, parsed{fragment: p.fragment, options: p.options}) // tokens take far more memory than text
	if !isSetting || slices.Contains(r.variables, schema.Fold(setting.Variable)) {
		return nil
	}
	name := schema.Fold(setting.Variable)
	r.variables = append(r.variables, name)
	return s.copyVariable(ctx, savedPrefix+name, name)
}

// savedPrefix starts the name of a variable that holds the value which another had at BEGIN.
const savedPrefix = "#before "

func (s *Session) copyVariable(ctx context.Context, to, from string) error {
	return s.engine.Exec(ctx, fmt.Sprintf("SET VARIABLE %s = getvariable(%s)", sqltext.Quote(to), sqltext.Literal(from)))
}

func (s *Session) forgetVariables() {
	for _, name := range s.txn.variables {
		_ = s.engine.Exec(context.Background(), "RESET VARIABLE "+sqltext.Quote(savedPrefix+name)) // it only takes memory
	}
}

// replay runs the transaction's statements again on a new snapshot.
func (s *Session) replay(ctx context.Context, printer func(*batch.Layout) Printer) error {
	t := s.txn
	fresh, err := transaction.Begin(ctx, s.lake, t.isDryRun)
	if err != nil {
		return err
	}
	t.discard()
	t.Transaction, t.hasWrites = fresh, false
	for _, name := range t.variables {
		if err := s.copyVariable(ctx, name, savedPrefix+name); err != nil {
			return err
		}
	}
	for _, kept := range t.statements {
		p, err := parse(kept.fragment, kept.options)
		if err == nil {
			_, err = s.step(ctx, p, printer)
		}
		if err != nil {
			return p.all.Blame(err)
		}
	}
	return nil
}

// commitRerun runs the transaction again and commits it, while it holds the write locks of all its tables, so that it cannot starve.
// Only what no lock covers can make it fail again: a table that is created or replaced, or a commit to an attached table.
func (s *Session) commitRerun(ctx context.Context, options write.Options) (result write.JointResult, err error) {
	const mostAttempts = 10
	for range mostAttempts {
		if result, err = s.commitLocked(ctx, options); !errors.Is(err, lake.ErrConflict) {
			break
		}
	}
	return result, err
}

func (s *Session) commitLocked(ctx context.Context, options write.Options) (result write.JointResult, err error) {
	locked := s.txn.TableIDs()
	ctx, unlock, err := s.txn.LockTables(ctx)
	if err != nil {
		return result, err
	}
	defer unlock()
	if err := s.replay(ctx, nil); err != nil { // a statement that prints has forbidden the rerun
		return result, err
	} else if s.txn.repeats == nil && !slices.Equal(s.txn.TableIDs(), locked) { // taking a further lock now might deadlock
		return result, lake.Errorf(lake.ErrConflict, "the transaction's tables keep being replaced, so it committed nothing; run it again")
	}
	return s.commitOnce(ctx, options)
}
