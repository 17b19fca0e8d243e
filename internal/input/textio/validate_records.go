package textio

import (
	"bytes"
	"fmt"
	"sync"
	"sync/atomic"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/input/delimited"
	"lakefs-mount/internal/input/spelling"
)

// validation validates a file's records under one header.
type validation struct {
	*readState
	validator         *Validator
	cutter            cutter
	check             RowCheck
	provisionalLeaves []atomic.Bool // see RowCheck

	rest       []byte // the text after the last whole record
	line, rows int64  // the line at which rest starts, and the number of rows before it
}

// startValidation validates the text so far, which starts below the header. header is nil for JSON.
func (v *Validator) startValidation(header *delimited.Header, text []byte) (_ *validation, err error) {
	f := &File{Input: v.input, header: header}
	p := &validation{validator: v, cutter: new(jsonCutter), line: 1, check: v.newCheck(), provisionalLeaves: make([]atomic.Bool, len(v.dest.Layout.Leaves))}
	if header != nil {
		p.cutter, p.line = csvCutter{&header.Dialect}, header.NextLine
	}
	if p.readState, err = f.newReadState(v.dest); err != nil {
		return nil, err
	}
	p.provisional = p.addProvisional
	return p, p.take(text)
}

// addProvisional adds one possible value of a text, and fails only if no conventions make the text valid.
func (v *validation) addProvisional(b *rowBuilder, n *batch.Node, rep uint8, text []byte, syntax spelling.Syntax) error {
	value, isNull, err := b.parser.ParseProvisional(b.value[:0], v.leaves[n.First].rules, &n.Field.Type, text, syntax)
	switch b.value = value; {
	case err != nil:
		return b.valueError(n, err)
	case isNull:
		return b.null(n, rep)
	case !scalar.IsBytes(n.Field.Type.Kind) && !v.provisionalLeaves[n.First].Load():
		v.provisionalLeaves[n.First].Store(true)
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

// parsed holds a block's batches, up to its first error.
type parsed struct {
	batches []*batch.Batch
	err     error
}

func (v *validation) parseBlock(b *block) (out parsed) {
	rows := &rowBuilder{readState: v.readState, yield: func(some parseResult) error {
		out.batches = append(out.batches, some.rows)
		return nil
	}}
	if out.err = v.parse(b, rows); out.err == nil {
		out.err = rows.flush()
	}
	return out
}

// read parses blocks concurrently, and returns the first error in the order of the text.
func (v *validation) read(blocks []*block) error {
	if len(blocks) == 0 {
		return nil
	}
	results := make([]parsed, len(blocks))
	var running sync.WaitGroup
	for i := 1; i < len(blocks); i++ {
		running.Go(func() { results[i] = v.parseBlock(blocks[i]) })
	}
	results[0] = v.parseBlock(blocks[0])
	running.Wait()
	provisionalLeaves := make([]bool, len(v.provisionalLeaves))
	for i := range provisionalLeaves {
		provisionalLeaves[i] = v.provisionalLeaves[i].Load()
	}
	for _, result := range results {
		for _, b := range result.batches {
			if err := v.check(b, provisionalLeaves); err != nil {
				return err
			}
			v.rows += int64(b.Rows)
			v.batches.Put(b)
		}
		if result.err != nil {
			offsetRow(result.err, v.rows)
			return result.err
		}
	}
	return nil
}
