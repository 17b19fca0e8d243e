package inbox

import (
	"context"
	"errors"
	"fmt"
	"os"

	"lakefs-mount/fusefs/internal/caller"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/parquetio"
)

// Flush is called for each close of a descriptor. The last close returns the outcome of the whole file.
func (u *Upload) Flush(ctx context.Context, who caller.Caller) error {
	if phase, outcome := u.state(); phase == ended {
		return outcome
	}
	verdict, failure := u.watch.Closed(who)
	u.changeMutex.Lock()
	defer u.changeMutex.Unlock()
	switch phase, outcome := u.state(); {
	case phase == idle && u.isSealed && failure != nil:
		return u.fail(errors.Join(failure, setUnfinished(u.file, true)))
	case phase != writing:
		return outcome
	case failure != nil:
		return u.fail(failure)
	case verdict == caller.Last, verdict != caller.StillOpen && u.submission == nil: // a staged file can safely be finished early, as it may be written again
		return u.finish(ctx, who)
	case verdict == caller.Unseen && u.Stat().Size > 0:
		return u.fail(errUnseen)
	}
	return nil
}

// Release ends one open of the file, once all its descriptors are gone. No process waits for a release, so a failure is only logged.
func (u *Upload) Release(ctx context.Context) {
	u.changeMutex.Lock()
	defer u.changeMutex.Unlock()
	b := u.inbox
	b.mutex.Lock()
	isOpenEnded := u.handles == 1 && u.phase == writing
	b.mutex.Unlock()
	if failure := u.watch.LastFailure(); isOpenEnded && failure != nil {
		_ = u.fail(failure)
	} else if isOpenEnded {
		_ = u.finish(ctx, u.opener)
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if u.handles--; u.handles == 0 {
		delete(b.uploads, u)
		_ = u.file.Close() // a file that is kept has already been synced
	}
}

// commitIfWhole commits a Parquet file that has just got its footer, since some programs ignore an error from close.
func (u *Upload) commitIfWhole(ctx context.Context, who caller.Caller) error {
	u.changeMutex.Lock()
	defer u.changeMutex.Unlock()
	if phase, outcome := u.state(); phase != writing || u.submission == nil || u.submission.destination.namesText() {
		return outcome
	}
	if size := u.Stat().Size; size != u.written.gapless || !parquetio.IsComplete(u.file, size) {
		return nil
	}
	return u.finish(ctx, who)
}

// finish commits the file, or seals it if it is staged. The caller holds changeMutex.
func (u *Upload) finish(ctx context.Context, who caller.Caller) error {
	b := u.inbox
	if b.begin() != nil {
		return u.fail(errStopping)
	}
	defer b.running.Done()
	if u.submission == nil {
		return u.seal()
	}
	if u.arrival.isCutShort() {
		return u.refuse(errCutShort)
	}
	u.arrival.stop() // free the check's memory before the commit needs its own
	if err := setUnfinished(u.file, u.isIncomplete); err != nil {
		return u.fail(err)
	}
	size := u.Stat().Size
	if size == 0 {
		b.lingerAfterClose(u.name, 0, u.submission)
		return u.end(nil)
	}
	who.User = u.opener.User
	err := u.submission.commit(ctx, who)
	if err == nil {
		b.lingerAfterClose(u.name, size, nil)
	} else {
		b.names.remove(u.name)
	}
	return u.end(err)
}

// seal makes a staged file durable and clears its unfinished mark.
func (u *Upload) seal() error {
	err := u.file.Sync()
	if err == nil {
		err = setUnfinished(u.file, u.isIncomplete)
	}
	if err != nil {
		return u.fail(err)
	}
	u.inbox.mutex.Lock()
	defer u.inbox.mutex.Unlock()
	u.phase, u.isSealed = idle, true
	return nil
}

// fail ends the upload with an error, and leaves its file marked as unfinished. The caller holds changeMutex.
func (u *Upload) fail(reason error) error {
	if pathError, isOfFile := errors.AsType[*os.PathError](reason); isOfFile { // the path on disk means nothing to the writer
		reason = fmt.Errorf("it could not be stored: %w", pathError.Err)
	}
	if u.submission == nil {
		return u.end(u.inbox.explain(ErrFailed, u.where(), reason))
	}
	if localfs.IsFull(reason) {
		_ = u.file.Truncate(0) // keep only the name in rejected/, so that a partial file does not keep the disk full
		reason = fmt.Errorf("%w; free some space in the lake, and write it again", reason)
	}
	u.inbox.names.remove(u.name)
	return u.end(u.submission.reject(ErrFailed, reason))
}

// abort fails the upload, if it is in progress.
func (u *Upload) abort(reason error) {
	u.changeMutex.Lock()
	defer u.changeMutex.Unlock()
	if phase, _ := u.state(); phase == writing {
		_ = u.fail(reason) // the writer gets the error from its next call
	}
}

// end records the upload's outcome, which every later call returns, since programs take a write that failed
// half-way for a short write. The caller holds changeMutex.
func (u *Upload) end(outcome error) error {
	u.arrival.stop()
	u.inbox.mutex.Lock()
	defer u.inbox.mutex.Unlock()
	u.phase, u.outcome = ended, outcome
	return outcome
}

// continueAs lets a file that its own writer renames go on as if it had been opened under the new name. If isTaken
// is false, the submission is untouched.
func (u *Upload) continueAs(ctx context.Context, who caller.Caller, s *submission) (isTaken bool, err error) {
	u.changeMutex.Lock()
	if phase, _ := u.state(); phase == writing && who.Process().ID == u.owner {
		if isTaken, err = true, s.take(u.where(), u); err == nil {
			u.submission, u.opener, u.name = s, who, u.inbox.names.add(s.destination, u.owner, u)
		}
	}
	u.changeMutex.Unlock()
	if !isTaken || err != nil {
		return isTaken, err
	}
	return true, u.commitIfWhole(ctx, who)
}
