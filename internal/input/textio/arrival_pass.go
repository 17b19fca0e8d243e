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

// pass reads the records of an Arrival under one header.
type pass struct {
	*reading
	arrival *Validator
	cutter  cutter
	check   RowCheck
	guessed []atomic.Bool // by leaf

	rest       []byte // the text after the last whole record
	line, rows int64  // where rest starts
}

// startPass reads the text so far, from below the header. JSON has none.
func (a *Validator) startPass(header *delimited.Header, text []byte) (_ *pass, err error) {
	f := &File{Input: a.source, header: header}
	p := &pass{arrival: a, cutter: new(jsonCutter), line: 1, check: a.newCheck(), guessed: make([]atomic.Bool, len(a.target.Layout.Leaves))}
	if header != nil {
		p.cutter, p.line = csvCutter{&header.Dialect}, header.NextLine
	}
	if p.reading, err = f.newReading(a.target); err != nil {
		return nil, err
	}
	p.unsettled = p.addUnsettled
	return p, p.take(text)
}

// addUnsettled adds a value that a text may have, whatever the rest of the file shows.
func (p *pass) addUnsettled(b *rowBuilder, n *batch.Node, rep uint8, text []byte, origin spelling.Origin) error {
	value, isNull, err := b.parser.ParseUnsettled(b.value[:0], p.leaves[n.First].rules, &n.Field.Type, text, origin)
	switch b.value = value; {
	case err != nil:
		return b.fault(n, err)
	case isNull:
		return b.null(n, rep)
	case !scalar.IsBytes(n.Field.Type.Kind) && !p.guessed[n.First].Load():
		p.guessed[n.First].Store(true)
	}
	b.add(n, rep, value)
	return nil
}

// take reads the records that a text completes.
func (p *pass) take(text []byte) error {
	scanned := len(p.rest)
	switch p.rest = append(p.rest, text...); {
	case scanned > maxRecordBytes:
		return ErrCannotValidate
	case !bytes.ContainsAny(text, "\r\n}]"), !p.arrival.spend(scanned):
		return nil
	}
	blocks, end, cutErr := p.cut()
	if err := p.read(blocks); err != nil {
		return err
	}
	if end > 0 {
		p.rest = append(p.rest[:0], p.rest[end:]...)
	}
	// An object that lacks a brace or a quote never ends. A line's end is never inside a token.
	if lines := p.rest[:bytes.LastIndexByte(p.rest, '\n')+1]; cutErr == nil && p.arrival.source.Format.IsJSON() && len(lines) > 0 {
		cutErr = p.cutter.diagnose(lines)
	}
	if cutErr != nil {
		return fmt.Errorf("line %d: %w", p.line, cutErr)
	}
	return nil
}

// cut splits the whole records of rest into blocks, which are small so that one write keeps several cores busy.
func (p *pass) cut() (blocks []*block, end int, err error) {
	for size := max(1, blockBytes/8); err == nil; {
		text, length := p.rest[end:], 0
		if length, err = p.cutter.cut(text[:min(size, len(text))], false); length == 0 && err == nil && size < len(text) {
			length, err = p.cutter.cut(text, false)
		}
		if length == 0 {
			break
		}
		blocks = append(blocks, &block{text: text[:length], firstLine: p.line})
		end, p.line = end+length, p.line+delimited.CountLines(text[:length])
	}
	return blocks, end, err
}

// parsed is what a block gave before its fault, if it has one.
type parsed struct {
	batches []*batch.Batch
	err     error
}

func (p *pass) parseBlock(b *block) (out parsed) {
	rows := &rowBuilder{reading: p.reading, yield: func(some piece) error {
		out.batches = append(out.batches, some.rows)
		return nil
	}}
	if out.err = p.parse(b, rows); out.err == nil {
		out.err = rows.flush()
	}
	return out
}

// read parses blocks side by side, and returns the first fault in the order of the text.
func (p *pass) read(blocks []*block) error {
	if len(blocks) == 0 {
		return nil
	}
	results := make([]parsed, len(blocks))
	var running sync.WaitGroup
	for i := 1; i < len(blocks); i++ {
		running.Go(func() { results[i] = p.parseBlock(blocks[i]) })
	}
	results[0] = p.parseBlock(blocks[0])
	running.Wait()
	guessed := make([]bool, len(p.guessed))
	for i := range guessed {
		guessed[i] = p.guessed[i].Load()
	}
	for _, result := range results {
		for _, b := range result.batches {
			if err := p.check(b, guessed); err != nil {
				return err
			}
			p.rows += int64(b.Rows)
			p.batches.Put(b)
		}
		if result.err != nil {
			placeFault(result.err, p.rows)
			return result.err
		}
	}
	return nil
}
