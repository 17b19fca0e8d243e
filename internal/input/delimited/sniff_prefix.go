package delimited

import (
	"slices"

	"lakefs-mount/internal/base"
	"lakefs-mount/schema"
)

// SniffPrefix is Sniff for a file that is still being written, whose text is shorter than Sniff needs. It
// returns the header under each dialect that later lines could still select, with the most likely first. It
// returns no headers while the lines so far may be titles or are ambiguous.
func SniffPrefix(start []byte, hints Hints) ([]*Header, error) {
	s := newSniffer(start, false, hints)
	if s.isPrefix = true; s.skipPreamble() != nil {
		return nil, nil //nolint:nilerr // the header's line is yet to come
	}
	chosen, ambiguity := s.choose()
	if ambiguity != nil || len(chosen.records) == 0 || chosen.mayHaveRowNames || !s.startsTable(chosen) {
		return nil, nil //nolint:nilerr // later lines may settle it
	}
	likeliest, err := s.header(chosen)
	if err != nil {
		return nil, err
	}
	headers := []*Header{likeliest}
	for _, d := range s.dialects() {
		if t := s.read(d); d != chosen.Dialect && len(t.records) > 0 && t.width >= min(2, chosen.width) && (t.isPadded() || !d.padded) {
			if rival, err := s.header(t); err == nil {
				headers = append(headers, rival)
			}
		}
	}
	return headers, nil
}

func (s *sniffer) dialects() (all []Dialect) {
	candidates := delimiters
	if s.Delimiter != 0 {
		candidates = []byte{s.Delimiter}
	}
	for _, delimiter := range candidates {
		quotings := []Quoting{standard, backslashed, single}
		if s.Quoting != nil {
			quotings = []Quoting{*s.Quoting}
		} else if delimiter == '\t' {
			quotings = append(quotings, unquoted)
		}
		for _, quoting := range quotings {
			all = append(all, Dialect{Delimiter: delimiter, Quoting: quoting}, Dialect{Delimiter: delimiter, Quoting: quoting, padded: true})
		}
	}
	return all
}

var identifier = base.LazyRegexp(`^[a-z_]\w*$`)

// isProse reports whether a text may be part of a title, unlike an identifier such as user_id.
func isProse(text string) bool { return !identifier().MatchString(text) }

// startsTable reports whether a trial's header really starts a table, and is not a title above a header that is yet to be written.
func (s *sniffer) startsTable(t *trial) bool {
	if s.HeaderLine != 0 || len(t.records) > maxTitleRecords {
		return true
	}
	top, rows := t.records[t.header], t.records[t.header+1:]
	if s.isNote(t, t.header) || t.padded && t.matches == 0 { // as in "Sales, by month"
		return false
	}
	// findHeader takes a line for a title only if it is narrower than the header, and looks no further than the first row of data.
	isAsWide := top.filled >= len(s.Known.Fields)
	if t.width > 1 && s.hasOnlyNames(top) && (t.matches > 1 || t.matches == 1 && isAsWide) {
		return true
	}
	if len(rows) == 0 || rows[0].followsGap {
		return false
	}
	if len(rows[0].cells) == t.width && !slices.ContainsFunc(s.namesIn(top), isProse) {
		return true
	}
	isTyped := len(rows) > 1 && s.hasTypedColumn(t, t.header)
	if t.width > 1 {
		return slices.ContainsFunc(rows, s.startsLikeData) || len(rows[0].cells) >= t.width && (isAsWide || isTyped && t.matches > 0)
	}
	// A title may equal a column's name, but rarely in the same letter case.
	name := s.namesIn(top)[0]
	return isTyped && !top.isPhrase() || slices.ContainsFunc(s.Known.Fields, func(f schema.Field) bool { return f.Name == name })
}
