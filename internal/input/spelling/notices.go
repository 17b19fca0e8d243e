package spelling

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

func (e Example) inFile() string {
	if e.File == "" {
		return e.String()
	}
	return fmt.Sprintf("%s of %s", e, e.File)
}

// ExplainType says why a new column has a kind that the user may not expect, or returns "". The text continues "the column is".
func (r *Rules) ExplainType(profile *Profile, kind schema.Kind) string {
	const advice = "; --schema can give another type"
	isMostlyTyped := 2*profile.typed > profile.Values || profile.typed > 0 && 2*profile.typed == profile.Values && profile.notPairs == 0
	switch flags := profile.orderFlags(); {
	case kind == schema.Float64 && profile.rounded.Text != "" && profile.inferrer.HasOnlyWholeNumbers():
		return fmt.Sprintf("float64, since it holds %s; if that is an id that a spreadsheet has rounded, save the file again with all its digits", profile.rounded.inFile())
	case kind == schema.String && r.rulesOutDate(profile.firstText.Text):
		return "a string, since " + profile.firstText.inFile() + " is no date under --date-format"
	case kind != schema.String || !isMostlyTyped:
		return ""
	case profile.HasText() && (profile.evidence&declaredText == 0 || profile.evidence&unquotedValue != 0):
		return "a string, since it holds " + profile.firstText.inFile() + advice
	case profile.evidence&declaredText != 0:
		return ""
	case profile.needsOrder(r) && len(flags) > 0:
		return fmt.Sprintf("a string, since %s has a year of two digits; for dates, give %s%s", profile.shortYear.inFile(), strings.Join(flags, " or "), r.centuryAdvice())
	case profile.notPairs|codePair == allPairs && profile.notPairs&codePair == 0:
		return "a string, since t and f may be codes; --schema can make it bool"
	}
	return "a string, since the file holds its values as text, or they may be codes, or no one type holds them all" + advice
}

// rulesOutDate reports whether a value has the shape of a date, and so counted as text only because of the user's date order.
func (r *Rules) rulesOutDate(words string) bool {
	t, ok := r.scanDateTime([]byte(words))
	return ok && t.hasDate && r.order != unknownOrder
}

// Notices describes the choices in reading a column that the user may not expect. Each text continues a sentence
// that starts with the file's name.
func (f *ColumnFormat) Notices(profile *Profile, column string, kind schema.Kind, isWorkbook bool) (notices []string) {
	add := func(format string, args ...any) { notices = append(notices, fmt.Sprintf(format, args...)) }
	isText := scalar.IsBytes(kind)
	if profile.errorValues > 0 {
		found := fmt.Sprintf("has the error value %s, column %q", profile.firstError, column)
		if profile.errorValues > 1 {
			found += fmt.Sprintf(", and %d more in that column", profile.errorValues-1)
		}
		switch {
		case !isText, f.errorsAreNull && (f.quotesAll || profile.evidence&errorAsText == 0):
			add("%s; a spreadsheet's error is read as null", found)
		case isWorkbook, f.errorsAreNull:
			add("%s; a spreadsheet's error is read as null, unless the file holds it as text", found)
		default:
			add("%s, which stays text; if it means null, give --null '%s'", found, strings.Join(append(f.nullsToName(0), profile.firstError.Text), ","))
		}
	}
	if first := f.rules.firstYear(); !isText && profile.shortYear.Text != "" && f.rules.order != unknownOrder && f.rules.century == 0 {
		years := slices.Compact([]string{strconv.Itoa(profile.firstYear), strconv.Itoa(profile.lastYear)})
		add("has years of two digits in column %q, as %s; they are taken to be in %d to %d, which gives %s; for 1900 to 1999, give --century 1900",
			column, profile.shortYear, first, first+99, strings.Join(years, " to "))
	}
	if null := f.heldNulls & f.textNulls &^ backslashN; isText && null != 0 {
		add("writes null as %s, so that is null in the text of column %q too; --null names the texts that are", strings.Join(null.texts(), " and "), column)
	}
	if text := f.heldNulls &^ f.textNulls; isText && text != 0 {
		add("has %s in column %q, which stays text; if it means null, give --null %s", strings.Join(text.texts(), " and "), column, shellescape.Quote(strings.Join(f.nullsToName(text), ",")))
	}
	return notices
}

// nullsToName returns the list that --null needs to add more words, since the flag replaces the words in use.
func (f *ColumnFormat) nullsToName(more nullSet) []string {
	return slices.Concat(f.rules.Nulls, ((more | f.fileNulls) &^ (emptyText | backslashN)).texts())
}
