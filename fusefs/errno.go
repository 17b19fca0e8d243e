package fusefs

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"syscall"

	"lakefs-mount/fusefs/internal/inbox"
	"lakefs-mount/versions"
)

// errno turns the error of a read into an error number. The reader sees only that number, so the reason goes to
// the log. The result is never ENOENT, which programs take for a file that they may skip.
func (m *filesystem) errno(err error) syscall.Errno {
	switch {
	case err == nil:
		return 0
	case errors.Is(err, context.Canceled):
		return syscall.EINTR
	}
	m.log(err.Error())
	switch {
	case errors.Is(err, errGone):
		return syscall.ESTALE
	case errors.Is(err, syscall.ENOSPC):
		return syscall.ENOSPC
	}
	return syscall.EIO
}

// lakeErrnos are passed on to a writer when the lake cannot take an input, because they tell the writer what to do.
var lakeErrnos = []syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG, syscall.EACCES, syscall.EROFS}

// inboxErrno turns the error of an operation in write/ into an error number.
func (m *filesystem) inboxErrno(err error) syscall.Errno {
	var cause syscall.Errno
	errors.As(err, &cause)
	switch {
	case errors.Is(err, versions.ErrNotNewest):
		return syscall.ECANCELED // the kernel would repeat the call after ESTALE
	case errors.Is(err, inbox.ErrRefused):
		return syscall.EINVAL
	case errors.Is(err, inbox.ErrForbidden):
		return syscall.EPERM
	case errors.Is(err, inbox.ErrBusy):
		return syscall.EBUSY
	case errors.Is(err, inbox.ErrFailed) && !slices.Contains(lakeErrnos, cause):
		return syscall.EIO
	case cause != 0:
		return cause
	case errors.Is(err, versions.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		return syscall.ENOENT
	}
	return m.errno(err)
}

// renameErrno avoids EINVAL, which mv reports as a move of a folder into itself, and after which it may try again.
func (m *filesystem) renameErrno(err error) syscall.Errno {
	if errno := m.inboxErrno(err); errno != syscall.EINVAL {
		return errno
	}
	return syscall.EBADMSG
}
