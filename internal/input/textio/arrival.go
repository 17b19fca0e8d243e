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
type RowCheck func(b *batch.Batch, guessed []bool) error

// Validator reads CSV or JSON while it is being written, and finds the faults that no later text can put right.
// It uses the parsers of Read, on whole records only. It is for one goroutine at a time, and ends with Close.
//
// Until there is enough text to find the header as Open does, the start is kept, and a fault counts only if every dialect has one.
type Validator struct {
	source   Input // with no bytes
	target   Destination
	newCheck func() RowCheck
	stream   *unpack.Stream

	pass      *pass  // nil while the header is not known
	start     []byte // all the text, while the header is not final
	nextSniff int    // the length of start at which to look for the final header; 0 once that is known
	last      byte   // of the text
	// credit is how many bytes may be scanned a second time. It grows with the text, which keeps the time linear.
	credit int
}

// NewValidator starts on an empty file. newCheck is called whenever the rows are read from the first again.
func NewValidator(source Input, target Destination, newCheck func() RowCheck) *Validator {
	const firstSniff, firstCredit = 64 << 10, 32 << 20
	a := &Validator{source: source, target: target, newCheck: newCheck, nextSniff: firstSniff, credit: firstCredit}
	if a.source.Format.IsJSON() {
		a.source.Options = source.Options.forJSON()
	}
	a.stream = unpack.NewStream(a.source.Options.charset)
	return a
}

// Feed takes the file's next bytes. After an error it must not be called again.
func (a *Validator) Feed(more io.Reader) error {
	err := a.stream.Feed(more, a.take)
	switch {
	case errors.Is(err, unpack.ErrExpansion): // the ratio depends on how far the decoder has read ahead
		return ErrCannotValidate
	case err != nil && a.source.Format == JSON && a.pass != nil && a.pass.rows == 0:
		return cmp.Or(refuseKeyedObject(a.pass.rest, a.source.Known), placeBadBytes(err, a.pass.line, a.pass.rest))
	case a.pass != nil:
		return placeBadBytes(err, a.pass.line, a.pass.rest)
	}
	return placeBadBytes(err, 1, a.start)
}

// EndsMidLine reports whether the file is CSV whose last line so far has no end.
func (a *Validator) EndsMidLine() bool {
	return !a.source.Format.IsJSON() && a.last != 0 && a.last != '\n' && a.last != '\r'
}

// Close frees the decoders.
func (a *Validator) Close() { a.stream.Close() }

func (a *Validator) take(text []byte) (err error) {
	const creditPerByte = 16
	a.last, a.credit = text[len(text)-1], a.credit+creditPerByte*len(text)
	switch {
	case a.source.Format.IsJSON() && a.pass == nil:
		a.pass, err = a.startPass(nil, text)
		return err
	case a.source.Format.IsJSON() || a.nextSniff == 0:
		return a.pass.take(text)
	}
	if a.start = append(a.start, text...); len(a.start) >= a.nextSniff {
		if err := a.settleHeader(); !errors.Is(err, errNotArrived) {
			return err
		}
	}
	if a.pass != nil && a.pass.take(text) == nil {
		return nil
	}
	const sniffCost = 32 // against a scan for the ends of records
	if a.pass = nil; !bytes.ContainsAny(text, "\r\n") || !a.spend(sniffCost*len(a.start)) {
		return nil
	}
	return a.foreseeHeader()
}

// spend reports whether some bytes may be scanned again now.
func (a *Validator) spend(bytes int) bool {
	if bytes > a.credit {
		return false
	}
	a.credit -= bytes
	return true
}

// foreseeHeader goes on with the likeliest dialect in which the text so far is right, or fails if there is none.
func (a *Validator) foreseeHeader() error {
	headers, fault := delimited.Foresee(a.start, a.source.headerHints())
	for _, header := range headers {
		pass, err := a.startPass(header, a.start[header.End:])
		if err == nil || errors.Is(err, ErrCannotValidate) {
			a.pass = pass
			return err
		}
		fault = cmp.Or(fault, err)
	}
	return fault
}

var errNotArrived = errors.New("the text has not arrived")

// settleHeader finds the header as Open will, and reads the rows again under it. It fails with errNotArrived if that takes more text.
func (a *Validator) settleHeader() error {
	for a.nextSniff <= len(a.start) {
		a.nextSniff *= 2
	}
	hints := a.source.headerHints()
	start, err := readStart(bytes.NewReader(a.start), hints)
	if err != nil {
		return errNotArrived
	}
	header, err := delimited.Sniff(start, false, hints)
	if err == nil {
		a.pass, err = a.startPass(header, a.start[header.End:])
		a.start, a.nextSniff = nil, 0
	}
	return err
}
