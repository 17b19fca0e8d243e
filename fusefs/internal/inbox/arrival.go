package inbox

import (
	"context"
	"errors"
	"fmt"

	"lakefs-mount/fusefs/internal/caller"
	"lakefs-mount/internal/input"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/write"
)

// arrival checks an upload's text as it is written, since many programs ignore an error from close but not from
// write. The text is thus parsed twice: here, and for the commit.
type arrival struct {
	*write.Arrival        // nil until the first check
	checked        int64  // bytes
	writer         uint32 // the thread that last left a line open
	isRelayed      bool   // that thread copies from a pipe
}

// stop ends the checking and frees its memory, as when bytes that were already checked change.
func (a *arrival) stop() {
	if a.Arrival != nil {
		a.Close()
	}
}

// checkArrived refuses a file under a name that commits, if the part written so far is wrong whatever may follow.
func (u *Upload) checkArrived(request context.Context, who caller.Caller) error {
	u.changeMutex.Lock()
	defer u.changeMutex.Unlock()
	phase, outcome := u.state()
	if phase != writing || u.submission == nil || u.written.gapless == u.arrival.checked || !u.submission.destination.mayBeChecked() {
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

// isCutShort reports whether the text came through a pipe and ends in the middle of a line. Its producer has
// probably died, and the last value may look right although it is cut.
func (a *arrival) isCutShort() bool { return a.isRelayed && a.EndsInLine() }

// refuse ends an upload whose input is at fault. The file stays marked, since it may be incomplete. The caller holds changeMutex.
func (u *Upload) refuse(reason error) error {
	u.inbox.names.remove(u.name)
	return u.end(u.submission.reject(ErrRefused, reason))
}

// extent tracks how much of a file has been written from its start without a gap. DuckDB's threads write out of order.
type extent struct {
	gapless int64
	beyond  manifest.SpanSet // what has been written after the first gap
}

// add notes a write, and reports whether it has joined the start to bytes that came earlier.
func (e *extent) add(offset, length int64) (closesGap bool) {
	const mostGaps = 4096 // a file with more gaps is checked only at its close
	if offset > e.gapless {
		if len(e.beyond) < mostGaps {
			e.beyond.Add(manifest.Span{First: offset, Last: offset + length - 1})
		}
		return false
	}
	e.gapless = max(e.gapless, offset+length)
	for len(e.beyond) > 0 && e.beyond[0].First <= e.gapless {
		e.gapless, e.beyond, closesGap = max(e.gapless, e.beyond[0].Last+1), e.beyond[1:], true
	}
	return closesGap
}

func (e *extent) truncate(size int64) { *e = extent{gapless: min(e.gapless, size)} }
