package base

import (
	"regexp"
	"sync"
)

// LazyRegexp returns a function that compiles a pattern on its first call. The pattern must be valid.
func LazyRegexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
