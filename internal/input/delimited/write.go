package delimited

import (
	"bytes"
	"cmp"
	"strings"
)

// DialectToWrite returns a dialect that reads back under these hints. Without quotes to protect commas, the default delimiter is a tab.
func (h *Hints) DialectToWrite() Dialect {
	d := Dialect{Delimiter: cmp.Or(h.Delimiter, h.DefaultDelimiter), Quoting: *cmp.Or(h.Quoting, &standard)}
	if h.Delimiter == 0 && !d.HasQuotes() {
		d.Delimiter = '\t'
	}
	return d
}

// DelimiterLine returns the "sep=" line that Sniff needs to find the delimiter of an export, or "" if it needs none.
func (h *Hints) DelimiterLine(start []byte, isWhole bool) string {
	d := h.DialectToWrite()
	if h.Delimiter != 0 || h.HeaderLine > 0 {
		return ""
	}
	plain := *h
	plain.Skip = Skip{} // the filler lines have not been inserted yet
	if found, err := Sniff(start, isWhole, plain); err == nil && (found.Delimiter == d.Delimiter || len(found.Names) == 0) {
		return ""
	}
	return "sep=" + string(d.Delimiter) + "\n"
}

// WithFillers inserts a filler line wherever the hints skip a line, so that reading the export back loses no
// row. text holds whole records and starts at the given line. next is the number of the line that follows it.
func (h *Hints) WithFillers(text []byte, line int64, isLast bool) (_ []byte, next int64) {
	if isLast && h.Skip.last {
		text = append(text, "#\n"...)
	}
	if line > h.Skip.highest {
		return text, line
	}
	var filled []byte
	for records := (splitter{Dialect: h.DialectToWrite(), text: text}); records.more(); {
		if records.next() != nil {
			records.skipLine()
		}
		for ; h.Skip.Has(line); line++ {
			filled = append(filled, '\n')
		}
		record := text[records.start:records.at]
		filled, line = append(filled, record...), line+CountLines(record)
	}
	return filled, line
}

// HasQuotes reports whether the dialect can quote a value.
func (q Quoting) HasQuotes() bool { return q.quote != 0 }

// AppendQuoted appends a cell in quotes. HasQuotes must be true.
func (d *Dialect) AppendQuoted(dst, text []byte) []byte {
	dst = append(dst, d.quote)
	if !d.backslash && bytes.IndexByte(text, d.quote) < 0 {
		return append(append(dst, text...), d.quote)
	}
	for _, c := range text {
		switch {
		case d.backslash && (c == d.quote || c == '\\'):
			dst = append(dst, '\\')
		case c == d.quote:
			dst = append(dst, c)
		}
		dst = append(dst, c)
	}
	return append(dst, d.quote)
}

var dumpEscaper = strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`, "\r", `\r`)

// AppendUnquoted appends a cell in a dialect that has no quotes. ok is false if the text would not read back as that one cell.
func (d *Dialect) AppendUnquoted(dst, text []byte) (_ []byte, ok bool) {
	if d.backslash {
		text = []byte(dumpEscaper.Replace(string(text)))
	}
	return append(dst, text...), bytes.IndexByte(text, d.Delimiter) < 0 && !bytes.ContainsAny(text, "\r\n") && string(text) != `\N`
}
