package textio

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/input/delimited"
	"lakefs-mount/internal/input/spelling"
	"lakefs-mount/internal/input/unpack"
)

// Options override what is otherwise detected from a file. The zero value overrides nothing.
type Options struct {
	Rules spelling.Rules // the options that apply to single values

	hints   delimited.Hints
	charset unpack.Charset
	sheet   string

	isNullStored, isCharsetStored bool
}

// setters maps the name of each flag, which is also a table option, to its parser.
func (o *Options) setters() map[string]func(value string) error {
	return map[string]func(string) error{
		"delimiter":   o.hints.SetDelimiter,
		"quote":       o.hints.SetQuoting,
		"skip-lines":  o.hints.Skip.Set,
		"header":      o.setHeader,
		"sheet":       o.setSheet,
		"encoding":    o.charset.Set,
		"decimal":     o.Rules.SetDecimal,
		"date-format": o.Rules.SetDateFormat,
		"timezone":    o.Rules.SetTimezone,
		"formulas":    o.Rules.SetFormulas,
		"century":     o.Rules.SetCentury,
		"numbers":     o.Rules.SetNumbers,
		"null":        o.setNulls,
	}
}

// OptionNames returns the sorted names that NewOptions accepts.
func OptionNames() []string { return slices.Sorted(maps.Keys(new(Options).setters())) }

func (o *Options) setSheet(name string) error {
	o.sheet = name
	return nil
}

func (o *Options) setNulls(texts string) error {
	o.Rules.Nulls = strings.Split(texts, ",")
	return nil
}

func (o *Options) setHeader(value string) error {
	if strings.EqualFold(value, "none") {
		o.hints.HeaderLine = delimited.NoHeader
		return nil
	}
	line, err := strconv.ParseUint(value, 10, 16)
	if o.hints.HeaderLine = int(line); err != nil || line == 0 {
		return fmt.Errorf("%q is not a line's number; count from 1, or use none", value)
	}
	return nil
}

// forJSON drops a table's stored encoding and null options, since JSON defines both. Options given for this write stay.
func (o Options) forJSON() *Options {
	if o.isNullStored {
		o.Rules.Nulls = nil
	}
	if o.isCharsetStored {
		o.charset = unpack.Charset{}
	}
	return &o
}

// rulesFor returns the rules for a leaf. A leaf inside a nested column is always written as JSON.
func (o *Options) rulesFor(l *batch.Leaf) *spelling.Rules {
	if len(l.Path) > 1 {
		return &o.forJSON().Rules
	}
	return &o.Rules
}

// NewOptions parses options by name. A given option overrides one that the table stores.
func NewOptions(given, stored map[string]string) (*Options, error) {
	o := &Options{isNullStored: given["null"] == "", isCharsetStored: given["encoding"] == ""}
	for _, name := range OptionNames() {
		if value := cmp.Or(given[name], stored[name]); value != "" {
			if err := o.setters()[name](value); err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return o, nil
}

// Skip returns the value of --skip-lines.
func (o *Options) Skip() delimited.Skip { return o.hints.Skip }

// KeepingAllRows returns options under which a file that failed on an ambiguous record would load. For any other error it returns nil.
func (o Options) KeepingAllRows(err error) *Options {
	if !errors.Is(err, delimited.ErrAmbiguousRecord) || o.hints.Skip.KeepsAll {
		return nil
	}
	o.hints.Skip.KeepsAll = true
	return &o
}
