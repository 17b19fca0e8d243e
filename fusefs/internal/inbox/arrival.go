package inbox

import (
	"context"
	"errors"
	"fmt"

	"lakefs-mount/fusefs/internal/caller"
	"lakefs-mount/internal/input"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/write"
)

// arrival is the check of an upload's text. It runs in each write, since many programs ignore an error from close.
type arrival struct {
	*write.Arrival        // nil until the first check
	checked        int64  // bytes
	writer         uint32 // the thread that last left a line open
	isRelayed      bool   // that thread copies from a pipe
}

// stop gives up checking, as for a file whose checked bytes change.
func (a *arrival) stop() {
	if a.Arrival != nil {
		a.Close()
	}
}

// checkArrived refuses a file under a name that commits, if what has been written of it is wrong whatever may follow.
func (u *Upload) checkArrived(request context.Context, who caller.Caller) error {
	u.changeMutex.Lock()
	defer u.changeMutex.Unlock()
	stage, outcome := u.state()
	if stage != writing || u.submission == nil || u.written.gapless == u.arrival.checked || !u.submission.destination.mayBeChecked() {
		return outcome
	}
	a := &u.arrival
	if a.Arrival == nil {
		file := u.submission.asInput("")
		a.Arrival = write.NewArrival(read.TableOf(u.submission.destination.Table).Table, u.submission.destination.folder(), input.Input{Dir: file.Dir, Path: file.Path})
	}
	ctx, cancel := who.UntilKilled(request)
	defer cancel()
	a.checked = u.written.gapless
	if fault := a.Check(ctx, a.checked); fault != nil {
		return u.refuse(fmt.Errorf("%w\nit was refused as it arrived, and only its first %d bytes are kept, so write it again", fault, u.Stat().Size))
	}
	if a.EndsInLine() && a.writer != who.Thread {
		a.writer, a.isRelayed = who.Thread, who.RelaysPipe()
	}
	return nil
}

// mayBeChecked reports whether a file at a name that commits may be text, and its writer needs to hear of a fault before the close.
func (p Place) mayBeChecked() bool {
	return input.FormatOf(p.name()) != input.Parquet && p.folder() != overwriteFolder && p.name() != lake.OptionsName
}

var errCutShort = errors.New("it came through a pipe and its last line has no end, as when the program before has died; " +
	"write it again, or if it is whole, end that line or write it in staging/")

// isCutShort reports text that a dead producer has left in the middle of a line, whose last value may look right.
func (a *arrival) isCutShort() bool { return a.isRelayed && a.EndsInLine() }

// refuse ends an upload whose input is at fault. The file stays marked, since it may not be whole. It needs the turn.
func (u *Upload) refuse(reason error) error {
	u.inbox.names.remove(u.name)
	return u.end(u.submission.reject(ErrRefused, reason))
}
