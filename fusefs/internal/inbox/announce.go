package inbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"time"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/storage/retry"
	"lakefs-mount/versions"
)

// On a lake that several machines share, the metadata records which of their folders hold inputs for a table, so
// that a purge on one machine can name the inputs on the others.

// announce records a new staged file before its first byte is written. On an error it releases the upload.
func (u *Upload) announce(ctx context.Context, o OpenRequest) error {
	place := u.where()
	ctx, cancel := o.Caller.UntilKilled(ctx)
	defer cancel()
	if err := read.TreeOf(u.inbox.lake).NoteInputs(ctx, place.Table.ID()); err != nil {
		u.Release(context.Background())
		return u.inbox.explain(ErrFailed, place, err)
	}
	return nil
}

// noteInputs updates the record after any other change to a table's inputs. During an outage it retries in the background.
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
