package delta

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"lakefs-mount/internal/foreign"
	"lakefs-mount/internal/storage"
)

// ReadCommit visits the actions of one.
func ReadCommit(ctx context.Context, folder foreign.Folder, version int64, visit func(*Action) error) error {
	return readLogFile(ctx, folder, CommitName(version), visit)
}

// WriteCommit puts a whole commit into the log, or fails with fs.ErrExist if another writer has that
// version. After any error, the commit is not there. It is durable once the log's folder has been synced.
func WriteCommit(folder foreign.Folder, version int64, actions []Action) error {
	path := folder.Path(CommitName(version))
	draft := storage.HiddenName(filepath.Dir(path))
	defer func() { _ = os.Remove(draft) }()
	if err := storage.CreateFile(draft, func(w io.Writer) error { return writeLines(w, actions) }); err != nil {
		return err
	}
	// Unlike a rename that replaces nothing, a link is atomic on NFS too. There, one that succeeded may report that it failed.
	err := os.Link(draft, path)
	switch {
	case err == nil || isSameFile(draft, path):
		return nil
	case errors.Is(err, errors.ErrUnsupported) || errors.Is(err, fs.ErrPermission):
		return storage.RenameNew(draft, path)
	}
	return err
}

func isSameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

func writeLines[T any](w io.Writer, values []T) error {
	buffered := bufio.NewWriter(w)
	encoder := jsontext.NewEncoder(buffered)
	for i := range values {
		if err := json.MarshalEncode(encoder, &values[i], json.Deterministic(true)); err != nil {
			return err
		}
	}
	return buffered.Flush()
}
