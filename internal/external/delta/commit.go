package delta

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"lakefs-mount/internal/external/tablefolder"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
)

// ReadCommit visits the actions of a commit.
func ReadCommit(ctx context.Context, folder tablefolder.Folder, version int64, visit func(*Action) error) error {
	return readLogFile(ctx, folder, CommitName(version), nil, visit)
}

// WriteCommit puts a whole, durable commit into the log, or fails with fs.ErrExist if another writer
// has that version. After any error but storage.ErrInDoubt, the commit is not there.
func WriteCommit(ctx context.Context, folder tablefolder.Folder, version int64, actions []Action) error {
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

// Commit prefers the time that the writer recorded, which survives a copy. Delta's own readers take the commit file's time.
func (l *log) Commit(ctx context.Context, version int64) (c tablelog.Commit, err error) {
	name := l.fileOf(version)
	if l.commits.Covers(manifest.SpanOf(version)) {
		err = ReadCommit(ctx, l.folder, version, func(a *Action) error {
			if a.CommitInfo == nil {
				return nil
			}
			c = commitOf(a.CommitInfo)
			return errStopReading
		})
	}
	if c.Operation = cmp.Or(c.Operation, "unknown"); c.Time > 0 || err != nil {
		return c, err
	}
	info, err := l.folder.Stat(ctx, name)
	if err == nil {
		c.Time = info.Modified / 1000
	}
	return c, err
}

// fileOf returns the name of a version's commit file or, if that is gone, of its checkpoint.
func (l *listing) fileOf(version int64) string {
	for i := 0; i < len(l.checkpoints) && !l.commits.Covers(manifest.SpanOf(version)); i++ {
		if l.checkpoints[i].version == version {
			return l.checkpoints[i].files[0]
		}
	}
	return CommitName(version)
}

// commitOf parses a commitInfo. It ignores what it does not understand, as writers may put any JSON there.
func commitOf(text []byte) (c tablelog.Commit) {
	const mostMillis = 253402300799999 // the end of the year 9999
	var info object
	_ = json.Unmarshal(text, &info, lenient, json.WithUnmarshalers(nil))
	parameters, _ := info["operationParameters"].(object)
	for _, key := range []string{"timestamp", "inCommitTimestamp"} {
		if millis, _ := info[key].(float64); millis > 0 && millis <= mostMillis {
			c.Time = int64(millis) * 1000
		}
	}
	c.Operation, _ = info["operation"].(string)
	if mode, _ := parameters["mode"].(string); c.Operation == "WRITE" && (mode == "Append" || mode == "Overwrite") {
		c.Operation = mode
	}
	c.Operation = strings.ToLower(c.Operation)
	c.User, _ = info["userName"].(string)
	c.Message, _ = info["userMetadata"].(string)
	if c.Predicate, _ = parameters["predicate"].(string); c.Predicate == "[]" {
		c.Predicate = ""
	}
	return c
}
