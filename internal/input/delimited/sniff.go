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

// Hints are what is known of a file before it is read. Whatever is zero is found from the text.
type Hints struct {
	Delimiter  byte
	Quoting    *Quoting
	HeaderLine int // from 1
	Skip       Skip

	IsSheet bool
	// Usual is the delimiter that the file's name suggests.
	Usual byte
	// Known holds columns that the header is likely to name.
	Known schema.Schema
	Rules *spelling.Rules
}

// Sniff finds the header in the start of a text, which may end anywhere unless it is whole.
func Sniff(start []byte, isWhole bool, hints Hints) (*Header, error) {
	s := newSniffer(start, isWhole, hints)
	if err := s.passPreamble(); err != nil {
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
	// isArriving means that the text is less than Sniff would be given.
	isArriving bool
	from       int // where the records start
	known      schema.Index
	observer   spelling.Observer
}

func newSniffer(start []byte, isWhole bool, hints Hints) *sniffer {
	return &sniffer{Hints: hints, text: start, isWhole: isWhole, known: hints.Known.Index(), observer: spelling.Observer{Rules: hints.Rules}}
}

// delimiters are those that are found without a hint.
var delimiters = []byte{'\t', ',', ';', '|'}

// quotedWords is the header that R's write.table writes, with spaces between the names.
var quotedWords = base.LazyRegexp(`^"[^"\r\n]*"(( "[^"\r\n]*")+\r?\n|\r?\n"[^"\r\n]*" [^\s,;|])`)

// passPreamble passes the lines above a header whose line is given, or Excel's line that names the delimiter.
func (s *sniffer) passPreamble() error {
	lines := splitter{Dialect: Dialect{Delimiter: '\n'}, text: s.text} // each is one cell
	first := s.text[:lines.endOfBare(0)]
	skip := func() { lines.passLineEnd(lines.endOfBare(lines.at)) }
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

// choose returns the reading with the right delimiter.
func (s *sniffer) choose() (*reading, error) {
	if s.IsSheet {
		r := s.read(Dialect{Delimiter: ',', Quoting: backslashed, isSheet: true})
		return r, r.doubt
	}
	if s.Delimiter != 0 {
		r := s.readWith(s.Delimiter)
		return r, r.doubt
	}
	usual := s.readWith(s.Usual)
	readings := []*reading{usual}
	for _, delimiter := range delimiters {
		if delimiter != s.Usual && bytes.IndexByte(s.text, delimiter) >= 0 {
			readings = append(readings, s.readWith(delimiter))
		}
	}
	if quotedWords().Match(s.text[s.from:]) {
		readings = append(readings, s.readWith(' '))
	}
	slices.SortStableFunc(readings, compareReadings)
	best := readings[0]
	switch {
	case best.width < 2:
		return s.oneColumn(usual)
	case best.doubt != nil || len(readings) == 1:
	case compareReadings(best, readings[1]) == 0 && best.misfits == 0 && best.Delimiter != '\t' && readings[1].Delimiter != '\t':
		return nil, fmt.Errorf("its delimiter is ambiguous, as both %q and %q fit every line; settle it with --delimiter", best.Delimiter, readings[1].Delimiter)
	case compareReadings(best, readings[1]) == 0 && readings[1].Delimiter == '\t':
		best = readings[1] // a tab is never there by chance
	}
	return best, best.doubt
}

func rank(isWorse bool) int {
	if isWorse {
		return 1
	}
	return 0
}

// compareReadings puts the likelier first.
func compareReadings(a, b *reading) int {
	return cmp.Or(
		b.matches-a.matches, rank(a.width < 2)-rank(b.width < 2), rank(a.misfits > 0)-rank(b.misfits > 0),
		rank(a.doubt != nil)-rank(b.doubt != nil), a.misfits-b.misfits, a.headerStart()-b.headerStart(),
	)
}

// oneColumn reads a file whose header has no delimiter. Its commas may be decimal ones.
func (s *sniffer) oneColumn(usual *reading) (*reading, error) {
	if usual.misfits > 0 && usual.Delimiter == ',' {
		if other := s.readWith(';'); other.width == 1 && other.misfits == 0 && s.familyBelow(other, other.header, 0) == scalar.Number {
			return other, other.doubt
		}
	}
	return usual, usual.doubt
}

// readWith returns the reading with the right quoting for a delimiter.
func (s *sniffer) readWith(delimiter byte) *reading {
	if s.Quoting != nil {
		return s.readPadded(delimiter, *s.Quoting)
	}
	usual := s.readPadded(delimiter, standard)
	isBroken := usual.fault != nil
	for _, other := range []struct {
		Quoting
		mayBe bool
	}{
		{backslashed, (isBroken || usual.misfits > 0) && bytes.Contains(s.text, []byte(`\"`))},
		{single, (usual.misfits > 0 || usual.hasSingleQuotedHeader()) && bytes.IndexByte(s.text, '\'') >= 0},
		{unquoted, isBroken && delimiter == '\t'},
	} {
		if !other.mayBe {
			continue
		}
		if r := s.readPadded(delimiter, other.Quoting); r.misfits == 0 && r.doubt == nil {
			usual = r
			break
		}
	}
	if delimiter == '\t' && usual.doubt == nil && usual.mayHaveEscapes() {
		usual.doubt = errors.New(`its backslashes are ambiguous: it has \N for null, so \t or \\ may be escapes too; settle it with --quote escaped or --quote double`)
	}
	return usual
}

func (s *sniffer) readPadded(delimiter byte, quoting Quoting) *reading {
	d := Dialect{Delimiter: delimiter, Quoting: quoting}
	if delimiter != ' ' && bytes.Contains(s.text, []byte{delimiter, ' '}) {
		padded := d
		padded.padded = true
		if r := s.read(padded); r.isPadded() {
			return r
		}
	}
	return s.read(d)
}
