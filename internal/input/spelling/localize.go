package spelling

import (
	"bytes"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

// Localize turns a value that is not text from scalar's spelling into one that the rules read as the same value, in a
// file with some delimiter. It may change text in place. The result is still a null only if the rules leave no other spelling.
func (r *Rules) Localize(kind schema.Kind, text []byte, delimiter byte) []byte {
	isNumber, hasDate := scalar.IsNumber(kind), kind == schema.Date || kind == schema.Timestamp
	switch point := bytes.IndexByte(text, '.'); {
	case isNumber && point >= 0 && r.decimalMark == ',':
		text[point] = ','
	case isNumber && r.decimalMark == 0 && delimiter == ';' && !IsPlainNumber(text) && isDigit(text[len(text)-1]) && !bytes.ContainsRune(text, 'e'):
		text = append(text, '0') // among semicolons, 1.234 may be a thousand and more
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

// misreadsDate reports an ISO 8601 text that the user's pattern gives another meaning, as %Y-%d-%m does.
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
