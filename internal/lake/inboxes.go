package lake

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/meta"
)

// The layout of the inputs that a mount keeps on disk, which a purge also searches. docs/reference/format.md specifies it.
// InboxFolder has a folder for each table id. SubmissionsFolder has a folder for each input on its way to a commit.
const (
	RejectedFolder  = "rejected" // in a table's folder
	ReasonSuffix    = ".error"   // of the file beside a rejected input that says what was wrong
	NoteName        = "note"     // the SubmissionNote, in a submission's folder
	SubmissionInput = "input"    // the folder beside the note that holds the input
	// Unfinished is the mode bit that a file has from its first change until its last close. Such a file is never committed.
	Unfinished = fs.ModeSticky
)

// SubmissionNote records what recovery needs to know about a submission. Paths are bytes, since they need not be UTF-8.
type SubmissionNote struct {
	Table       string `json:"table"`
	TableID     string `json:"table_id,omitempty"`
	Destination []byte `json:"target"` // relative to write/
	After       int64  `json:"after"`  // the commit, if there is one, is later than this version
	// StagedAt is the input's earlier path in the lake's folder. It is empty if the input was written in place or came from rejected/.
	StagedAt []byte `json:"origin,omitempty"`
}

// ReadNote reads the note in a submission's folder. An empty note, which a crash can leave, gives fs.ErrNotExist.
func ReadNote(lake *os.Root, submission string) (note SubmissionNote, err error) {
	text, err := lake.ReadFile(path.Join(submission, NoteName))
	if len(text) == 0 {
		return note, cmp.Or(err, fs.ErrNotExist)
	}
	err = json.Unmarshal(text, &note)
	return note, err
}

// hasInputs reports whether a table's folder in InboxFolder holds a file, or a submission holds an input that may move back there.
func hasInputs(lake, folder string) (found bool, err error) {
	err = filepath.WalkDir(filepath.Join(lake, folder), func(_ string, entry fs.DirEntry, err error) error {
		if found = err == nil && entry.Type().IsRegular(); found {
			return fs.SkipAll
		}
		return localfs.IgnoreMissing(err)
	})
	if found || err != nil {
		return found, err
	}
	root, err := os.OpenRoot(lake)
	if err != nil {
		return false, err
	}
	defer func() { _ = root.Close() }()
	submissions, err := fs.ReadDir(root.FS(), SubmissionsFolder)
	return slices.ContainsFunc(submissions, func(submission fs.DirEntry) bool {
		note, _ := ReadNote(root, path.Join(SubmissionsFolder, submission.Name())) // without a note, no input moves back
		return note.TableID == path.Base(folder) && len(note.StagedAt) > 0
	}), localfs.IgnoreMissing(err)
}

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
	if err := l.EnsureMigrated(ctx); err != nil { // a migration takes the lock too
		return err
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
func (l *Lake) Inboxes(ctx context.Context, table string) ([]meta.Inbox, error) {
	return meta.Query(ctx, l, func(tx *meta.Tx) ([]meta.Inbox, error) { return tx.Inboxes(table) })
}
