package base

import "fmt"

// Notifier tells the user of something that they may not expect. It may be nil.
type Notifier func(text string)

// Printf formats a notice and passes it on.
func (n Notifier) Printf(format string, args ...any) {
	if n != nil {
		n(fmt.Sprintf(format, args...))
	}
}
