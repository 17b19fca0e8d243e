package write

import (
	"context"
	"errors"
	"syscall"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/input"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/write/keyed"
)

// Arrival checks a text file while it is being written into the mount, for errors that would make a write with default
// options refuse it. It is for one goroutine at a time, holds no lock or lease between calls, and ends with Close.
type Arrival struct {
	loader  *loader
	input   input.Input
	text    *input.Validator // nil before the first check, and once checking has stopped
	stopped bool
	ctx     context.Context // of the running Check
}

// NewArrival starts to check the input of an "append", an "upsert" or a "delete".
func NewArrival(table *lake.Table, operation string, file input.Input) *Arrival {
	op := map[string]loadOperation{lake.OpAppend: Append{}, lake.OpUpsert: Upsert{}, lake.OpDelete: Delete{}}[operation]
	return &Arrival{loader: newLoader(NewTxn(table, operation, Options{DryRun: true}), op, nil), input: file}
}

// Check reads on to the given size of the file, whose earlier bytes must not have changed. Its error is always the input's fault.
// If the lake fails, or the file is not text, checking stops, and the write itself will tell.
func (a *Arrival) Check(ctx context.Context, size int64) error {
	const magicBytes = 4 // which tell the format if the name does not
	if a.stopped || size < magicBytes {
		return nil
	}
	a.ctx = ctx
	fault := a.check(size)
	for fault != nil && a.text != nil && a.isRedefined() { // the file may fit the table as it is now
		a.text.Close()
		a.text = nil
		fault = a.check(size)
	}
	if errors.Is(fault, textio.ErrCannotValidate) || errors.As(fault, new(syscall.Errno)) || ctx.Err() != nil {
		a.Close()
		return nil //nolint:nilerr // the input is not at fault, and its commit checks it again
	}
	return fault
}

// EndsInLine reports whether the file is known to be CSV whose last line has no end.
func (a *Arrival) EndsInLine() bool { return a.text != nil && a.text.EndsMidLine() }

// Close stops the checking.
func (a *Arrival) Close() {
	if a.text != nil {
		a.text.Close()
	}
	a.text, a.stopped = nil, true
}

func (a *Arrival) check(size int64) error {
	if a.text == nil {
		if err := a.start(); err != nil {
			return err
		}
	}
	return a.text.Check(a.ctx, size)
}

func (a *Arrival) isRedefined() bool {
	txn := a.loader.txn
	return txn.readStart(a.ctx) != nil || txn.Start.Definition.Version != a.loader.definition.Version
}

// start prepares to read the file as the write will.
func (a *Arrival) start() (err error) {
	l := a.loader
	if l.inputs, err = Gather(a.ctx, l.txn, []input.Input{a.input}); err != nil {
		return err
	}
	if !l.inputs.IsText() || l.txn.readStart(a.ctx) != nil {
		return textio.ErrCannotValidate
	}
	if err := errors.Join(l.begin(l.txn.Start), l.setTextOptions()); err != nil {
		return err
	}
	dest, err := l.op.destination(a.ctx, l)
	if err != nil {
		return err
	}
	newCheck := func() textio.RowCheck { return func(*batch.Batch, []bool) error { return nil } }
	if l.isKeyed() {
		newValidator, err := keyed.NewValidators(l.options(dest.Layout), &dest, a.firstPresent)
		if err != nil {
			return err
		}
		newCheck = func() textio.RowCheck {
			validator := newValidator()
			return func(b *batch.Batch, guessed []bool) error { return l.locate(validator.Add(b, guessed)) }
		}
	}
	a.text = l.inputs.NewValidator(dest, newCheck)
	return nil
}

// firstPresent returns the first of some keys that the newest version has. A failed lookup finds nothing, as the write will
// repeat it.
func (a *Arrival) firstPresent(keys []string) string {
	ctx, done := lake.Reading(a.ctx)
	defer done()
	txn := a.loader.txn
	txn.Pending = storage.NewPending(ctx, txn.Table.Lake.Store, txn.Table.ID)
	h, err := txn.ReadHead(ctx, NoFiles)
	if err != nil || h.Definition.Version != a.loader.definition.Version {
		return ""
	}
	key, _ := h.keyedTable(h.Definition).FirstPresent(ctx, keys)
	return key
}
