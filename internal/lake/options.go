package lake

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/meta"
)

// The names of table options. TextOptionNames has the others.
const (
	MergeOption       = "merge"
	fileSizeOption    = "target-file-size"
	AutoCompactOption = "auto-compact"
	InlineOption      = "inline"
	RetainOption      = "retain"
	TombstonesOption  = "tombstone-retain"
)

// OptionNames returns the names of the options that a table can have.
func OptionNames() []string {
	return append([]string{MergeOption, fileSizeOption, AutoCompactOption, InlineOption, RetainOption, TombstonesOption}, TextOptionNames...)
}

// DefaultRetention is how long vacuum keeps the versions of a table that has no option "retain".
const DefaultRetention = 7 * 24 * time.Hour

var retention, retentionPart = base.LazyRegexp(`^(0|(\d{1,6}[smhdw]){1,5})$`), base.LazyRegexp(`(\d+)(\D)`)

// ParseRetention parses a duration like "7d", "1h30m" or "0". A duration of more than about 290 years is cut to that.
func ParseRetention(text string) (time.Duration, error) { return ParseDuration(RetainOption, text) }

// ParseDuration is ParseRetention for any option, which its error names.
func ParseDuration(option, text string) (time.Duration, error) {
	if !retention().MatchString(text) {
		return 0, fmt.Errorf("%s takes a length of time like 7d, 36h or 0, in s, m, h, d or w, not %q", option, text)
	}
	var seconds int64
	for _, part := range retentionPart().FindAllStringSubmatch(text, -1) {
		count, _ := strconv.ParseInt(part[1], 10, 64)
		seconds += count * map[string]int64{"s": 1, "m": 60, "h": 3600, "d": 24 * 3600, "w": 7 * 24 * 3600}[part[2]]
	}
	return time.Duration(min(seconds, math.MaxInt64/int64(time.Second))) * time.Second, nil
}

// CheckOption refuses an unknown option, or a value that the option cannot have. An empty value means the default.
func CheckOption(name, value string) (err error) {
	switch {
	case !slices.Contains(OptionNames(), name):
		return fmt.Errorf("there is no option %q; the options are %s", name, strings.Join(OptionNames(), ", "))
	case value == "":
	case name == MergeOption:
		if Merge(value) != MergeOnRead && Merge(value) != MergeOnWrite {
			err = fmt.Errorf("%q is not a way to merge; use %s or %s", value, MergeOnRead, MergeOnWrite)
		}
	case name == fileSizeOption:
		_, err = parseFileSize(value)
	case name == AutoCompactOption || name == InlineOption:
		if value != "true" && value != "false" {
			err = fmt.Errorf("%s takes true or false, not %q", name, value)
		}
	case name == RetainOption || name == TombstonesOption:
		_, err = ParseDuration(name, value)
	default:
		_, err = textio.NewOptions(nil, map[string]string{name: value})
	}
	return err
}

func parseFileSize(text string) (int64, error) {
	const least = 1 << 10 // a smaller size has surely lost its unit
	size, err := humanize.ParseBytes(text)
	if err != nil || size < least || size > math.MaxInt64 {
		return 0, fmt.Errorf("%s takes a size of at least 1KiB, like 128MB or 1GiB, not %q", fileSizeOption, text)
	}
	return int64(size), nil
}

// WithOption returns a copy of options with one option set. An empty value unsets the option.
func WithOption(options map[string]string, name, value string) map[string]string {
	changed := map[string]string{}
	maps.Copy(changed, options)
	if changed[name] = value; value == "" {
		delete(changed, name)
	}
	return changed
}

// OptionsOf returns the options that a table has been given. The result always has the option merge.
func OptionsOf(d meta.Definition) map[string]string {
	options := map[string]string{MergeOption: string(MergeOnRead)}
	maps.Copy(options, d.Options)
	return options
}

// SizesFor returns the thresholds for the files of a table.
func (l *Lake) SizesFor(d meta.Definition) FileSizes {
	sizes := l.Sizes
	if size, err := parseFileSize(d.Options[fileSizeOption]); err == nil {
		sizes.FileBytes, sizes.GroupBytes = size, int(min(int64(sizes.GroupBytes), size))
	}
	return sizes
}

// Merge says when replaced and deleted rows are removed from a table's files. Readers see no difference.
type Merge string

// The ways to merge, which package versions describes.
const (
	MergeOnRead  Merge = "on-read"
	MergeOnWrite Merge = "on-write"
)

// AutoCompaction holds the thresholds at which a commit merges the small files of a partition.
type AutoCompaction struct {
	Files int   // the fewest files to merge
	Bytes int64 // the most bytes to merge in one partition
}

// defaultAutoCompaction keeps a partition under about 20 small files, and copies a row about 5 times on its way to a large one.
var defaultAutoCompaction = AutoCompaction{Files: 8, Bytes: 8 * meta.SmallFileBytes}

// FileSizes are the thresholds at which a write ends a row group or a file.
type FileSizes struct {
	GroupRows    int   // a row group ends at this many rows
	GroupBytes   int   // or at this many bytes in memory
	FileBytes    int64 // a file ends with the row group that reaches this size
	WaitingBytes int   // the rows that wait in all partitions spill to disk beyond this size
}

// defaultFileSizes keep a write within a few hundred megabytes.
var defaultFileSizes = FileSizes{GroupRows: 128 << 10, GroupBytes: 32 << 20, FileBytes: 512 << 20, WaitingBytes: 48 << 20}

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
