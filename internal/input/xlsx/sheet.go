package xlsx

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"lakefs-mount/internal/input/spelling"
)

// The limits of a sheet. maxColumns is Excel's. maxRows is above Excel's, since other programs write more rows.
const (
	maxColumns = 16384
	maxRows    = 16 << 20
)

// Text returns a sheet as text, with a line for each row and commas between cells. A text cell is in double quotes, with the
// escapes \" \\ \n and \r. Any other cell is unquoted, and is an error value or in the canonical form of package scalar.
func (w *Workbook) Text(sheet Sheet) (io.Reader, error) {
	d, err := w.open(sheet.part)
	return &sheetText{book: w, document: d}, err
}

type sheetText struct {
	book        *Workbook
	document    *document
	row, column int // the position of the current cell, from 1
	commas      int // how many have been written in this row
	cell        content
	value       []byte
	out         bytes.Buffer
	err         error
}

func (s *sheetText) Read(buffer []byte) (int, error) {
	for s.out.Len() < len(buffer) && s.err == nil {
		s.err = s.step()
	}
	if s.out.Len() == 0 {
		return 0, s.err
	}
	return s.out.Read(buffer)
}

func (s *sheetText) step() error {
	token, err := s.document.next()
	if token == nil && err == nil {
		return io.EOF
	}
	switch e, _ := token.(xml.StartElement); {
	case e.Name.Local == "row" && s.document.depth == 3:
		return s.startRow(attribute(e, "r"))
	case e.Name.Local == "c" && s.document.depth == 4:
		return s.addCell(e)
	}
	return err
}

func (s *sheetText) startRow(number string) (err error) {
	row := s.row + 1
	if number != "" {
		row, err = strconv.Atoi(number)
	}
	if err != nil || row <= s.row || row > maxRows {
		return damaged(fmt.Errorf("row %.20q follows row %d", number, s.row))
	}
	s.out.WriteString(strings.Repeat("\n", row-max(1, s.row)))
	s.row, s.column, s.commas = row, 0, 0
	return nil
}

func columnOf(reference string) (column int) {
	for i := 0; i < min(4, len(reference)) && reference[i]-'A' < 26; i++ {
		column = column*26 + int(reference[i]-'A') + 1
	}
	return column
}

func columnName(column int) string {
	if column == 0 {
		return ""
	}
	return columnName((column-1)/26) + string(rune('A'+(column-1)%26))
}

var escaper = strings.NewReplacer(`"`, `\"`, `\`, `\\`, "\n", `\n`, "\r", `\r`)

func (s *sheetText) addCell(e xml.StartElement) error {
	column, reference := s.column+1, attribute(e, "r")
	if reference != "" {
		column = columnOf(reference)
	}
	if column <= s.column || column > maxColumns {
		return damaged(fmt.Errorf("cell %.20q is out of place in row %d", reference, s.row))
	}
	s.column = column
	if err := s.document.readContent(&s.cell); err != nil {
		return err
	}
	isText, err := s.evaluate(attribute(e, "t"), attribute(e, "s"))
	if err != nil {
		return fmt.Errorf("cell %s%d: %w", columnName(column), s.row, err)
	}
	if len(s.value) == 0 {
		return nil
	}
	for ; s.commas < column-1; s.commas++ {
		s.out.WriteByte(',')
	}
	if isText {
		s.out.WriteString(`"` + escaper.Replace(string(s.value)) + `"`)
	} else {
		s.out.Write(s.value)
	}
	return nil
}

// evaluate sets s.value from the cell that has just been read, given its t and s attributes.
func (s *sheetText) evaluate(kind, style string) (isText bool, err error) {
	stored := s.cell.value
	if s.cell.hasText && (kind == "inlineStr" || len(bytes.TrimSpace(stored)) == 0) {
		stored, kind = s.cell.text, "inlineStr"
	}
	if isText = kind == "str" || kind == "inlineStr" || kind == "e"; !isText {
		stored = bytes.TrimSpace(stored)
	}
	switch s.value = s.value[:0]; {
	case s.cell.hasFormula && len(stored) == 0 && (!isText || !s.cell.hasValue && !s.cell.hasText),
		s.cell.hasFormula && s.book.isUncalculated && string(stored) == "0":
		return false, errors.New("its formula has no stored result; open the workbook in a spreadsheet program and save it")
	case len(stored) == 0:
	case kind == "e" && spelling.IsErrorValue(stored):
		s.value, isText = append(s.value, stored...), false
	case kind == "e":
		s.value, isText = append(s.value, "#ERROR!"...), false
	case isText, kind == "d": // "d" is an ISO 8601 date, which is parsed like text
		s.value, isText = append(s.value, stored...), true
	case kind == "s":
		index, err := strconv.Atoi(string(stored))
		if err != nil {
			return false, damaged(err)
		}
		s.value, err = s.book.strings.get(s.value, index)
		return true, err
	case kind == "b":
		truth, err := strconv.ParseBool(string(stored))
		if s.value = strconv.AppendBool(s.value, truth); err != nil {
			return false, damaged(err)
		}
	default:
		f := plainNumber
		if index, _ := strconv.Atoi(style); index >= 0 && index < len(s.book.formats) { // an absent style is 0
			f = s.book.formats[index]
		}
		if s.value, err = s.book.appendNumber(s.value, string(stored), f); err != nil {
			err = fmt.Errorf("%.40q cannot be read: %w; correct it", stored, err)
		}
	}
	return isText, err
}
