package sql

import (
	"cmp"
	"context"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/write"
)

// excuse lets the error of a transaction's statement pass if an earlier run of the script, with the same transaction id, has got
// beyond the transaction. Such a statement meets what the script wrote later. ROLLBACK leaves no record, so it is not known yet
// how the transaction ends. If it ends with COMMIT and is no repeat, that fails with the error.
func (s *Session) excuse(ctx context.Context, p parsed, failure error) error {
	if p.options.TxnID == "" || ctx.Err() != nil {
		return failure
	} else if s.txn.repeats == nil {
		if wasReached, err := write.WasReached(write.InScript(ctx, s.script), s.lake.Lake, p.options.TxnID); !wasReached || err != nil {
			return failure
		}
	}
	s.txn.excused = cmp.Or(s.txn.excused, p.all.Blame(failure))
	s.txn.forbidRerun()
	p.options.Noticef("a statement of a transaction was skipped, as an earlier run with this --txn-id got further, and it now fails: %v", failure)
	return nil
}

// watchedPrinter notes whether a result has begun to be printed. An error is then not excused, as it cuts the result short.
type watchedPrinter struct {
	Printer
	isUsed bool
}

func (p *watchedPrinter) Write(rows *batch.Batch) error {
	p.isUsed = true
	return p.Printer.Write(rows)
}

func (p *watchedPrinter) Close() error {
	p.isUsed = true
	return p.Printer.Close()
}
