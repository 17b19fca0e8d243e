package purge

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"hash/maphash"
	"io"
	"slices"
	"strings"
	"unicode"
)

// A shorter term identifies nobody, and occurs in too much other text. A longer term is not searched for.
const shortestTerm, longestTerm = 3, 1024

// terms are the values by which the user has named the rows: the keys, or the literals of the predicate. They find mentions
// of the rows in free text, such as a commit message. A term matches a whole word, in any ASCII letter case.
type terms struct {
	set     digestSet
	lengths []int // descending
	// isInconclusive means that a text can have a term without being about the rows: a term is a number, or selects a row only
	// together with others.
	isInconclusive bool
}

// add takes a value as it is written. The % at either end of a pattern is left out.
func (t *terms) add(value string) {
	term := lowered([]byte(strings.Trim(value, "% ")))
	if len(term) < shortestTerm || len(term) > longestTerm || strings.Contains(blank, string(term)) {
		return
	}
	t.set.add(term)
	t.isInconclusive = t.isInconclusive || !bytes.ContainsFunc(term, unicode.IsLetter)
	if at, found := slices.BinarySearchFunc(t.lengths, len(term), func(a, b int) int { return b - a }); !found {
		t.lengths = slices.Insert(t.lengths, at, len(term))
	}
}

// lowered lower-cases ASCII letters in place.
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

// find returns the first term that starts between two offsets of lower-cased text. The size is 0 if there is none.
func (t *terms) find(text []byte, from, to int) (at, size int) {
	for at = from; at < to; at++ {
		if isInWord(text, at) {
			continue
		}
		for _, size := range t.lengths {
			if end := at + size; end <= len(text) && !isInWord(text, end) && t.set.has(text[at:end]) {
				return at, size
			}
		}
	}
	return to, 0
}

// erase returns text with "(purged)" in the place of each term.
func (t *terms) erase(text string) string {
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

func (t *terms) areIn(text string) bool {
	_, size := t.find(lowered([]byte(text)), 0, len(text))
	return size > 0
}

// areInStream is areIn for text of any length.
func (t *terms) areInStream(text io.Reader) (bool, error) {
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

// digestSet is a set of byte strings that keeps 128 bits of each, hashed with random seeds. Its zero value is empty.
type digestSet struct {
	digests  []digest
	isSorted bool
}

type digest [2]uint64

var seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func digestOf(key []byte) digest {
	return digest{maphash.Bytes(seeds[0], key), maphash.Bytes(seeds[1], key)}
}

func compare(a, b digest) int { return cmp.Or(cmp.Compare(a[0], b[0]), cmp.Compare(a[1], b[1])) }

func (s *digestSet) add(key []byte) { s.digests, s.isSorted = append(s.digests, digestOf(key)), false }

func (s *digestSet) has(key []byte) bool {
	if !s.isSorted {
		slices.SortFunc(s.digests, compare)
		s.digests, s.isSorted = slices.Compact(s.digests), true
	}
	_, found := slices.BinarySearchFunc(s.digests, digestOf(key), compare)
	return found
}
