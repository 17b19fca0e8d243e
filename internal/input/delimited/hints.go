package delimited

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"lakefs-mount/internal/input/spelling"
	"lakefs-mount/schema"
)

// NoHeader is the Hints.HeaderLine of a file that starts with its rows.
const NoHeader = -1

// Hints holds what is known of a file before it is read. Sniff detects the settings that are left zero.
type Hints struct {
	Delimiter  byte
	Quoting    *Quoting
	HeaderLine int // from 1
	Skip       Skip

	IsSheet bool
	// DefaultDelimiter is the delimiter that the file's name suggests.
	DefaultDelimiter byte
	// Known holds columns that the header is likely to name.
	Known schema.Schema
	Rules *spelling.Rules
}

// SetDelimiter parses the value of --delimiter: a character or its name.
func (h *Hints) SetDelimiter(name string) error {
	text := cmp.Or(map[string]string{`\t`: "\t", "tab": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}[strings.ToLower(name)], name)
	if len(text) != 1 || text[0] >= 0x80 || strings.ContainsAny(text, "\x00\r\n\"'\\") {
		return fmt.Errorf("%q cannot be a delimiter; use one ASCII character that is no quote or line end, or the word tab", name)
	}
	h.Delimiter = text[0]
	return nil
}

// SetQuoting parses the value of --quote.
func (h *Hints) SetQuoting(name string) error {
	q, known := map[string]Quoting{
		"double": standard, `"`: standard, "single": single, `'`: single, "backslash": backslashed, `\"`: backslashed, "none": unquoted,
		"escaped": escaped,
	}[strings.ToLower(name)]
	if !known {
		return fmt.Errorf("%q is not a way to quote; use double, single, backslash, escaped or none", name)
	}
	h.Quoting = &q
	return nil
}

// Skip is the value of --skip-lines: the lines that are not data. The zero value names none, and leaves footers to be detected.
type Skip struct {
	ranges   [][2]int64 // the first and last line of each range
	highest  int64      // the highest line in ranges
	last     bool       // skip the last record that is not blank
	KeepsAll bool       // all other records are rows, so footers are not detected
	named    []string
}

// Set parses a list such as 2,7-9,last or none.
func (s *Skip) Set(list string) error {
	for item := range strings.SplitSeq(strings.ToLower(list), ",") {
		item = strings.TrimSpace(item)
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, fromErr := strconv.ParseUint(from, 10, 32)
		last, toErr := strconv.ParseUint(to, 10, 32)
		switch {
		case item == "none":
			s.KeepsAll = true
			continue
		case item == "last":
			s.last = true
		case fromErr != nil || toErr != nil || first == 0 || last < first:
			return fmt.Errorf("%q is not a line's number; count from 1, as in 2,7-9,last, or use none", item)
		default:
			s.ranges = append(s.ranges, [2]int64{int64(first), int64(last)})
			s.highest = max(s.highest, int64(last))
		}
		s.named = append(s.named, item)
	}
	return nil
}

// String returns the list of skipped lines, which may be empty.
func (s Skip) String() string { return strings.Join(s.named, ",") }

// HasNumbers reports whether any line is named by its number.
func (s Skip) HasNumbers() bool { return len(s.ranges) > 0 }

// Has reports whether a line is named by its number.
func (s Skip) Has(line int64) bool {
	return slices.ContainsFunc(s.ranges, func(r [2]int64) bool { return r[0] <= line && line <= r[1] })
}

// with returns the list with one more item, for the advice in a message.
func (s Skip) with(item string) string { return strings.Join(append(slices.Clone(s.named), item), ",") }
