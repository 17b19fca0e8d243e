package base

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// Notifier tells the user of something that they may not expect. It may be nil.
type Notifier func(text string)

// Printf formats a notice and passes it on.
func (n Notifier) Printf(format string, args ...any) {
	if n != nil {
		n(fmt.Sprintf(format, args...))
	}
}

// QuietWait is how long a wait stays silent and ignores its context, so that a stray signal cannot
// fail a short wait. It is far longer than a running process holds a file lock.
const QuietWait = time.Second

type noticeKey struct{}

// WithNotice returns a context in which notice is told of a wait longer than QuietWait, and of what a read had to assume.
func WithNotice(ctx context.Context, notice Notifier) context.Context {
	return context.WithValue(ctx, noticeKey{}, notice)
}

// NotifierOf returns the context's notice function, or nil.
func NotifierOf(ctx context.Context) Notifier {
	notice, _ := ctx.Value(noticeKey{}).(Notifier)
	return notice
}

// WaitNoticeOnce returns a context that passes on only the first notice, for a wait that takes several attempts.
func WaitNoticeOnce(ctx context.Context) context.Context {
	var once sync.Once
	return WithNotice(ctx, func(text string) { once.Do(func() { NoticeWait(ctx, text) }) })
}

// NoticeWait tells the context's notice function, if it has one, what is being waited for.
func NoticeWait(ctx context.Context, text string) { NotifierOf(ctx).Printf("%s", text) }
