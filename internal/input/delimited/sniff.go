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

// Sniff detects a file's dialect and header from its start. Unless isWhole is set, start may end in the middle of a record.
func Sniff(start []byte, isWhole bool, hints Hints) (*Header, error) {
	s := newSniffer(start, isWhole, hints)
	if err := s.skipPreamble(); err != nil {
		return nil, err
	}
	chosen, err := s.choose()
	if err != nil {
		return nil, err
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

// delimiters are the candidates that are tried when no delimiter is given.
var delimiters = []byte{'\t', ',', ';', '|'}

// quotedWords matches the header that R's write.table writes, with spaces between the quoted names.
var quotedWords = base.LazyRegexp(`^"[^"\r\n]*"(( "[^"\r\n]*")+\r?\n|\r?\n"[^"\r\n]*" [^\s,;|])`)

// skipPreamble skips the lines above a header whose line was given, or Excel's "sep=" line.
func (s *sniffer) skipPreamble() error {
	lines := splitter{Dialect: Dialect{Delimiter: '\n'}, text: s.text} // each line is one cell
	first := s.text[:lines.endOfBare(0)]
	skip := func() { lines.skipLineEnd(lines.endOfBare(lines.at)) }
	if named, found := bytes.CutPrefix(first, []byte("sep=")); found && s.HeaderLine <= 0 && !s.IsSheet {
		if delimiter, err := ParseDelimiter(string(named)); err == nil {
			s.Delimiter = cmp.Or(s.Delimiter, delimiter)
			skip()
		}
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
func (s *sniffer) choose() (*trial, error) {
	if s.IsSheet {
		t := s.read(Dialect{Delimiter: ',', Quoting: backslashed, isSheet: true})
		return t, t.ambiguity
	}
	if s.Delimiter != 0 {
		t := s.tryDelimiter(s.Delimiter)
		return t, t.ambiguity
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
		return nil, fmt.Errorf("its delimiter is ambiguous, as both %q and %q fit every line; settle it with --delimiter", best.Delimiter, trials[1].Delimiter)
	case compareTrials(best, trials[1]) == 0 && trials[1].Delimiter == '\t':
		best = trials[1] // a tab is never in the text by chance
	}
	return best, best.ambiguity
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
		oneIf(a.ambiguity != nil)-oneIf(b.ambiguity != nil), a.mismatches-b.mismatches, a.headerStart()-b.headerStart(),
	)
}

// oneColumn chooses the trial for a file whose header has no delimiter. Commas in its rows may be decimal commas.
func (s *sniffer) oneColumn(usual *trial) (*trial, error) {
	if usual.mismatches > 0 && usual.Delimiter == ',' {
		if other := s.tryDelimiter(';'); other.width == 1 && other.mismatches == 0 && s.familyBelow(other, other.header, 0) == scalar.Number {
			return other, other.ambiguity
		}
	}
	return usual, usual.ambiguity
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
	d := Dialect{Delimiter: delimiter, Quoting: quoting}
	if delimiter != ' ' && bytes.Contains(s.text, []byte{delimiter, ' '}) {
		padded := d
		padded.padded = true
		if t := s.read(padded); t.isPadded() {
			return t
		}
	}
	return s.read(d)
}
