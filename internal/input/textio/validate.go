package textio

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/input/delimited"
	"lakefs-mount/internal/input/spelling"
	"lakefs-mount/internal/input/unpack"
)

// ErrCannotValidate means that the rest of a file cannot be validated until the file is complete.
var ErrCannotValidate = errors.New("the file cannot be validated until it is complete")

// RowCheck is called with a file's batches in order. provisionalLeaves marks the leaves in which some value so
// far may be read differently once the file is complete.
type RowCheck func(b *batch.Batch, provisionalLeaves []bool) error

// Validator validates CSV or JSON incrementally, while the file is being written. It reports only errors that no later text
// can fix, so it never refuses a prefix of a file that Read accepts. It is not safe for concurrent use, and must be closed.
//
// It runs the cutter and parsers of Read over each completed record, and drops the rows; the write parses the
// file again. Until the header is final, an error counts only if it occurs under every dialect. A value counts
// as invalid only if it is so under every decimal mark and date order.
type Validator struct {
	input    Input // its Bytes is nil
	dest     Destination
	newCheck func() RowCheck
	stream   *unpack.Stream

	current   *validation // nil while the header is not known
	start     []byte      // all the text so far, until the header is final
	nextSniff int         // the length of start at which to try for the final header; 0 once it is found, and for JSON
	last      byte        // the last byte of the text so far
	// rescanBudget is how many bytes may be scanned again. It grows with the text, which keeps the total time linear.
	rescanBudget int
}

// NewValidator starts on an empty file. It calls newCheck each time that it restarts from the first row, as under a new dialect.
func NewValidator(in Input, dest Destination, newCheck func() RowCheck) *Validator {
	const firstSniff, firstBudget = 64 << 10, 32 << 20
	v := &Validator{input: in, dest: dest, newCheck: newCheck, nextSniff: firstSniff, rescanBudget: firstBudget}
	if v.input.Format.IsJSON() {
		v.input.Options, v.nextSniff = in.Options.forJSON(), 0
	}
	v.stream = unpack.NewStream(v.input.Options.charset)
	return v
}

// Feed takes the file's next bytes. After an error it must not be called again.
func (v *Validator) Feed(more io.Reader) error {
	err := v.stream.Feed(more, v.take)
	switch {
	case errors.Is(err, unpack.ErrExpansion): // the ratio depends on how far the decoder has read ahead
		return ErrCannotValidate
	case err != nil && v.input.Format == JSON && v.current != nil && v.current.rows == 0:
		return cmp.Or(refuseKeyedObject(v.current.rest, v.input.Known), withLineNumber(err, v.current.line, v.current.rest))
	case v.current != nil:
		return withLineNumber(err, v.current.line, v.current.rest)
	}
	return withLineNumber(err, 1, v.start)
}

// EndsMidLine reports whether the file is CSV and its last line so far has no line end.
func (v *Validator) EndsMidLine() bool {
	return !v.input.Format.IsJSON() && v.last != 0 && v.last != '\n' && v.last != '\r'
}

// Close frees the decoders.
func (v *Validator) Close() { v.stream.Close() }

func (v *Validator) take(text []byte) (err error) {
	const budgetPerByte = 16
	v.last, v.rescanBudget = text[len(text)-1], v.rescanBudget+budgetPerByte*len(text)
	switch {
	case v.input.Format.IsJSON() && v.current == nil:
		v.current, err = v.startValidation(nil, text)
		return err
	case v.nextSniff == 0:
		return v.current.take(text)
	}
	if v.start = append(v.start, text...); len(v.start) >= v.nextSniff {
		if start, err := readStart(bytes.NewReader(v.start), v.input.headerHints()); err == nil {
			return v.sniffFinalHeader(start)
		}
		for v.nextSniff <= len(v.start) { // Open would look at more text than there is so far
			v.nextSniff *= 2
		}
	}
	if v.current != nil && v.current.take(text) == nil {
		return nil
	}
	const sniffCost = 32 // relative to a scan for record boundaries
	if v.current = nil; !bytes.ContainsAny(text, "\r\n") || !v.spend(sniffCost*len(v.start)) {
		return nil
	}
	return v.sniffProvisionalHeader()
}

// spend takes bytes from rescanBudget, and reports whether there were enough.
func (v *Validator) spend(bytes int) bool {
	if bytes > v.rescanBudget {
		return false
	}
	v.rescanBudget -= bytes
	return true
}

// sniffProvisionalHeader continues with the most likely dialect under which the text so far is valid. It fails if there is none.
func (v *Validator) sniffProvisionalHeader() error {
	headers, failure := delimited.SniffPrefix(v.start, v.input.headerHints())
	for _, header := range headers {
		pass, err := v.startValidation(header, v.start[header.End:])
		if err == nil || errors.Is(err, ErrCannotValidate) {
			v.current = pass
			return err
		}
		failure = cmp.Or(failure, err)
	}
	return failure
}

