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
	"lakefs-mount/meta"
)

// The names of table options. TextOptionNames has the others.
const (
	MergeOption       = "merge"
	fileSizeOption    = "target-file-size"
	AutoCompactOption = "auto-compact"
	RetainOption      = "retain"
	TombstonesOption  = "tombstone-retain"
)

// OptionNames returns the names of the options that a table can have.
func OptionNames() []string {
	return append([]string{MergeOption, fileSizeOption, AutoCompactOption, RetainOption, TombstonesOption}, TextOptionNames...)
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
	case name == AutoCompactOption:
		if value != strconv.FormatBool(true) && value != strconv.FormatBool(false) {
			err = fmt.Errorf("%s takes true or false, not %q", name, value)
		}
	case name == RetainOption || name == TombstonesOption:
		_, err = ParseDuration(name, value)
	default:
		err = checkTextOption(name, value)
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

const (
	// MergeOnRead adds the rows to a deletion vector, and leaves them out when the file is read.
	MergeOnRead Merge = "on-read"
	// MergeOnWrite rewrites each file that has lost rows, in the same commit.
	MergeOnWrite Merge = "on-write"
)
