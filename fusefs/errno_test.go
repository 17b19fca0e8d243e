package fusefs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"syscall"
	"testing"

	"lakefs-mount/fusefs/internal/inbox"
	"lakefs-mount/versions"
)

func TestErrorsOfWritesBecomeNumbers(t *testing.T) {
	because := func(kind, cause error) error {
		return fmt.Errorf("%w: %w", kind, &fs.PathError{Op: "write", Path: "a", Err: cause})
	}
	for _, c := range []struct {
		err           error
		write, rename syscall.Errno
		isLogged      bool
	}{
		{nil, 0, 0, false},
		{inbox.ErrRefused, syscall.EINVAL, syscall.EBADMSG, false},
		{because(inbox.ErrRefused, versions.ErrNotNewest), syscall.ECANCELED, syscall.ECANCELED, false},
		{inbox.ErrForbidden, syscall.EPERM, syscall.EPERM, false},
		{inbox.ErrBusy, syscall.EBUSY, syscall.EBUSY, false},
		{because(inbox.ErrFailed, syscall.ENOSPC), syscall.ENOSPC, syscall.ENOSPC, false},
		{because(inbox.ErrFailed, syscall.EDQUOT), syscall.EDQUOT, syscall.EDQUOT, false},
		{because(inbox.ErrFailed, syscall.ENOENT), syscall.EIO, syscall.EIO, false},
		{because(inbox.ErrFailed, versions.ErrOutcomeUnknown), syscall.EIO, syscall.EIO, false},
		{&fs.PathError{Err: syscall.ENOTEMPTY}, syscall.ENOTEMPTY, syscall.ENOTEMPTY, false},
		{versions.ErrNotFound, syscall.ENOENT, syscall.ENOENT, false},
		{context.Canceled, syscall.EINTR, syscall.EINTR, false},
		{errors.New("the metadata is damaged"), syscall.EIO, syscall.EIO, true},
	} {
		var logged bytes.Buffer
		m := filesystem{options: Options{Log: log.New(&logged, "", 0)}}
		if write, rename := m.inboxErrno(c.err), m.renameErrno(c.err); write != c.write || rename != c.rename || logged.Len() > 0 != c.isLogged {
			t.Errorf("%v gives %q and %q, and logs %q", c.err, write, rename, &logged)
		}
	}
}
