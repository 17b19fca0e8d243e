package delimited

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/input/spelling"
	"lakefs-mount/schema"
)

// Sniff detects a file's dialect and header from its start. Unless isWhole is set, start may end in the middle of a record.
func Sniff(start []byte, isWhole bool, hints Hints) (*Header, error) {
	s := newSniffer(start, isWhole, hints)
	if err := s.skipPreamble(); err != nil {
		return nil, err
	}
	chosen := s.choose()
	if chosen.ambiguity != nil {
		return nil, chosen.ambiguity
	}
	return s.header(chosen)
}

type sniffer struct {
	Hints
	text    []byte
	isWhole bool
	// isPrefix means that the text is shorter than Sniff would be given, because the file is still being written.
	isPrefix bool
	from     int // the offset of the first record
	known    schema.Index
	profiler spelling.Profiler
}

func newSniffer(start []byte, isWhole bool, hints Hints) *sniffer {
	return &sniffer{Hints: hints, text: start, isWhole: isWhole, known: hints.Known.Index(), profiler: spelling.Profiler{Rules: hints.Rules}}
}

// lineOf returns the line on which a record starts.
func (s *sniffer) lineOf(rec *record) int64 { return 1 + CountLines(s.text[:rec.start]) }

// delimiters are the candidates that are tried when no delimiter is given.
var delimiters = []byte{'\t', ',', ';', '|'}

// quotedWords matches the header that R's write.table writes, with spaces between the quoted names.
var quotedWords = base.LazyRegexp(`^"[^"\r\n]*"(( "[^"\r\n]*")+\r?\n|\r?\n"[^"\r\n]*" [^\s,;|])`)

// skipPreamble skips the lines above a header whose line was given, or Excel's "sep=" line.
func (s *sniffer) skipPreamble() error {
	lines := splitter{Dialect: Dialect{Delimiter: '\n'}, text: s.text} // each line is one cell
	first := s.text[:lines.endOfBare(0)]
	skip := func() { lines.skipLineEnd(lines.endOfBare(lines.at)) }
	var stated Hints
	if name, found := bytes.CutPrefix(first, []byte("sep=")); found && s.HeaderLine <= 0 && !s.IsSheet && stated.SetDelimiter(string(name)) == nil {
		s.Delimiter = cmp.Or(s.Delimiter, stated.Delimiter)
		skip()
	}
	for range s.HeaderLine - 1 {
		if skip(); !lines.more() {
			return fmt.Errorf("there is no line %d near its start; correct --header", s.HeaderLine)
		}
	}
	s.from = lines.at
	return nil
}

// choose parses the sample with each candidate delimiter, and returns the best trial.
func (s *sniffer) choose() *trial {
	if s.IsSheet {
		return s.read(Dialect{Delimiter: ',', Quoting: backslashed, isSheet: true})
	}
	if s.Delimiter != 0 {
		return s.tryDelimiter(s.Delimiter)
	}
	usual := s.tryDelimiter(s.DefaultDelimiter)
	trials := []*trial{usual}
	for _, delimiter := range delimiters {
		if delimiter != s.DefaultDelimiter && bytes.IndexByte(s.text, delimiter) >= 0 {
			trials = append(trials, s.tryDelimiter(delimiter))
		}
	}
	if quotedWords().Match(s.text[s.from:]) {
		trials = append(trials, s.tryDelimiter(' '))
	}
	slices.SortStableFunc(trials, compareTrials)
	best := trials[0]
	switch {
	case best.width < 2:
		return s.oneColumn(usual)
	case best.ambiguity != nil || len(trials) == 1:
	case compareTrials(best, trials[1]) == 0 && best.mismatches == 0 && best.Delimiter != '\t' && trials[1].Delimiter != '\t':
		best.ambiguity = fmt.Errorf("its delimiter is ambiguous, as both %q and %q fit every line; settle it with --delimiter",
			best.Delimiter, trials[1].Delimiter)
	case compareTrials(best, trials[1]) == 0 && trials[1].Delimiter == '\t':
		best = trials[1] // a tab is never in the text by chance
	}
	return best
}

func oneIf(isWorse bool) int {
	if isWorse {
		return 1
	}
	return 0
}

// compareTrials orders trials with the most likely first.
func compareTrials(a, b *trial) int {
	return cmp.Or(
		b.matches-a.matches, oneIf(a.width < 2)-oneIf(b.width < 2), oneIf(a.mismatches > 0)-oneIf(b.mismatches > 0),
		oneIf(a.ambiguity != nil)-oneIf(b.ambiguity != nil), a.mismatches-b.mismatches, a.start-b.start,
	)
}

// oneColumn chooses the trial for a file whose header has no delimiter. Commas in its rows may be decimal commas.
func (s *sniffer) oneColumn(usual *trial) *trial {
	if usual.mismatches > 0 && usual.Delimiter == ',' {
		if other := s.tryDelimiter(';'); other.width == 1 && other.mismatches == 0 && s.familyBelow(other, other.header, 0) == scalar.Number {
			return other
		}
	}
	return usual
}

// tryDelimiter returns the best trial for one delimiter, trying each kind of quoting that the text suggests.
func (s *sniffer) tryDelimiter(delimiter byte) *trial {
	if s.Quoting != nil {
		return s.tryQuoting(delimiter, *s.Quoting)
	}
	usual := s.tryQuoting(delimiter, standard)
	isBroken := usual.splitErr != nil
	for _, other := range []struct {
		Quoting
		mayBe bool
	}{
		{backslashed, (isBroken || usual.mismatches > 0) && bytes.Contains(s.text, []byte(`\"`))},
		{single, (usual.mismatches > 0 || usual.hasSingleQuotedHeader()) && bytes.IndexByte(s.text, '\'') >= 0},
		{unquoted, isBroken && delimiter == '\t'},
	} {
		if !other.mayBe {
			continue
		}
		if t := s.tryQuoting(delimiter, other.Quoting); t.mismatches == 0 && t.ambiguity == nil {
			usual = t
			break
		}
	}
	if delimiter == '\t' && usual.ambiguity == nil && usual.mayHaveEscapes() {
		usual.ambiguity = errors.New(`its backslashes are ambiguous: it has \N for null, so \t or \\ may be escapes too; settle it with --quote escaped or --quote double`)
	}
	return usual
}

func (s *sniffer) tryQuoting(delimiter byte, quoting Quoting) *trial {
	if delimiter != ' ' && bytes.Contains(s.text, []byte{delimiter, ' '}) {
		if t := s.read(Dialect{Delimiter: delimiter, Quoting: quoting, padded: true}); t.isPadded() {
			return t
		}
	}
	return s.read(Dialect{Delimiter: delimiter, Quoting: quoting})
}

// SniffPrefix is Sniff for a file that is still being written, whose text is shorter than Sniff needs. It
// returns the header under each dialect that later lines could still select, with the most likely first. It
// returns no headers while the lines so far may be titles or are ambiguous.
func SniffPrefix(start []byte, hints Hints) ([]*Header, error) {
	s := newSniffer(start, false, hints)
	if s.isPrefix = true; s.skipPreamble() != nil {
		return nil, nil //nolint:nilerr // the header's line is yet to come
	}
	chosen := s.choose()
	if chosen.ambiguity != nil || len(chosen.records) == 0 || chosen.mayHaveRowNames || !s.startsTable(chosen) {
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
