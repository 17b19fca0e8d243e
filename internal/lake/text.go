package lake

import (
	"strings"

	"lakefs-mount/internal/input/textio"
)

// TextOptions say how to read a text file or a workbook. An empty field takes the table's
// option of the same name, or else is inferred from the file.
type TextOptions struct {
	Delimiter  string // a character, or "tab"
	Quote      string // "double", "single", "backslash", "escaped" or "none"
	Header     string // the number of its line, or "none"
	SkipLines  string // lines that are not rows, as in "2,7-9,last", or "none" to load even totals and units
	Sheet      string
	Encoding   string // such as "windows-1250"
	Decimal    string // "." or ","
	DateFormat string // "dmy", "mdy", "ymd", or a pattern like "%d/%m/%Y"
	Century    string // the first of the hundred years that a year of two digits may be, such as "1900"
	Numbers    string // "strict", or "loose" to let a numeric column take 007, +5 and 1.23457E+14
	Timezone   string // of timestamps that have none
	Formulas   string // "escaped", as export writes them, or "raw" to keep the apostrophe of '=A1
	// Null lists the texts that mean null, in place of the usual ones. None can hold a comma.
	Null []string
}

// TextOptionsByName returns the options under the names of the table options.
func TextOptionsByName(o TextOptions) map[string]string {
	named := map[string]string{
		"delimiter": o.Delimiter, "quote": o.Quote, "header": o.Header, "sheet": o.Sheet, "encoding": o.Encoding,
		"decimal": o.Decimal, "date-format": o.DateFormat, "timezone": o.Timezone, "null": strings.Join(o.Null, ","),
		"formulas": o.Formulas, "century": o.Century, "numbers": o.Numbers, "skip-lines": o.SkipLines,
	}
	if len(o.Null) > 0 && named["null"] == "" { // the empty text alone
		named["null"] = ","
	}
	return named
}

// Check refuses a value that an option cannot have. Every write does so too.
func (o *TextOptions) Check() error {
	_, err := textio.NewOptions(TextOptionsByName(*o), nil)
	return err
}

// TextOptionNames are the table options that hold TextOptions.
var TextOptionNames = textio.OptionNames()

// checkTextOption refuses a value that the table option of this name cannot have.
func checkTextOption(name, value string) error {
	_, err := textio.NewOptions(nil, map[string]string{name: value})
	return err
}
