// Package inbox holds the rules of each table's write/ folder, where a file that is written or moved becomes a
// commit. It knows nothing of FUSE.
//
// An input is a file or folder that is meant for a table. It is always in exactly one of four places on disk: staged
// (in staging/, or under a temporary name), in a submission on its way to a commit, in its table, or in rejected/. It
// moves by rename, so this holds even after the mount crashes. A file is marked as unfinished from its first change
// until its last close, and a marked file is never committed. Package lake defines the layout on disk.
//
// All methods may be called concurrently, and several processes may serve one lake.
package inbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"sync"
	"time"

	"lakefs-mount/internal/base/metrics"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/storage/retry"
	"lakefs-mount/versions"
)

// Test for these errors with errors.Is. Their reasons have been logged. Any other error is one that a plain filesystem would give.
var (
	// ErrRefused means that the input is at fault.
	ErrRefused = errors.New("refused")
	// ErrFailed means that the machine or the writer is at fault. The cause is wrapped too.
	ErrFailed = errors.New("failed")
	// ErrForbidden means that write/ has no such operation in that place.
	ErrForbidden = errors.New("forbidden")
	// ErrBusy means that a file is still being written.
	ErrBusy = errors.New("busy")
)

var errStopping = errors.New("the mount was stopped before the file was closed; write it again")

// Inbox is the write/ folders of all tables of a lake.
type Inbox struct {
	lake    *versions.Lake
	disk    *disk
	log     func(text string)
	opened  time.Time
	limiter commitLimiter
	names   privateNames
	// unnoted holds the ids of the tables for which a retry of noteInputs is scheduled.
	unnoted sync.Map

	mutex    sync.Mutex // never held during a commit
	uploads  map[*Upload]bool
	isClosed bool
	running  sync.WaitGroup // what Close waits for
}

// Open changes nothing on disk. log gets a line for each commit and each refusal.
func Open(lake *versions.Lake, log func(text string)) (*Inbox, error) {
	root, err := os.OpenRoot(lake.Dir())
	if err != nil {
		return nil, err
	}
	metrics.ShowCommits(appendFolder, upsertFolder, deleteFolder, overwriteFolder)
	return &Inbox{
		lake: lake, disk: &disk{root}, log: log, opened: time.Now(), uploads: map[*Upload]bool{},
		names: privateNames{byLocation: map[string][]*privateName{}},
	}, nil
}

// Close lets the running commits finish, and aborts the files that are still being written.
func (b *Inbox) Close() error {
	b.mutex.Lock()
	b.isClosed = true
	b.mutex.Unlock()
	b.running.Wait()
	for _, u := range b.uploadsAt(func(Place) bool { return true }) {
		u.abort(errStopping)
	}
	b.names.expireAll()
	return b.disk.Close()
}

// begin admits work that Close must wait for. The caller ends it with b.running.Done.
func (b *Inbox) begin() error {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.isClosed {
		return fmt.Errorf("%w: %w", ErrFailed, errStopping)
	}
	b.running.Add(1)
	return nil
}

// explain logs why an operation on a place failed, and returns the reason wrapped in kind, which is one of the package's errors.
func (b *Inbox) explain(kind error, place Place, reason error) error {
	b.log(fmt.Sprintf("%s: %v", place, reason))
	return fmt.Errorf("%w: %w", kind, reason)
}

func (b *Inbox) forbid(place Place, reason string) error {
	return b.explain(ErrForbidden, place, errors.New(reason))
}

// RefuseSpecial returns the error for making anything but a file or a folder.
func (b *Inbox) RefuseSpecial(place Place) error {
	return b.forbid(place, "links, pipes and device files are refused; copy the file itself, as with cp -L")
}

// On a lake that several machines share, the metadata records which of their folders hold inputs for a table, so
// that a purge on one machine can name the inputs on the others.

// noteInputs updates the record after a change to a table's inputs. During an outage it retries in the background.
func (b *Inbox) noteInputs(table string) {
	ctx, cancel := context.WithTimeout(context.Background(), retry.RestartTime)
	defer cancel()
	err := read.TreeOf(b.lake).NoteInputs(ctx, table)
	if err == nil {
		return
	}
	if isOutage := errors.Is(err, versions.ErrUnavailable) && !errors.Is(err, fs.ErrPermission); !isOutage && ctx.Err() == nil {
		b.log(fmt.Sprintf("a purge on another machine may not learn what is in %s: %v", path.Join(lake.InboxFolder, table), err))
	} else if _, isPending := b.unnoted.LoadOrStore(table, true); !isPending {
		time.AfterFunc(time.Second, func() {
			if b.unnoted.Delete(table); b.begin() == nil {
				defer b.running.Done()
				b.noteInputs(table)
			}
		})
	}
}

// noteAllInputs catches up with changes that were made while no mount was running.
func (b *Inbox) noteAllInputs() {
	tables, _ := b.disk.list(lake.InboxFolder) // a user who may not list the folder takes no inputs
	for _, table := range tables {
		if table.IsDir() && table.Name() != path.Base(lake.SubmissionsFolder) {
			b.noteInputs(table.Name())
		}
	}
}
