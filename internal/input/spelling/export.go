package spelling

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

// Localize rewrites the canonical form of a non-text value so that the rules read it back as the same value, in a file with
// the given delimiter. It may change text in place. The result matches a --null text only if the value has no other spelling.
func (r *Rules) Localize(kind schema.Kind, text []byte, delimiter byte) []byte {
	isNumber, hasDate := scalar.IsNumber(kind), kind == schema.Date || kind == schema.Timestamp
	switch point := bytes.IndexByte(text, '.'); {
	case isNumber && point >= 0 && r.decimalMark == ',':
		text[point] = ','
	case isNumber && r.decimalMark == 0 && delimiter == ';' && !IsPlainNumber(text) && isDigit(text[len(text)-1]) && !bytes.ContainsRune(text, 'e'):
		text = append(text, '0') // in a file with semicolons, 1.234 may mean 1234
	case hasDate && (r.NamesNull(text) || r.misreadsDate(text)):
		text = bytes.Replace(text, []byte("-"), []byte("/"), 2)
	}
	for r.NamesNull(text) && (isNumber || kind == schema.Time) && isDigit(text[len(text)-1]) && !bytes.ContainsRune(text, 'e') {
		switch {
		case bytes.ContainsAny(text, ".,"):
			text = append(text, '0')
		case isNumber && r.decimalMark == ',':
			text = append(text, ",0"...)
		default:
			text = append(text, ".0"...)
		}
	}
	switch {
	case !r.NamesNull(text):
		return text
	case kind == schema.Duration:
		digits := bytes.TrimRight(text, "mnus")
		return bytes.Join([][]byte{digits, text[len(digits):]}, []byte(".0"))
	}
	return bytes.ToUpper(text)
}

// misreadsDate reports whether the user's pattern gives an ISO 8601 text another meaning, as %Y-%d-%m does.
func (r *Rules) misreadsDate(text []byte) bool {
	patterned, matches := r.pattern.scan(text)
	if !matches {
		return false
	}
	iso, _ := scanDateTime(text)
	meant, _ := iso.appendTo(nil, nil)
	read, err := patterned.appendTo(nil, nil)
	return err != nil || !bytes.Equal(read, meant)
}

// NeedsEscape reports whether a text needs a leading apostrophe in CSV, so that a spreadsheet does not run it as
// a formula. A formula that already starts with apostrophes gets one more, so that Unescape restores it exactly.
func NeedsEscape(text []byte) bool {
	if len(text) == 0 || isLetter(text[0]) || isDigit(text[0]) { // fast path for most texts
		return false
	}
	text = bytes.TrimLeftFunc(bytes.TrimLeft(text, "'"), isInvisible)
	switch first, _ := utf8.DecodeRune(text); first {
	case '=', '＝':
		return true
	case '+', '-', '@', '＋', '－', '＠': // without a letter, the text cannot name a function, cell or program
		return bytes.ContainsFunc(text, unicode.IsLetter)
	}
	return false
}

// isInvisible reports whether a spreadsheet may skip a character before a formula.
func isInvisible(r rune) bool {
	return unicode.IsSpace(r) || unicode.In(r, unicode.Cc, unicode.Cf)
}

// SetFormulas sets whether the formulas in a file are escaped or raw.
func (r *Rules) SetFormulas(form string) error {
	if r.RawFormulas = strings.EqualFold(form, "raw"); !r.RawFormulas && !strings.EqualFold(form, "escaped") {
		return fmt.Errorf("%q is not a form of formulas; use escaped or raw", form)
	}
	return nil
}

// Unescape removes from a CSV value the apostrophe that NeedsEscape asks for. Quotes make no difference, since a
// spreadsheet drops them when it saves the file again.
func (r *Rules) Unescape(text []byte, syntax Syntax) []byte {
	if len(text) > 1 && text[0] == '\'' && syntax <= Quoted && !r.RawFormulas && NeedsEscape(text) {
		return text[1:]
	}
	return text
}
