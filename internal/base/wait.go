package base

import (
	"context"
	"sync"
	"time"
)

// QuietWait is far longer than any holder that is running keeps a lock. Until then a wait
// is silent, and does not heed its context, so a stray signal cannot fail a short one.
const QuietWait = time.Second

type noticeKey struct{}

// WithWaitNotice returns a context in which such a wait tells notice.
func WithWaitNotice(ctx context.Context, notice func(text string)) context.Context {
	return context.WithValue(ctx, noticeKey{}, notice)
}

// WaitNoticeOnce returns a context that passes on only the first notice, for a wait that takes several attempts.
func WaitNoticeOnce(ctx context.Context) context.Context {
	var once sync.Once
	return WithWaitNotice(ctx, func(text string) { once.Do(func() { NoticeWait(ctx, text) }) })
}

// NoticeWait passes on the text of a wait, if anyone wants it.
func NoticeWait(ctx context.Context, text string) {
	if notice, wanted := ctx.Value(noticeKey{}).(func(string)); wanted {
		notice(text)
	}
}
