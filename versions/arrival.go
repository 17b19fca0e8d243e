package versions

import (
	"context"
	"errors"
	"syscall"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/input/source"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/internal/write/stage"
	"lakefs-mount/meta"
)

// Arrival checks a text file that is still being written, for faults that will make a write with no options refuse it.
// It is for the mount, and for one goroutine at a time. It holds no lock or lease between calls, and ends with Close.
type Arrival struct {
	write   write
	text    *source.Arrival // nil before the first check, and once checking has stopped
	stopped bool
	ctx     context.Context // of the running Check
}

// Arrival starts to check the file of an "append", an "upsert" or a "delete".
func (t *Table) Arrival(operation string, input Input) *Arrival {
	mode := map[string]keyed.Mode{operationAppend: keyed.Append, operationUpsert: keyed.Upsert, operationDelete: keyed.Delete}[operation]
	return &Arrival{write: write{table: t, operation: operation, mode: mode, inputs: []Input{input}, options: WriteOptions{DryRun: true}}}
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
	if errors.Is(fault, textio.ErrUnchecked) || errors.As(fault, new(syscall.Errno)) || ctx.Err() != nil {
		a.Close()
		return nil //nolint:nilerr // the input is not at fault, and its commit checks it again
	}
	return fault
}

// EndsInLine reports whether the file is known to be CSV whose last line has no end.
func (a *Arrival) EndsInLine() bool { return a.text != nil && a.text.EndsInLine() }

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

func (a *Arrival) newest() (s state, err error) {
	err = a.write.table.lake.view(a.ctx, func(tx *meta.Tx) (err error) {
		s, err = a.write.inspect(tx)
		return err
	})
	return s, err
}

func (a *Arrival) isRedefined() bool {
	s, err := a.newest()
	return err != nil || s.definition.Version != a.write.definition.Version
}

// start sets the reading up as write.load does.
func (a *Arrival) start() error {
	w := &a.write
	inputs, err := w.gather(a.ctx)
	if err != nil {
		return err
	}
	if !inputs.IsText() {
		return textio.ErrUnchecked
	}
	if w.start, err = a.newest(); err != nil {
		return textio.ErrUnchecked
	}
	w.definition = w.start.definition
	if err := errors.Join(w.checkDefinition(), w.settleText(inputs)); err != nil {
		return err
	}
	target, err := w.target(a.ctx, inputs)
	if err != nil {
		return err
	}
	newCheck := func() textio.RowCheck { return func(*batch.Batch, []bool) error { return nil } }
	if w.isKeyed() {
		if newCheck, err = a.keyChecks(inputs, &target); err != nil {
			return err
		}
	}
	a.text = inputs.Arrival(target, newCheck)
	return nil
}

func (a *Arrival) keyChecks(inputs *source.Set, target *source.Target) (func() textio.RowCheck, error) {
	newScreen, err := keyed.NewScreens(a.write.keyedOptions(stage.Options{Table: target.Layout}), target, a.firstHeld)
	return func() textio.RowCheck {
		screen := newScreen()
		return func(b *batch.Batch, guessed []bool) error {
			err := screen.Add(b, guessed)
			if fault, isOfRow := errors.AsType[*keyed.RowError](err); isOfRow {
				return inputs.Blame(fault.Ordinal, fault.Column, fault.Err)
			}
			return err
		}
	}, err
}

// firstHeld looks keys up in the newest version. A lookup that fails finds nothing, as the write will repeat it.
func (a *Arrival) firstHeld(keys []string) string {
	ctx, done := Reading(a.ctx)
	defer done()
	w := &a.write
	w.draft = storage.NewDraft(ctx, w.table.lake.store, w.table.id)
	s, err := w.startTurn(ctx)
	if err != nil || s.definition.Version != w.definition.Version {
		return ""
	}
	key, _ := s.keyedTable(s.definition).FirstHeld(ctx, keys)
	return key
}
