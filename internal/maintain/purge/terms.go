package purge

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"unicode"
)

// A shorter term names nobody, and is in too much other text. A longer one is not searched for.
const shortestTerm, longestTerm = 3, 1024

// Terms are the values by which the user has named the rows: the keys, or the literals of the predicate. They find
// those rows in text that has no rows, such as a message. A term counts as a whole word, in any ASCII letter case.
type Terms struct {
	set     KeySet
	lengths []int // descending
	// IsInconclusive means that text can have a term and none of the rows: a term is a number, or selects a row only together with others.
	IsInconclusive bool
}

// Add takes a value as it is written. The % at either end of a pattern is left out.
func (t *Terms) Add(value string) {
	term := lowered([]byte(strings.Trim(value, "% ")))
	if len(term) < shortestTerm || len(term) > longestTerm || strings.Contains(blank, string(term)) {
		return
	}
	t.set.Add(term)
	t.IsInconclusive = t.IsInconclusive || !bytes.ContainsFunc(term, unicode.IsLetter)
	if at, found := slices.BinarySearchFunc(t.lengths, len(term), func(a, b int) int { return b - a }); !found {
		t.lengths = slices.Insert(t.lengths, at, len(term))
	}
}

// lowered changes text in place, and keeps its length.
func lowered(text []byte) []byte {
	for i, b := range text {
		if 'A' <= b && b <= 'Z' {
			text[i] = b - 'A' + 'a'
		}
	}
	return text
}

func isInWord(text []byte, at int) bool {
	isLetter := func(b byte) bool { return 'a' <= b && b <= 'z' || '0' <= b && b <= '9' }
	return at > 0 && at < len(text) && isLetter(text[at-1]) && isLetter(text[at])
}

// find returns the first term that starts in lowered text at one of some offsets, or the size 0.
func (t *Terms) find(text []byte, from, to int) (at, size int) {
	for at = from; at < to; at++ {
		if isInWord(text, at) {
			continue
		}
		for _, size := range t.lengths {
			if end := at + size; end <= len(text) && !isInWord(text, end) && t.set.Has(text[at:end]) {
				return at, size
			}
		}
	}
	return to, 0
}

// Erase returns text with "(purged)" in the place of each term.
func (t *Terms) Erase(text string) string {
	var erased strings.Builder
	lower := lowered([]byte(text))
	for from := 0; from < len(text); {
		at, size := t.find(lower, from, len(text))
		if erased.WriteString(text[from:at]); size > 0 {
			erased.WriteString(blank)
		}
		from = at + size
	}
	return erased.String()
}

// AreIn reports whether text has a term.
func (t *Terms) AreIn(text string) bool {
	_, size := t.find(lowered([]byte(text)), 0, len(text))
	return size > 0
}

// AreInStream is AreIn for text of any length.
func (t *Terms) AreInStream(text io.Reader) (bool, error) {
	const windowBytes = 64 << 10
	r := bufio.NewReaderSize(text, windowBytes)
	for from := 0; len(t.lengths) > 0; from = 1 { // one byte stays, to tell whether the next starts a word
		window, err := r.Peek(windowBytes)
		to, isLast := len(window)-longestTerm-1, errors.Is(err, io.EOF)
		if isLast {
			to = len(window)
		} else if err != nil {
			return false, err
		}
		if _, size := t.find(lowered(bytes.Clone(window)), from, to); size > 0 || isLast {
			return size > 0, nil
		}
		_, _ = r.Discard(to - 1) // those bytes are in the buffer
	}
	return false, nil
}
