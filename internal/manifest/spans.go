package manifest

import (
	"fmt"
	"slices"
	"sort"
	"strings"
)

// Span is the numbers from First to Last. It is empty if Last is less than First.
type Span struct {
	First int64 `json:"first"`
	Last  int64 `json:"last"`
}

// SpanOf returns the span of one number.
func SpanOf(n int64) Span { return Span{n, n} }

// SpanSet is a set of numbers as ascending, non-empty spans with a gap between any
// two. Its size follows the gaps, not the length of a history.
type SpanSet []Span

// from returns the index of the first span that reaches a number.
func (s SpanSet) from(n int64) int {
	return sort.Search(len(s), func(i int) bool { return s[i].Last >= n })
}

// Add puts more numbers in the set.
func (s *SpanSet) Add(more ...Span) {
	for _, span := range more {
		if span.Last < span.First {
			continue
		}
		start := s.from(span.First - 1)
		end := start
		for ; end < len(*s) && (*s)[end].First <= span.Last+1; end++ {
			span = Span{min(span.First, (*s)[end].First), max(span.Last, (*s)[end].Last)}
		}
		*s = slices.Replace(*s, start, end, span)
	}
}

// Missing returns the numbers of a span that the set lacks.
func (s SpanSet) Missing(of Span) (missing SpanSet) {
	for i := s.from(of.First); i < len(s) && s[i].First <= of.Last; i++ {
		missing.Add(Span{of.First, s[i].First - 1})
		of.First = s[i].Last + 1
	}
	missing.Add(of)
	return missing
}

// Overlaps reports whether the set has any number of a span.
func (s SpanSet) Overlaps(span Span) bool {
	i := s.from(span.First)
	return i < len(s) && s[i].First <= span.Last && span.First <= span.Last
}

// Covers reports whether the set has all the numbers of a span that is not empty.
func (s SpanSet) Covers(span Span) bool {
	i := s.from(span.First)
	return i < len(s) && s[i].First <= span.First && s[i].Last >= span.Last
}

// Count returns how many numbers the set has.
func (s SpanSet) Count() (n int64) {
	for _, span := range s {
		n += span.Last - span.First + 1
	}
	return n
}

// String formats the set as versions: "v1, v4-v7".
func (s SpanSet) String() string {
	texts := make([]string, len(s))
	for i, span := range s {
		if texts[i] = fmt.Sprint("v", span.First); span.Last > span.First {
			texts[i] += fmt.Sprint("-v", span.Last)
		}
	}
	return strings.Join(texts, ", ")
}
