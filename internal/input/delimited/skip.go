package delimited

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Skip is the value of --skip-lines: the lines that are not data. The zero value names none, and leaves footers to be detected.
type Skip struct {
	ranges   [][2]int64 // the first and last line of each range
	last     bool       // skip the last record that is not blank
	KeepsAll bool       // all other records are rows, so footers are not detected
	named    []string
}

// ParseSkip reads a list such as 2,7-9,last or none.
func ParseSkip(list string) (s Skip, _ error) {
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
			return Skip{}, fmt.Errorf("%q is not a line's number; count from 1, as in 2,7-9,last, or use none", item)
		default:
			s.ranges = append(s.ranges, [2]int64{int64(first), int64(last)})
		}
		s.named = append(s.named, item)
	}
	return s, nil
}

// String returns the list of skipped lines, which may be empty.
func (s Skip) String() string { return strings.Join(s.named, ",") }

// HasNumbers reports whether any line is named by its number.
func (s Skip) HasNumbers() bool { return len(s.ranges) > 0 }

// Has reports whether a line is named by its number.
func (s Skip) Has(line int64) bool {
	return slices.ContainsFunc(s.ranges, func(r [2]int64) bool { return r[0] <= line && line <= r[1] })
}

// end returns the highest line that is named by its number.
func (s Skip) end() (line int64) {
	for _, r := range s.ranges {
		line = max(line, r[1])
	}
	return line
}

// lineCounter converts ascending offsets in a text to line numbers.
type lineCounter struct {
	line   int64
	offset int
}

func (c *lineCounter) lineAt(text []byte, offset int) int64 {
	c.line, c.offset = c.line+CountLines(text[c.offset:offset]), offset
	return c.line
}

// with returns the list with one more item, for the advice in a message.
func (s Skip) with(item string) string { return strings.Join(append(slices.Clone(s.named), item), ",") }
