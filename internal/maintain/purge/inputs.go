package purge

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"lakefs-mount/internal/input"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/internal/input/unpack"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/storage/localfs"
)

// inputEraser erases a job's rows from the files that mounts keep for its table: files that wait, were rejected, or are in a submission.
//
// A file loses just the matching rows, if the result is proved to keep the other rows. Failing that, a rejected file with
// matching rows is removed. Any other file is left alone and becomes an obstacle, unless it is shown not to have the rows.
// The decisions depend only on the keys or the predicate, so a repeated purge names the same files.
type inputEraser struct {
	job    *job
	member *member
	dir    string // the lake's folder
	inbox  string // the table's folder, within dir
	dryRun bool

	root  *os.Root
	seen  map[string]fs.FileInfo
	isNew bool // this pass has met a new or changed file
}

// eraseInputs erases the rows from the files in the table's write/ folder.
func (m *member) eraseInputs(ctx context.Context) {
	p := m.job.purger
	in := inputEraser{job: m.job, member: m, dir: p.table.Lake.Dir, inbox: path.Join(lake.InboxFolder, m.Entry.ID), dryRun: p.options.DryRun}
	if err := in.erase(ctx); err != nil {
		p.obstacles.add("the write/ of %s, which could not be searched: %v", m.describe(), err)
	}
}