// sniffFinalHeader finds the header that Open will find in the same start, and validates the rows again under it.
func (v *Validator) sniffFinalHeader(start []byte) error {
	header, err := delimited.Sniff(start, false, v.input.headerHints())
	if err == nil {
		v.current, err = v.startValidation(header, v.start[header.End:])
		v.start, v.nextSniff = nil, 0
	}
	return err
}

// validation validates a file's records under one header.
type validation struct {
	*readState
	validator *Validator
	cutter    cutter
	check     RowCheck

	rest       []byte // the text after the last whole record
	line, rows int64  // the line at which rest starts, and the number of rows before it
}

// startValidation validates the text so far, which starts below the header. header is nil for JSON.
func (v *Validator) startValidation(header *delimited.Header, text []byte) (_ *validation, err error) {
	f, p := &File{Input: v.input, header: header}, &validation{validator: v, check: v.newCheck()}
	if p.readState, err = f.newReadState(v.dest); err != nil {
		return nil, err
	}
	p.cutter, p.line = f.newCutter()
	p.provisional = make([]atomic.Bool, len(p.leaves))
	return p, p.take(text)
}

// addProvisional adds one possible value of a text, and fails only if no conventions make the text valid.
func (b *rowBuilder) addProvisional(n *batch.Node, rep uint8, text []byte, syntax spelling.Syntax) error {
	value, isNull, err := b.parser.ParseProvisional(b.value[:0], b.leaves[n.First].rules, &n.Field.Type, text, syntax)
	switch b.value = value; {
	case err != nil:
		return b.valueError(n, err)
	case isNull:
		return b.null(n, rep)
	case !scalar.IsBytes(n.Field.Type.Kind) && !b.provisional[n.First].Load():
		b.provisional[n.First].Store(true)
	}
	b.add(n, rep, value)
	return nil
}

// take appends text and validates the records that it completes.
func (v *validation) take(text []byte) error {
	scanned := len(v.rest)
	switch v.rest = append(v.rest, text...); {
	case scanned > maxRecordBytes:
		return ErrCannotValidate
	case !bytes.ContainsAny(text, "\r\n}]"), !v.validator.spend(scanned):
		return nil
	}
	blocks, end, cutErr := v.cut()
	if err := v.read(blocks); err != nil {
		return err
	}
	if end > 0 {
		v.rest = append(v.rest[:0], v.rest[end:]...)
	}
	// An object that lacks a brace or a quote never ends, so check its syntax. A line end is never inside a token, so whole lines are safe.
	if lines := v.rest[:bytes.LastIndexByte(v.rest, '\n')+1]; cutErr == nil && v.validator.input.Format.IsJSON() && len(lines) > 0 {
		cutErr = v.cutter.diagnose(lines)
	}
	if cutErr != nil {
		return fmt.Errorf("line %d: %w", v.line, cutErr)
	}
	return nil
}

// cut splits the whole records in rest into blocks. They are small, so that one write call keeps several cores busy.
func (v *validation) cut() (blocks []*block, end int, err error) {
	for size := max(1, blockBytes/8); err == nil; {
		text, length := v.rest[end:], 0
		if length, err = v.cutter.cut(text[:min(size, len(text))], false); length == 0 && err == nil && size < len(text) {
			length, err = v.cutter.cut(text, false)
		}
		if length == 0 {
			break
		}
		blocks = append(blocks, &block{text: text[:length], firstLine: v.line})
		end, v.line = end+length, v.line+delimited.CountLines(text[:length])
	}
	return blocks, end, err
}

// read parses blocks concurrently, and returns the first error in the order of the text.
func (v *validation) read(blocks []*block) error {
	if len(blocks) == 0 {
		return nil
	}
	batches, errs := make([][]*batch.Batch, len(blocks)), make([]error, len(blocks))
	parse := func(i int) {
		rows := &rowBuilder{readState: v.readState, yield: func(some parseResult) error {
			batches[i] = append(batches[i], some.rows)
			return nil
		}}
		if errs[i] = v.parse(blocks[i], rows); errs[i] == nil {
			errs[i] = rows.flush()
		}
	}
	var running sync.WaitGroup
	for i := 1; i < len(blocks); i++ {
		running.Go(func() { parse(i) })
	}
	parse(0)
	running.Wait()
	provisionalLeaves := make([]bool, len(v.provisional))
	for i := range provisionalLeaves {
		provisionalLeaves[i] = v.provisional[i].Load()
	}
	for i, err := range errs {
		for _, b := range batches[i] {
			if err := v.check(b, provisionalLeaves); err != nil {
				return err
			}
			v.rows += int64(b.Rows)
			v.batches.Put(b)
		}
		if err != nil {
			offsetRow(err, v.rows)
			return err
		}
	}
	return nil
}
