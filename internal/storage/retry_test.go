package storage_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/retry"
)

func TestRetriesEndWithTheBudgetOrALastingError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, fault := time.Now(), storage.Unavailable("a fault")
		var last time.Duration
		err := retry.Do(t.Context(), func(context.Context) error {
			last = time.Since(start)
			return retry.Transient{Err: fault, Budget: time.Minute}
		})
		if !errors.Is(err, fault) || errors.As(err, new(retry.Transient)) || last != time.Minute {
			t.Errorf("the last attempt came after %v, and the result is %#v", last, err)
		}
		attempts := 0
		if err := retry.Do(t.Context(), func(context.Context) error { attempts++; return fault }); !errors.Is(err, fault) || attempts != 1 {
			t.Errorf("a lasting error gives %v after %d attempts", err, attempts)
		}
	})
}

// trickling breaks off each download after one byte, which takes longer than the budget for retries.
type trickling struct{ storage.Backend }

func (trickling) Fetch(_ context.Context, _ string, r storage.Range, w io.Writer) error {
	time.Sleep(time.Minute)
	must(w.Write([]byte{"abcdefgh"[r.Offset]}))
	return retry.Transient{Err: storage.Unavailable("cut short"), Budget: time.Second}
}

func TestADownloadResumesForAsLongAsItMakesProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got strings.Builder
		if err := retry.Wrap(trickling{}).Fetch(t.Context(), "", storage.Range{Offset: 2, Size: 5}, &got); err != nil || got.String() != "cdefg" {
			t.Errorf("got %q, %v", &got, err)
		}
	})
}
