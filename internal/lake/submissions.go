package lake

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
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
		} else if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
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
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return slices.ContainsFunc(submissions, func(submission fs.DirEntry) bool {
		note, _ := ReadNote(root, path.Join(SubmissionsFolder, submission.Name())) // without a note, no input moves back
		return note.TableID == path.Base(folder) && len(note.StagedAt) > 0
	}), err
}
