// Package lazy keeps work that most commands never need out of their start-up.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp returns a function that compiles a pattern on its first call. The pattern must be valid.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
