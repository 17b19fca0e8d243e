package sqltext

import (
	"bytes"
	"strings"
)

// ShortenLists returns a query in which each long list of values or rows keeps only one item of each signature.
// The other items become spaces, so offsets stay valid. The signature function classifies strings and long
// numbers. Short numbers are alike if they differ only in their digits.
func ShortenLists(sql string, signature func(text string) string) string {
	const fewItems = 100
	if strings.Count(sql, ",") < fewItems {
		return sql
	}
	s, err := (&Fragment{Text: sql}).split()
	if err != nil {
		return sql
	}
	shortened := []byte(sql)
	for i := range s.tokens {
		items := s.listAfter(i)
		if len(items) <= fewItems {
			continue
		}
		seen := map[string]bool{}
		for n, item := range items {
			key := item.itemSignature(signature)
			if seen[key] {
				before := items[n-1].tokens
				gap := shortened[before[len(before)-1].end:item.tokens[len(item.tokens)-1].end]
				copy(gap, bytes.Repeat([]byte{' '}, len(gap)))
			}
			seen[key] = true
		}
	}
	return string(shortened)
}

// listAfter returns the rows after a VALUES, or the items in the brackets of an IN or of a list.
func (s Span) listAfter(i int) (items []Span) {
	isRows := s.is(i, "VALUES")
	if !isRows && !s.is(i, "[") && (!s.is(i-1, "IN (") || s.isSubquery(i)) {
		return nil
	}
	for i++; !isRows || s.is(i, "("); i++ {
		start := i
		for i < len(s.tokens) && !s.is(i, ",", ")", "]") && (!isRows || i == start) {
			i = s.skip(i)
		}
		if i > start {
			items = append(items, s.slice(start, i))
		}
		if !s.is(i, ",") {
			break
		}
	}
	return items
}

func (s Span) itemSignature(signature func(text string) string) string {
	var key []byte
	for i := range s.tokens {
		switch text := s.text(i); {
		case s.kind(i) == number:
			for _, c := range []byte(text) {
				key = append(key, min(c, '0'))
			}
			if len(text) >= len("16777217") { // the first integer that a float32 cannot hold
				key = append(key, signature(text)...)
			}
		case text[0] == '\'':
			key = append(append(key, '\''), signature(s.unquoted(i))...)
		default:
			key = append(key, text...)
		}
		key = append(key, 0)
	}
	return string(key)
}
