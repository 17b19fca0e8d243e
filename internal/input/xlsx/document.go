package xlsx

import (
	"bufio"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"unicode/utf16"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/input/unpack"
)

// maxTextBytes is far more than the 32,767 characters that Excel allows in a cell.
const maxTextBytes = 1 << 20

var errLongText = fmt.Errorf("a cell or tag is longer than the limit of %d MiB; save the sheet as CSV", maxTextBytes>>20)

// document reads one XML part of the archive in bounded memory.
type document struct {
	*bufio.Reader
	decoder    *xml.Decoder
	depth      int
	tokenBytes int
}

func (w *Workbook) open(name string) (*document, error) {
	part := w.parts[name]
	if part == nil {
		return nil, damaged(fmt.Errorf("%s is missing", name))
	}
	// The stated size can be trusted, as package zip fails if a part exceeds it.
	if unpack.ExpandsTooFar(int64(min(part.CompressedSize64, 1<<62)), int64(min(part.UncompressedSize64, 1<<62))) {
		return nil, fmt.Errorf("%w; save the sheet as CSV", unpack.ErrExpansion)
	}
	r, err := part.Open() // it holds only memory, so it needs no Close
	if err != nil {
		return nil, damaged(err)
	}
	d := &document{Reader: bufio.NewReaderSize(r, 32<<10)}
	d.decoder = xml.NewDecoder(d)
	return d, nil
}

// ReadByte limits the size of a token, since the XML decoder holds each token in memory. The decoder never calls Read.
func (d *document) ReadByte() (byte, error) {
	if d.tokenBytes++; d.tokenBytes > maxTextBytes {
		return 0, errLongText
	}
	return d.Reader.ReadByte()
}

// next returns the next token, or nil at the end of a part that is complete and has the right checksum.
func (d *document) next() (xml.Token, error) {
	d.tokenBytes = 0
	token, err := d.decoder.RawToken()
	switch token.(type) {
	case xml.StartElement:
		d.depth++
	case xml.EndElement:
		d.depth--
	}
	switch {
	case err == nil, errors.Is(err, errLongText):
		return token, err
	case errors.Is(err, io.EOF) && d.depth == 0 && d.decoder.InputOffset() > 0:
		return nil, nil
	}
	return nil, damaged(err)
}

func (w *Workbook) eachElement(part string, visit func(*document, xml.StartElement) error) error {
	d, err := w.open(part)
	for err == nil {
		var token xml.Token
		if token, err = d.next(); token == nil {
			break
		}
		if element, starts := token.(xml.StartElement); starts {
			err = visit(d, element)
		}
	}
	return err
}

func attribute(e xml.StartElement, name string) string {
	for _, a := range e.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

func isSet(e xml.StartElement, name string) bool {
	value := attribute(e, name)
	return value == "1" || value == "true"
}

// content is what a cell or a shared string holds.
type content struct {
	text, value                   []byte // the contents of its <t> elements, and of its <v> element
	hasText, hasValue, hasFormula bool
}

func (d *document) readContent(c *content) error {
	*c = content{text: c.text[:0], value: c.value[:0]}
	isText, isValue, isPronunciation := false, false, false
	for outside := d.depth - 1; d.depth > outside; {
		token, err := d.next()
		if err != nil {
			return err
		}
		switch token := token.(type) {
		case nil:
			return damaged(io.ErrUnexpectedEOF)
		case xml.StartElement:
			name := token.Name.Local
			isText, isValue, isPronunciation = name == "t", name == "v", isPronunciation || name == "rPh"
			c.hasText, c.hasValue, c.hasFormula = c.hasText || isText, c.hasValue || isValue, c.hasFormula || name == "f"
		case xml.EndElement:
			isText, isValue, isPronunciation = false, false, isPronunciation && token.Name.Local != "rPh"
		case xml.CharData:
			if isText && !isPronunciation {
				c.text = append(c.text, token...)
			} else if isValue {
				c.value = append(c.value, token...)
			}
		}
		if len(c.text)+len(c.value) > maxTextBytes {
			return errLongText
		}
	}
	c.text, c.value = withoutEscapes(c.text), withoutEscapes(c.value)
	return nil
}

// escapes matches the _xHHHH_ sequences by which a workbook stores characters that XML cannot hold.
var escapes = base.LazyRegexp(`(?:_x[[:xdigit:]]{4}_)+`)

func withoutEscapes(text []byte) []byte {
	if !bytes.Contains(text, []byte("_x")) {
		return text
	}
	return escapes().ReplaceAllFunc(text, func(escaped []byte) []byte {
		var units []uint16
		for escape := range slices.Chunk(escaped, len("_x0000_")) {
			unit, _ := strconv.ParseUint(string(escape[2:6]), 16, 16)
			units = append(units, uint16(unit))
		}
		return []byte(string(utf16.Decode(units)))
	})
}
