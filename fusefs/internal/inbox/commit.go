package inbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"lakefs-mount/fusefs/internal/caller"
	"lakefs-mount/internal/base"
	"lakefs-mount/internal/base/metrics"
	"lakefs-mount/internal/lake"
	"lakefs-mount/versions"
)

// commit commits the input, or else moves it back or rejects it. In every case the submission ends.
func (s *submission) commit(request context.Context, who caller.Caller) error {
	ctx, cancel := who.UntilKilled(request)
	defer cancel()
	defer metrics.CommitTime.Since(time.Now(), s.destination.folder())
	result, err := s.write(ctx, who)
	switch {
	case err == nil:
	case errors.Is(err, versions.ErrOutcomeUnknown): // if the input were moved back, a script might commit it twice
		return s.reject(ErrFailed, err)
	case errors.Is(err, context.Canceled):
		return s.giveBack(errors.New("its writer was killed before the commit"))
	case errors.As(err, new(syscall.Errno)), errors.Is(err, versions.ErrDamaged), errors.Is(err, versions.ErrUnavailable):
		return s.giveBack(err)
	default:
		return s.reject(ErrRefused, err)
	}
	s.discard()
	outcome, text := metrics.Committed, result.Summary()+", by "+result.User
	if result.Repeated {
		outcome, text = metrics.Unchanged, fmt.Sprintf("repeated, so nothing was changed; transaction %s had made %s", result.TxnID, result.Summary())
	} else if result.Unchanged {
		outcome, text = metrics.Unchanged, result.Summary()+"; no row was touched, so there is no new version"
	}
	s.count(outcome)
	s.inbox.log(fmt.Sprintf("%s: %s", s.destination, text))
	return nil
}

func (s *submission) write(ctx context.Context, who caller.Caller) (versions.Result, error) {
	size, err := s.inspect()
	if err != nil {
		return versions.Result{}, err
	}
	o, err := s.readOptions()
	if err != nil {
		return versions.Result{}, err
	}
	leave, err := s.inbox.limiter.enter(ctx, s.destination.Table.ID(), size)
	if err != nil {
		return versions.Result{}, err
	}
	defer leave()
	common := versions.WriteOptions{
		Message: o.Message, TxnID: *cmp.Or(o.TxnID, new("")), IfVersion: o.IfVersion, MergeSchema: o.MergeSchema, Text: o.Text(),
		User: userOf(who, o.Author), CommitID: s.id,
	}
	common.Notice = func(text string) { s.inbox.log(fmt.Sprintf("%s: %s", s.destination, text)) }
	ctx = base.WithNotice(ctx, common.Notice)
	inputs := []versions.Input{s.asInput(o.Format)}
	switch table := s.destination.Table; s.destination.folder() {
	case upsertFolder:
		return table.Upsert(ctx, inputs, versions.UpsertOptions{WriteOptions: common, OpColumn: o.OpColumn, OpValues: o.OpValues})
	case deleteFolder:
		return table.DeleteKeys(ctx, inputs, versions.DeleteOptions{WriteOptions: common, Soft: o.Soft})
	case overwriteFolder:
		return table.Overwrite(ctx, inputs, versions.OverwriteOptions{
			WriteOptions: common, Partitions: o.Partitions, AllowEmpty: o.AllowEmpty, AllowMissing: o.AllowMissing,
		})
	default:
		return table.Append(ctx, inputs, common)
	}
}

// userOf returns the user that a commit records. A member of the write group must not pass for somebody else, so the login name follows
// the author's. The mount's owner and root could record any name without the mount.
func userOf(who caller.Caller, author string) string {
	switch {
	case strings.TrimSpace(author) == "":
		return who.Name()
	case who.User == 0 || int(who.User) == os.Getuid():
		return author
	}
	return fmt.Sprintf("%s (%s)", author, who.Name())
}

func (s *submission) asInput(format string) versions.Input {
	return versions.Input{Dir: filepath.Join(s.inbox.lake.Dir(), s.location(lake.SubmissionInput)), Path: s.destination.name(), Format: format}
}

// inspect refuses an input that shows signs of being incomplete, and returns its size. It does its own walk
// because fs.WalkDir refuses names that are not UTF-8.
func (s *submission) inspect() (size int64, err error) {
	var walk func(name string, info fs.FileInfo) error
	walk = func(name string, info fs.FileInfo) error {
		if fault := faultOf(name, info); fault != "" {
			return fmt.Errorf("%s: %s", name, fault)
		}
		if !info.IsDir() {
			size += info.Size()
			return nil
		}
		entries, err := s.inbox.disk.list(s.location(lake.SubmissionInput, name))
		for i := 0; i < len(entries) && err == nil; i++ {
			if info, err = entries[i].Info(); err == nil {
				err = walk(path.Join(name, info.Name()), info)
			}
		}
		return err
	}
	info, err := s.inbox.disk.Lstat(s.input())
	if err == nil {
		err = walk(s.destination.name(), info)
	}
	return size, err
}

func faultOf(name string, info fs.FileInfo) string {
	switch base := path.Base(name); {
	case base == "_temporary":
		return "the job that writes this folder has not finished; wait for its _SUCCESS, or run it again"
	case info.IsDir():
		return ""
	case !info.Mode().IsRegular():
		return "links, pipes and device files are refused; put the file itself there"
	case info.Mode()&lake.Unfinished != 0:
		return "it was not written to its end, as a write was refused, or its writer or the mount failed or is still at work; write it again, or if it is whole, use a copy of it"
	case isPartial(base) && base[0] != '.':
		return "its name says that it is not whole; rename or remove it"
	case strings.EqualFold(base, lake.OptionsName) && (base != lake.OptionsName || strings.Count(name, "/") != 1):
		return "it counts only as " + lake.OptionsName + " at the top of a folder in staging/; put it there, beside the data, and move the folder"
	}
	return ""
}

// readOptions reads and checks the input's _commit.json. Without that file, it returns the zero options.
func (s *submission) readOptions() (lake.CommitOptions, error) {
	o, err := lake.ReadCommitOptions(s.inbox.disk.Root, s.input())
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return o, nil
	} else if err = cmp.Or(err, checkOptions(&o, s.destination.folder())); err != nil {
		return o, fmt.Errorf("%s: %w", path.Join(s.destination.name(), lake.OptionsName), err)
	}
	return o, nil
}

// checkOptions refuses options that would be silently ignored by an operation.
func checkOptions(o *lake.CommitOptions, operation string) error {
	if o.TxnID != nil && *o.TxnID == "" {
		return errors.New("txn_id is empty, so it would not keep a repeat from committing; give an id")
	}
	for _, field := range []struct {
		name, operation string
		isSet           bool
	}{
		{"op_column", upsertFolder, o.OpColumn != ""}, {"op_values", upsertFolder, o.OpValues != nil}, {"soft", deleteFolder, o.Soft},
		{"partitions", overwriteFolder, o.Partitions}, {"allow_empty", overwriteFolder, o.AllowEmpty},
		{"allow_missing", overwriteFolder, o.AllowMissing},
	} {
		if field.isSet && field.operation != operation {
			return fmt.Errorf("%s is only for %s/, not %s/; leave it out, or move the folder there", field.name, field.operation, operation)
		}
	}
	return nil
}
