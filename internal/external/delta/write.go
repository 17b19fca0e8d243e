package delta

import (
	"bufio"
	"context"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"lakefs-mount/internal/external/foreign"
	"lakefs-mount/internal/storage"
)

// ReadCommit visits the actions of a commit.
func ReadCommit(ctx context.Context, folder foreign.Folder, version int64, visit func(*Action) error) error {
	return readLogFile(ctx, folder, CommitName(version), nil, visit)
}

// WriteCommit puts a whole, durable commit into the log, or fails with fs.ErrExist if another writer
// has that version. After any error but storage.ErrInDoubt, the commit is not there.
func WriteCommit(ctx context.Context, folder foreign.Folder, version int64, actions []Action) error {
	return storage.Put(ctx, folder.Store(), CommitName(version), storage.Exclusive, func(w io.Writer) error { return writeLines(w, actions) })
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
