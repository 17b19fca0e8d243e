package spelling

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// NeedsEscape reports whether a text gets an apostrophe before it in CSV, so that a spreadsheet does not run it as a formula.
// A formula that already follows apostrophes gets one more, or else Unescape could not tell the two apart.
func NeedsEscape(text []byte) bool {
	if len(text) == 0 || (text[0]|0x20)-'a' < 26 || isDigit(text[0]) { // most texts end here
		return false
	}
	text = bytes.TrimLeftFunc(bytes.TrimLeft(text, "'"), isInvisible)
	switch first, _ := utf8.DecodeRune(text); first {
	case '=', '＝':
		return true
	case '+', '-', '@', '＋', '－', '＠': // with no letter, it names no function, cell or program
		return bytes.ContainsFunc(text, unicode.IsLetter)
	}
	return false
}

// isInvisible reports a character that a spreadsheet may skip before a formula.
func isInvisible(r rune) bool {
	return unicode.IsSpace(r) || unicode.In(r, unicode.Cc, unicode.Cf)
}

// SetFormulas says whether the formulas in a file are escaped or raw.
func (r *Rules) SetFormulas(form string) error {
	if r.rawFormulas = strings.EqualFold(form, "raw"); !r.rawFormulas && !strings.EqualFold(form, "escaped") {
		return fmt.Errorf("%q is not a form of formulas; use escaped or raw", form)
	}
	return nil
}

// KeepsApostrophes reports whether Unescape leaves every text as it is.
func (r *Rules) KeepsApostrophes() bool { return r.rawFormulas }

// Unescape returns a text of CSV without the apostrophe that NeedsEscape asks for.
// Quotes make no difference, since a spreadsheet that saves the file again drops them.
func (r *Rules) Unescape(text []byte, syntax Syntax) []byte {
	if len(text) > 1 && text[0] == '\'' && syntax <= Quoted && !r.rawFormulas && NeedsEscape(text) {
		return text[1:]
	}
	return text
}
