package base

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode"
)

// EscapeControls escapes the characters that a terminal would act on, except the characters in keep.
// Inside a JSON string, the result means the same as the original.
func EscapeControls(text, keep string) string {
	var out strings.Builder
	for _, r := range text {
		switch {
		case !unicode.IsControl(r) && !unicode.Is(unicode.Bidi_Control, r), strings.ContainsRune(keep, r):
			out.WriteRune(r)
		case r == '\n':
			out.WriteString(`\n`)
		case r == '\t':
			out.WriteString(`\t`)
		default:
			fmt.Fprintf(&out, `\u%04x`, r)
		}
	}
	return out.String()
}

// LazyRegexp returns a function that compiles a pattern on its first call. The pattern must be valid.
func LazyRegexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
