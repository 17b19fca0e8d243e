package versions

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/write/stage"
	"lakefs-mount/meta"
)

// The names of a table's options, beside textOptionNames.
const (
	mergeOption       = "merge"
	fileSizeOption    = "target-file-size"
	autoCompactOption = "auto-compact"
	retainOption      = "retain"
	tombstonesOption  = "tombstone-retain"
)

// OptionNames returns the names of the options that a table can have.
func OptionNames() []string {
	return append([]string{mergeOption, fileSizeOption, autoCompactOption, retainOption, tombstonesOption}, textOptionNames...)
}

// DefaultRetention is how long vacuum keeps the versions of a table that has no option "retain".
const DefaultRetention = 7 * 24 * time.Hour

var retention, retentionPart = base.LazyRegexp(`^(0|(\d{1,6}[smhdw]){1,5})$`), base.LazyRegexp(`(\d+)(\D)`)

// ParseRetention reads a length of time like "7d", "1h30m" or "0". One of more than about 290 years counts as that.
func ParseRetention(text string) (time.Duration, error) { return parseLength(retainOption, text) }

func parseLength(option, text string) (time.Duration, error) {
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

// checkOption takes an empty value for the default.
func checkOption(name, value string) (err error) {
	switch {
	case !slices.Contains(OptionNames(), name):
		return fmt.Errorf("there is no option %q; the options are %s", name, strings.Join(OptionNames(), ", "))
	case value == "":
	case name == mergeOption:
		if Merge(value) != MergeOnRead && Merge(value) != MergeOnWrite {
			err = fmt.Errorf("%q is not a way to merge; use %s or %s", value, MergeOnRead, MergeOnWrite)
		}
	case name == fileSizeOption:
		_, err = parseFileSize(value)
	case name == autoCompactOption:
		if value != strconv.FormatBool(true) && value != strconv.FormatBool(false) {
			err = fmt.Errorf("%s takes true or false, not %q", name, value)
		}
	case name == retainOption || name == tombstonesOption:
		_, err = parseLength(name, value)
	default:
		err = checkTextOption(name, value)
	}
	return err
}

func parseFileSize(text string) (int64, error) {
	const least = 1 << 10 // a smaller one has surely lost its unit
	size, err := humanize.ParseBytes(text)
	if err != nil || size < least || size > math.MaxInt64 {
		return 0, fmt.Errorf("%s takes a size of at least 1KiB, like 128MB or 1GiB, not %q", fileSizeOption, text)
	}
	return int64(size), nil
}

// withOption returns a copy of some options, in which an empty value leaves the option unset.
func withOption(options map[string]string, name, value string) map[string]string {
	changed := map[string]string{}
	maps.Copy(changed, options)
	if changed[name] = value; value == "" {
		delete(changed, name)
	}
	return changed
}

// optionsOf returns the options that a table has been given, and always its way to merge.
func optionsOf(d meta.Definition) map[string]string {
	options := map[string]string{mergeOption: string(MergeOnRead)}
	maps.Copy(options, d.Options)
	return options
}

// tableOptions returns those of a new table.
func (o *CreateOptions) tableOptions() (options map[string]string, err error) {
	if set := o.Options[mergeOption]; set != "" && o.Merge != "" && Merge(set) != o.Merge {
		return nil, errors.New("--merge and --set merge disagree; give only one")
	}
	given := withOption(o.Options, mergeOption, cmp.Or(string(o.Merge), o.Options[mergeOption]))
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if err := checkOption(name, given[name]); err != nil {
			return nil, err
		}
		options = withOption(options, name, given[name])
	}
	return options, nil
}

// sizesFor returns the thresholds for the files of a table.
func (l *Lake) sizesFor(d meta.Definition) stage.Sizes {
	sizes := l.sizes
	if size, err := parseFileSize(d.Options[fileSizeOption]); err == nil {
		sizes.FileBytes, sizes.GroupBytes = size, int(min(int64(sizes.GroupBytes), size))
	}
	return sizes
}