// erase goes through the files until a pass meets no new one, as a mount may move them meanwhile.
func (in *inputEraser) erase(ctx context.Context) (err error) {
	const mostPasses = 5
	if in.root, err = os.OpenRoot(in.dir); err != nil {
		return err
	}
	defer func() { _ = in.root.Close() }()
	in.seen = map[string]fs.FileInfo{}
	for range mostPasses {
		in.isNew = false
		in.walk(ctx, in.inbox, "", false)
		for _, submission := range in.list(lake.SubmissionsFolder) {
			in.visitSubmission(ctx, path.Join(lake.SubmissionsFolder, submission))
		}
		if !in.isNew || in.dryRun || ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return errors.New("files keep arriving; stop the programs that write there")
}

func (in *inputEraser) leave(name, format string, args ...any) {
	in.job.purger.obstacles.add("%s, which %s", filepath.Join(in.dir, name), fmt.Sprintf(format, args...))
}

func (in *inputEraser) list(folder string) (names []string) {
	opened, err := in.root.OpenFile(folder, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err == nil {
		names, err = opened.Readdirnames(-1)
		_ = opened.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		in.leave(folder, "cannot be listed (%v); purge as a user who may", err)
	}
	return names
}

// visitSubmission searches a submission, but changes it only if its mount has died. A submission that names no table may be
// for this one.
func (in *inputEraser) visitSubmission(ctx context.Context, submission string) {
	if note, _ := lake.ReadNote(in.root, submission); note.TableID != "" && note.TableID != path.Base(in.inbox) {
		return
	}
	lock, err := in.root.Open(submission)
	if err == nil {
		defer func() { _ = lock.Close() }()
		err = localfs.Lock(lock, localfs.LockIfFree)
	}
	in.walk(ctx, path.Join(submission, lake.SubmissionInput), "", err != nil)
}

// walk visits the file or folder that has a name within folder. A write takes columns from col=value folders only within name.
func (in *inputEraser) walk(ctx context.Context, folder, name string, isBusy bool) {
	entry := path.Join(folder, name)
	info, err := in.root.Lstat(entry)
	switch before := in.seen[entry]; {
	case errors.Is(err, fs.ErrNotExist) || ctx.Err() != nil:
		return
	case err != nil:
		in.leave(entry, "cannot be looked at (%v); purge as a user who may", err)
		return
	case info.IsDir():
		for _, child := range in.list(entry) {
			in.walk(ctx, folder, path.Join(name, child), isBusy)
		}
		if in.job.terms.areIn(path.Base(entry)) && name != "" && strings.Contains(path.Base(entry), "=") && !in.dryRun && !isBusy {
			_ = in.root.Remove(entry) // if it has lost its last file
		}
	case !info.Mode().IsRegular() || before != nil && (isSame(before, info) || os.SameFile(before, info) && info.Mode()&lake.Unfinished != 0):
		return
	default:
		in.seen[entry], in.isNew = info, true
		f := waitingFile{inputEraser: in, folder: folder, name: name, info: info, isBusy: isBusy}
		f.isRejected = folder == in.inbox && strings.HasPrefix(name, lake.RejectedFolder+"/")
		f.visit(ctx)
	}
	isOwn := name == "" || folder == in.inbox && (!strings.Contains(name, "/") || isReason(name)) // not named by a user
	if _, err := in.root.Lstat(entry); err == nil && !isOwn && in.job.terms.areIn(path.Base(entry)) {
		in.leave(entry, "has a purged value in its name; rename or remove it")
	}
}

// isReason reports whether a path in a table's inbox is the file that gives the reason for a rejection.
func isReason(name string) bool {
	return path.Dir(name) == lake.RejectedFolder && path.Ext(name) == lake.ReasonSuffix
}

func isSame(a, b fs.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime()) && a.Mode() == b.Mode()
}

// waitingFile is one input file. isBusy means that a live mount is committing it.
type waitingFile struct {
	*inputEraser
	folder, name       string
	info               fs.FileInfo
	isRejected, isBusy bool
}

func (f *waitingFile) path() string { return path.Join(f.folder, f.name) }

func (f *waitingFile) visit(ctx context.Context) {
	if f.isRejected && isReason(f.name) {
		f.eraseReason(strings.TrimSuffix(f.path(), lake.ReasonSuffix), false)
		return
	}
	isClear, err := f.eraseRows(ctx)
	if _, absence := f.root.Lstat(f.path()); err != nil && !errors.Is(absence, fs.ErrNotExist) && ctx.Err() == nil {
		f.leave(f.path(), "%v", err)
	}
	if top, _, _ := strings.Cut(strings.TrimPrefix(f.name, lake.RejectedFolder+"/"), "/"); f.isRejected && (!isClear || f.info.Mode()&lake.Unfinished != 0) {
		f.eraseReason(path.Join(f.folder, lake.RejectedFolder, top), true)
	}
}

// eraseReason erases the reason for an input's rejection, which may quote the input. The reason stays only if the input is
// whole and has none of the rows.
func (f *waitingFile) eraseReason(input string, isSuspect bool) {
	name := input + lake.ReasonSuffix
	text, err := f.root.ReadFile(name)
	_, absence := f.root.Lstat(input)
	switch {
	case errors.Is(err, fs.ErrNotExist) || f.dryRun:
		return
	case absence != nil:
		err = f.root.Remove(name)
	case isSuspect || err != nil || f.job.terms.areIn(string(text)):
		err = f.root.WriteFile(name, []byte(blank+"\n"), 0)
		f.seen[name], _ = f.root.Lstat(name)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		f.leave(name, "may quote the rows, and cannot be erased (%v); remove it", err)
	}
}

// eraseRows erases the rows from the file, and reports whether it never had any. An error says why it may still have some.
func (f *waitingFile) eraseRows(ctx context.Context) (isClear bool, err error) {
	opened, err := f.root.Open(f.path())
	if err != nil {
		return false, fmt.Errorf("cannot be read (%w); purge as a user who may", err)
	}
	defer func() { _ = opened.Close() }()
	content := io.NewSectionReader(opened, 0, f.info.Size())
	base, last := path.Base(f.name), []byte{0}
	_, _ = content.ReadAt(last, content.Size()-1)
	switch isUnfinished := f.info.Mode()&lake.Unfinished != 0; {
	case content.Size() == 0 || path.Ext(base) == ".crc" && bytes.HasPrefix(firstBytes(content), []byte("crc\x00")): // Hadoop's checksums
		return true, nil
	case isUnfinished && !f.isRejected:
		return false, errors.New("is still being written, or was cut short; purge again once it is whole, or remove it")
	case isUnfinished && last[0] != '\n':
		return false, f.giveUp(content, errors.New("it is cut short"))
	case base == lake.OptionsName && hasTerms(f.job.terms, content):
		return false, f.giveUp(content, errors.New("it has a purged value"))
	case base == lake.OptionsName:
		return true, nil
	}
	reader, err := f.member.newInputReader(ctx)
	if err != nil {
		return false, fmt.Errorf("cannot be searched (%w); mend that", err)
	}
	defer reader.close(ctx)
	spec := input.Input{Dir: filepath.Join(f.dir, f.folder), Path: f.name}
	var rows *inputRows
	if reader.text, spec.Format, err = f.options(); err == nil {
		rows, err = reader.read(ctx, spec)
	}
	if err != nil {
		return false, f.giveUp(content, err)
	}
	return f.eraseMatching(ctx, rows, content, spec)
}

// options returns how a write would read the file: by the table's options, and those of a _commit.json above it.
func (f *waitingFile) options() (_ *textio.Options, format string, err error) {
	var given lake.CommitOptions
	for dir := path.Dir(f.name); dir != "."; dir = path.Dir(dir) {
		// Of a faulty file, the options that could be read are the best guess.
		if given, err = lake.ReadCommitOptions(f.root, path.Join(f.folder, dir)); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	text, err := textio.NewOptions(lake.TextOptionsByName(given.Text()), f.member.newest.Options)
	return text, given.Format, err
}

func (f *waitingFile) eraseMatching(ctx context.Context, rows *inputRows, content *io.SectionReader, spec input.Input) (isClear bool, err error) {
	matching, err := rows.matching(ctx)
	if err != nil {
		return false, f.giveUp(content, err)
	}
	count := int64(matching.GetCardinality())
	switch isPlain := len(rows.others) == 0 && !rows.isPartlyRead; {
	case count == 0 && !isPlain && hasTerms(f.job.terms, content):
		return false, errors.New("has no matching row, but a purged value in what the table would not take; edit or remove it")
	case count == 0 && rows.isPartlyRead && input.FormatOf(f.name) == string(textio.XLSX):
		return false, errors.New("has cells that a write would pass over, and that were not searched; look at it, and remove it")
	case count == 0:
		return true, nil
	case f.isBusy:
		return false, errors.New("has matching rows, and a mount is committing it; purge again once that is done")
	case count == rows.count() && (f.isRejected || !rows.isPartlyRead):
		return false, f.remove("all its rows match")
	}
	const cutFolder = "cut"
	spec.Dir = filepath.Join(rows.scratch.Name(), cutFolder)
	rest, err := newReplacement(rows.scratch, path.Join(cutFolder, spec.Path))
	if err == nil {
		defer rest.close()
		err = rows.writeWithout(ctx, content, matching, rest.File, spec)
	}
	if err == nil && !f.dryRun {
		err = rest.replace(f.root, f.path(), f.info)
	}
	switch {
	case err == nil:
		f.job.purger.options.Noticef("%s loses %d of its %d rows", filepath.Join(f.dir, f.path()), count, rows.count())
		return false, nil
	case errors.Is(err, errNotCut) && f.isRejected:
		return false, f.remove("it has matching rows that cannot be taken out")
	case errors.Is(err, errChanged): // the next pass looks again
		return false, nil
	}
	return false, fmt.Errorf("has %d matching rows of %d, which cannot be taken out (%w); edit or remove it", count, rows.count(), err)
}

// giveUp handles a file whose rows cannot be searched. A rejected file is removed if it contains a term that is enough to
// select a row.
func (f *waitingFile) giveUp(content *io.SectionReader, cause error) error {
	if f.isRejected && !f.job.terms.isInconclusive && hasTerms(f.job.terms, content) {
		return f.remove("it cannot be searched by rows, and has a purged value")
	}
	reason, _, _ := strings.Cut(strings.TrimPrefix(cause.Error(), f.name+": "), "\n")
	return fmt.Errorf("cannot be searched (%s); look at it, and mend or remove it", reason)
}

// hasTerms searches as much of a file as can be read: as text, and as bytes, since its encoding may be the fault.
func hasTerms(terms *terms, content *io.SectionReader) bool {
	search := func(r io.Reader, err error) (found bool) {
		if err == nil {
			found, _ = terms.areInStream(r)
		}
		return found
	}
	whole := func() io.Reader { return io.NewSectionReader(content, 0, content.Size()) }
	return search(unpack.Open(whole(), unpack.Charset{})) || search(unpack.Decompress(whole()))
}

func (f *waitingFile) remove(why string) error {
	if now, err := f.root.Lstat(f.path()); err != nil || !isSame(now, f.info) {
		return nil //nolint:nilerr // the next pass looks again
	}
	if !f.dryRun {
		if err := errors.Join(f.root.Remove(f.path()), localfs.SyncFolder(filepath.Join(f.dir, path.Dir(f.path())))); err != nil {
			return fmt.Errorf("cannot be removed (%w), though %s; remove it", err, why)
		}
	}
	f.job.purger.options.Noticef("%s is removed, as %s", filepath.Join(f.dir, f.path()), why)
	return nil
}
