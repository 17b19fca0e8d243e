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

// WithWaitNotice returns a context in which a wait longer than QuietWait calls notice.
func WithWaitNotice(ctx context.Context, notice func(text string)) context.Context {
	return context.WithValue(ctx, noticeKey{}, notice)
}

// WaitNoticeOnce returns a context that passes on only the first notice, for a wait that takes several attempts.
func WaitNoticeOnce(ctx context.Context) context.Context {
	var once sync.Once
	return WithWaitNotice(ctx, func(text string) { once.Do(func() { NoticeWait(ctx, text) }) })
}

// NoticeWait tells the context's notice function, if it has one, what is being waited for.
func NoticeWait(ctx context.Context, text string) {
	if notice, wanted := ctx.Value(noticeKey{}).(func(string)); wanted {
		notice(text)
	}
}
