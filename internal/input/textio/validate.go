package textio

import (
	"bytes"
	"cmp"
	"errors"
	"io"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/input/delimited"
	"lakefs-mount/internal/input/unpack"
)

// ErrCannotValidate means that the rest of a file cannot be judged before it is whole.
var ErrCannotValidate = errors.New("the file cannot be checked as it arrives")

// RowCheck looks at a file's batches in order. guessed marks the leaves in which a value so far may turn out to mean another.
type RowCheck func(b *batch.Batch, provisionalLeaves []bool) error

// Validator reads CSV or JSON while it is being written, and finds the faults that no later text can put right.
// It uses the parsers of Read, on whole records only. It is for one goroutine at a time, and ends with Close.
//
// Until there is enough text to find the header as Open does, the start is kept, and a fault counts only if every dialect has one.
type Validator struct {
	input    Input // with no bytes
	dest     Destination
	newCheck func() RowCheck
	stream   *unpack.Stream

	current   *validation // nil while the header is not known
	start     []byte      // all the text, while the header is not final
	nextSniff int         // the length of start at which to look for the final header; 0 once that is known
	last      byte        // of the text
	// credit is how many bytes may be scanned a second time. It grows with the text, which keeps the time linear.
	rescanBudget int
}

// NewValidator starts on an empty file. newCheck is called whenever the rows are read from the first again.
func NewValidator(in Input, dest Destination, newCheck func() RowCheck) *Validator {
	const firstSniff, firstBudget = 64 << 10, 32 << 20
	v := &Validator{input: in, dest: dest, newCheck: newCheck, nextSniff: firstSniff, rescanBudget: firstBudget}
	if v.input.Format.IsJSON() {
		v.input.Options = in.Options.forJSON()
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

// EndsMidLine reports whether the file is CSV whose last line so far has no end.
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
	case v.input.Format.IsJSON() || v.nextSniff == 0:
		return v.current.take(text)
	}
	if v.start = append(v.start, text...); len(v.start) >= v.nextSniff {
		if err := v.sniffFinalHeader(); !errors.Is(err, errNeedsMoreText) {
			return err
		}
	}
	if v.current != nil && v.current.take(text) == nil {
		return nil
	}
	const sniffCost = 32 // against a scan for the ends of records
	if v.current = nil; !bytes.ContainsAny(text, "\r\n") || !v.spend(sniffCost*len(v.start)) {
		return nil
	}
	return v.sniffProvisionalHeader()
}

// spend reports whether some bytes may be scanned again now.
func (v *Validator) spend(bytes int) bool {
	if bytes > v.rescanBudget {
		return false
	}
	v.rescanBudget -= bytes
	return true
}

// sniffProvisionalHeader goes on with the likeliest dialect in which the text so far is right, or fails if there is none.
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

var errNeedsMoreText = errors.New("the text has not arrived")

// sniffFinalHeader finds the header as Open will, and reads the rows again under it. It fails with errNeedsMoreText if that takes more text.
func (v *Validator) sniffFinalHeader() error {
	for v.nextSniff <= len(v.start) {
		v.nextSniff *= 2
	}
	hints := v.input.headerHints()
	start, err := readStart(bytes.NewReader(v.start), hints)
	if err != nil {
		return errNeedsMoreText
	}
	header, err := delimited.Sniff(start, false, hints)
	if err == nil {
		v.current, err = v.startValidation(header, v.start[header.End:])
		v.start, v.nextSniff = nil, 0
	}
	return err
}
