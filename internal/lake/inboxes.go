package lake

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/meta"
)

// HasManyFolders reports whether other machines may have folders of this lake, each with its own mount inputs.
func (l *Lake) HasManyFolders() bool { return l.Settings.IsShared() && l.Settings.HasRemoteData() }

// OwnInbox returns the entry that this folder has while it holds inputs for a table. A copy of the folder gets another id.
func (l *Lake) OwnInbox(table string) (meta.Inbox, error) {
	host, err := os.Hostname()
	inode, born, statErr := identify(l.Dir)
	id := fmt.Sprintf("%016x", xxh3.Hash(fmt.Appendln(nil, host, inode, born.Sec, born.Nsec)))[:12]
	return meta.Inbox{Table: table, Folder: id, Host: host, Path: l.Dir}, errors.Join(err, statErr)
}

// NoteInputs records whether this folder holds mount inputs for the table with an id, so that a purge on another machine can ask for this
// folder to be searched. A mount calls it after it has created or removed an input. It writes only if the answer has changed.
func (l *Lake) NoteInputs(ctx context.Context, table string) error {
	if !l.HasManyFolders() {
		return nil
	}
	own, err := l.OwnInbox(table)
	if err != nil {
		return err
	}
	folder, isOwn := path.Join(InboxFolder, table), func(i meta.Inbox) bool { return i.Folder == own.Folder }
	if !Exists(filepath.Join(l.Dir, folder)) { // this user may lack the right to create the lock
		if noted, err := l.Inboxes(ctx, table); !slices.ContainsFunc(noted, isOwn) {
			return err
		}
	}
	unlock, err := l.lockInboxes(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	has, err := hasInputs(l.Dir, folder)
	if err != nil {
		return err
	}
	noted, err := l.Inboxes(ctx, table)
	switch {
	case err != nil:
		return err
	case has && !slices.Contains(noted, own):
		return l.Update(ctx, func(tx *meta.Tx) error { return tx.PutInbox(own) })
	case !has && slices.ContainsFunc(noted, isOwn):
		return l.Update(ctx, func(tx *meta.Tx) error { return tx.DeleteInbox(own) })
	}
	return nil
}

// lockInboxes keeps a process that has found no input from deleting the entry on which a newer input relies.
func (l *Lake) lockInboxes(ctx context.Context) (unlock func(), err error) {
	lake, dir := localfs.Lake(l.Dir), filepath.Join(l.Dir, MetaFolder)
	if err := lake.MakeFolder(dir); err != nil {
		return nil, err
	}
	return localfs.RWLock{Gate: filepath.Join(dir, "inputs.gate"), Path: filepath.Join(dir, "inputs.lock"), Lake: lake}.Acquire(ctx, true)
}

// Inboxes returns the folders that hold mount inputs for the table with an id. For "", it returns those of all tables.
func (l *Lake) Inboxes(ctx context.Context, table string) (inboxes []meta.Inbox, err error) {
	err = l.View(ctx, func(tx *meta.Tx) (err error) {
		inboxes, err = tx.Inboxes(table)
		return err
	})
	return inboxes, err
}
