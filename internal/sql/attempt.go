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

// attempt is how a statement types the columns of its files. If the types turn out wrong, the statement starts
// again with another attempt, before it has printed or stored anything.
type attempt struct {
	// maySample lets each large CSV or JSON file take the types of its first rows, which saves an inference pass.
	maySample bool
	// needsFullInference means that the sampled types have turned out wrong.
	needsFullInference bool
	// selfTyped holds the case-folded names of the columns that keep their inferred types, because some value does not
	// fit the table's type. That is no error if the statement leaves the value's row out.
	selfTyped []string
	// hasFailed means that the error came while rows were being computed, so nothing has been committed.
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
	var misfit error // this error names the file and the row, which the error of a later attempt does not
	for {
		outcome, err := r.dispatch(ctx)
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
		r.files, r.hasFailed = map[string]*file{}, false
	}
}

// confirmTypes checks the sampled types against the whole files. Unless all is set, it skips the files whose scans have checked them.
func (r *run) confirmTypes(ctx context.Context, all bool) error {
	for _, f := range r.files {
		if f == nil || !f.isSampled || f.isRetyped || !all && f.typeCheck.isDone() {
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

// retypeMisfit looks in the files for a number or a date that does not fit the type of the table's column. It
// makes that column self-typed for the next attempt, and returns the value's error.
func (r *run) retypeMisfit(ctx context.Context) error {
	for _, f := range r.files {
		if f == nil || !f.text.Rules.AllowPlain() { // DuckDB's casts would ignore a decimal comma, a date pattern or texts for null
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
		err := f.feed(ctx, unused, discard)
		if fault, isOfValue := errors.AsType[*convert.RowError](err); isOfValue && names[fault.Column] != "" {
			r.selfTyped = append(r.selfTyped, names[fault.Column])
			return err
		}
	}
	return nil
}

var errNotPlain = errors.New("only the file's reader can tell what this number means")

// checkSelfTyped fails at a value that DuckDB would store as a different number than append would: a float that
// may have been written as 1.23457E+14, or a text like 1.000, which may mean a thousand.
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

// holdingPrinter holds a small result back until it is complete. Before it starts to print a larger result, it confirms the types.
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
	p.run.maySample, p.printer = false, p.run.print(p.layout) // once rows are printed, there can be no other attempt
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
