package spelling

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// NeedsEscape reports whether a text needs a leading apostrophe in CSV, so that a spreadsheet does not run it as
// a formula. A formula that already starts with apostrophes gets one more, so that Unescape restores it exactly.
func NeedsEscape(text []byte) bool {
	if len(text) == 0 || (text[0]|0x20)-'a' < 26 || isDigit(text[0]) { // fast path for most texts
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
	if r.rawFormulas = strings.EqualFold(form, "raw"); !r.rawFormulas && !strings.EqualFold(form, "escaped") {
		return fmt.Errorf("%q is not a form of formulas; use escaped or raw", form)
	}
	return nil
}

// KeepsApostrophes reports whether Unescape leaves every text as it is.
func (r *Rules) KeepsApostrophes() bool { return r.rawFormulas }

// Unescape removes from a CSV value the apostrophe that NeedsEscape asks for. Quotes make no difference, since a
// spreadsheet drops them when it saves the file again.
func (r *Rules) Unescape(text []byte, syntax Syntax) []byte {
	if len(text) > 1 && text[0] == '\'' && syntax <= Quoted && !r.rawFormulas && NeedsEscape(text) {
		return text[1:]
	}
	return text
}
