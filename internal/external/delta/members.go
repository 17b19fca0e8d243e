package delta

import (
	"iter"
	"strings"
)

// jsonMembers yields the names and values of a JSON object as they are spelled. It is for statistics, of which
// a parser would take a third of the time to open a table. It validates nothing, as those are only hints.
func jsonMembers(object string) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		var name string
		depth, valueStart := 0, 0
		for i := 0; i < len(object); i++ {
			switch c := object[i]; {
			case c == '"':
				start := i + 1
				if i = endOfString(object, start); depth == 1 && valueStart == 0 {
					name = object[start:i]
				}
			case c == '{' || c == '[':
				depth++
			case depth > 1:
				if c == '}' || c == ']' {
					depth--
				}
			case c == ':':
				valueStart = i + 1
			case (c == ',' || c == '}') && valueStart > 0:
				if !yield(name, strings.TrimSpace(object[valueStart:i])) {
					return
				}
				valueStart = 0
			}
		}
	}
}

func endOfString(text string, i int) int {
	for ; i < len(text) && text[i] != '"'; i++ {
		if text[i] == '\\' {
			i++
		}
	}
	return min(i, len(text))
}
