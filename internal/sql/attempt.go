package sql

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/input/spelling"
	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/schema"
)

// attempt is how a statement types the columns of its files. If that turns out wrong, it starts again with another.
type attempt struct {
	// maySample lets a large file have the types of its start, which saves a pass over it.
	maySample bool
	// needsFullInference means that those have turned out wrong.
	needsFullInference bool
	// selfTyped has the folded names of columns that keep their own types, as some value does not fit the table's. The statement may drop its row.
	selfTyped []string
	// hasFailed means that the fault came while rows were computed, so that nothing is committed.
	hasFailed bool
}

// requestFullInference returns the error that ends the attempt.
func (a *attempt) requestFullInference() error {
	a.needsFullInference = true
	return errors.New("the start of a file does not show its types")
}

func (r *run) dispatchUntilTyped(ctx context.Context) (Outcome, error) {
	switch r.statement.(type) {
	case *sqltext.Query, *sqltext.Insert, *sqltext.Edit:
		r.maySample = true
	}
	var misfit error // it has the file and the row, which the fault of a later attempt lacks
	for {
		outcome, err := r.dispatch(ctx, r.statement)
		switch {
		case err == nil || !r.hasFailed || ctx.Err() != nil:
			return outcome, err
		case r.maySample && (r.needsFullInference || r.confirmTypes(ctx, true) != nil):
			r.maySample = false
		default:
			fault := r.retypeMisfit(ctx)
			if fault == nil {
				return outcome, cmp.Or(misfit, err)
			}
			misfit = cmp.Or(misfit, fault)
		}
		r.files, r.hasFailed = nil, false
	}
}

// confirmTypes surveys the files that were glanced at: all, or those that no scan has read.
func (r *run) confirmTypes(ctx context.Context, all bool) error {
	for _, f := range r.files {
		if f == nil || !f.isSampled || f.isRetyped || !all && f.isScanned.Load() {
			continue
		}
		reader, err := f.takeReader(ctx)
		if err != nil {
			return f.explain(err)
		}
		isWrong := reader.SampleWasWrong(ctx)
		if f.idle.Store(reader); isWrong {
			return r.requestFullInference()
		}
	}
	return nil
}

// retypeMisfit signatures for a number or a date in a file that does not fit the type which the table gave its column. It frees that, and returns the fault.
func (r *run) retypeMisfit(ctx context.Context) error {
	for _, f := range r.files {
		if f == nil || !f.text.Rules().AllowPlain() { // SQL's casts know nothing of the options
			continue
		}
		names, unused := map[string]string{}, slices.Repeat([]bool{true}, len(f.layout.Columns))
		for _, c := range f.imposed {
			if field := &f.layout.Schema.Fields[c.column]; scalar.IsNumber(field.Type.Kind) || field.Type.Kind == schema.Date {
				names[field.Name], unused[c.column] = schema.Fold(c.name), false
			}
		}
		if len(names) == 0 {
			continue
		}
		err := f.feed(ctx, unused, func(*batch.Batch) error { return nil })
		if fault, isOfValue := errors.AsType[*convert.RowError](err); isOfValue && names[fault.Column] != "" {
			r.selfTyped = append(r.selfTyped, names[fault.Column])
			return err
		}
	}
	return nil
}

var errNotPlain = errors.New("only the file's reader can tell what this number means")

// checkSelfTyped fails at a value that would get into the table as another number than append makes of it:
// a float that may have been 1.23457E+14, or a text like 1.000, which may be a thousand.
func (f *file) checkSelfTyped(rows *batch.Batch) error {
	const leastRounded = 1e11
	for _, column := range f.selfTyped {
		n := f.layout.Node(column)
		for c, i := &rows.Columns[n.First], 0; i < c.Values(); i++ {
			switch kind, value := n.Field.Type.Kind, c.Value(i); {
			case kind == schema.Float64 && math.Abs(math.Float64frombits(batch.Uint(value))) >= leastRounded,
				kind == schema.String && !spelling.IsPlainNumber(spelling.Trim(value)):
				return errNotPlain
			}
		}
	}
	return nil
}

// printWhenTyped returns a printer that prints nothing which another attempt would have to take back.
func (r *run) printWhenTyped(ctx context.Context, layout *batch.Layout) Printer {
	for _, f := range r.files {
		if f != nil && f.isSampled {
			return &holdingPrinter{run: r, ctx: ctx, layout: layout, held: layout.NewBatch()}
		}
	}
	return r.print(layout)
}

// holdingPrinter keeps a small result until it is complete. Before it prints a larger one, it confirms the types.
type holdingPrinter struct {
	run     *run
	ctx     context.Context
	layout  *batch.Layout
	held    *batch.Batch
	printer Printer
}

func (p *holdingPrinter) Write(rows *batch.Batch) error {
	const mostBytes = 4 << 20
	if p.printer != nil {
		return p.printer.Write(rows)
	}
	if p.held.Append(rows); p.held.Bytes() < mostBytes {
		return nil
	}
	return p.release(true)
}

func (p *holdingPrinter) release(isRunning bool) error {
	if err := p.run.confirmTypes(p.ctx, isRunning); err != nil {
		return err
	}
	p.run.maySample, p.printer = false, p.run.print(p.layout) // there is no other attempt now
	if p.held.Rows == 0 {
		return nil
	}
	return p.printer.Write(p.held)
}

func (p *holdingPrinter) Close() error {
	if p.printer == nil {
		if err := p.release(false); err != nil {
			return err
		}
	}
	return p.printer.Close()
}
