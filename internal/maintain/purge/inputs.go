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
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/input"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/internal/input/unpack"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/schema"
)

// Inputs erases a job's rows from the files that a mount keeps for its table: those that wait, were rejected, or lie in a claim.
//
// A file loses just the matching rows, if it can be proved to keep the others. Failing that, a rejected
// file that has the rows is removed. Any other file is left alone, and named, unless it is shown not to have them.
// What it decides depends only on the keys or the predicate, so a repeat names the same files.
type Inputs struct {
	Job            *Job
	Lake           string            // the lake's folder
	Folder, Claims string            // in it: that of the table, and that of all claims
	ScratchDir     string            // on the same filesystem, unless it is a dry run
	TextOptions    map[string]string // the table's
	Newest         schema.Schema     // the table's
	DryRun         bool
	// Erased is told what has become of a file, and Left why one may still hold the rows.
	Erased, Left func(file, text string)

	root  *os.Root
	seen  map[string]fs.FileInfo
	isNew bool // a file has been seen in this pass
}

// Erase goes through the files until it meets no new one, as a mount may move them meanwhile.
func (in *Inputs) Erase(ctx context.Context) (err error) {
	const mostPasses = 5
	if in.root, err = os.OpenRoot(in.Lake); err != nil {
		return err
	}
	defer func() { _ = in.root.Close() }()
	in.seen = map[string]fs.FileInfo{}
	for range mostPasses {
		in.isNew = false
		in.walk(ctx, in.Folder, "", false)
		for _, claim := range in.list(in.Claims) {
			in.visitClaim(ctx, path.Join(in.Claims, claim))
		}
		if !in.isNew || in.DryRun || ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return errors.New("files keep arriving; stop the programs that write there")
}

func (in *Inputs) leave(name, format string, args ...any) {
	in.Left(filepath.Join(in.Lake, name), fmt.Sprintf(format, args...))
}

func (in *Inputs) list(folder string) (names []string) {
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

// visitClaim changes only that of a mount which has died. One that does not say its table may be of this one.
func (in *Inputs) visitClaim(ctx context.Context, claim string) {
	if note, _ := lake.ReadNote(in.root, claim); note.TableID != "" && note.TableID != path.Base(in.Folder) {
		return
	}
	lock, err := in.root.Open(claim)
	if err == nil {
		defer func() { _ = lock.Close() }()
		err = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	}
	in.walk(ctx, path.Join(claim, lake.SubmissionInput), "", err != nil)
}

// walk visits what has a name in a folder. Of a path that a write would take whole, only name gives columns.
func (in *Inputs) walk(ctx context.Context, folder, name string, isBusy bool) {
	place := path.Join(folder, name)
	info, err := in.root.Lstat(place)
	switch before := in.seen[place]; {
	case errors.Is(err, fs.ErrNotExist) || ctx.Err() != nil:
		return
	case err != nil:
		in.leave(place, "cannot be looked at (%v); purge as a user who may", err)
		return
	case info.IsDir():
		for _, child := range in.list(place) {
			in.walk(ctx, folder, path.Join(name, child), isBusy)
		}
		if in.Job.Terms.AreIn(path.Base(place)) && name != "" && strings.Contains(path.Base(place), "=") && !in.DryRun && !isBusy {
			_ = in.root.Remove(place) // if it has lost its last file
		}
	case !info.Mode().IsRegular() || before != nil && (isSame(before, info) || os.SameFile(before, info) && info.Mode()&lake.Unfinished != 0):
		return
	default:
		in.seen[place], in.isNew = info, true
		f := waitingFile{Inputs: in, folder: folder, name: name, info: info, isBusy: isBusy}
		f.isRejected = folder == in.Folder && strings.HasPrefix(name, lake.RejectedFolder+"/")
		f.visit(ctx)
	}
	isOwn := name == "" || folder == in.Folder && (!strings.Contains(name, "/") || isReason(name)) // not named by a user
	if _, err := in.root.Lstat(place); err == nil && !isOwn && in.Job.Terms.AreIn(path.Base(place)) {
		in.leave(place, "has a purged value in its name; rename or remove it")
	}
}

// isReason takes a path in a table's folder.
func isReason(name string) bool {
	return path.Dir(name) == lake.RejectedFolder && path.Ext(name) == lake.ReasonSuffix
}

func isSame(a, b fs.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime()) && a.Mode() == b.Mode()
}

// waitingFile is one of the files of Inputs.
type waitingFile struct {
	*Inputs
	folder, name       string
	info               fs.FileInfo
	isRejected, isBusy bool
}

func (f *waitingFile) place() string { return path.Join(f.folder, f.name) }

func (f *waitingFile) visit(ctx context.Context) {
	if f.isRejected && isReason(f.name) {
		f.eraseReason(strings.TrimSuffix(f.place(), lake.ReasonSuffix), false)
		return
	}
	isClear, err := f.eraseRows(ctx)
	if _, absence := f.root.Lstat(f.place()); err != nil && !errors.Is(absence, fs.ErrNotExist) && ctx.Err() == nil {
		f.leave(f.place(), "%v", err)
	}
	if top, _, _ := strings.Cut(strings.TrimPrefix(f.name, lake.RejectedFolder+"/"), "/"); f.isRejected && (!isClear || f.info.Mode()&lake.Unfinished != 0) {
		f.eraseReason(path.Join(f.folder, lake.RejectedFolder, top), true)
	}
}

// eraseReason erases that of a rejected input, unless all that it can quote is in an input which is whole, and has none of the rows.
func (f *waitingFile) eraseReason(input string, isSuspect bool) {
	name := input + lake.ReasonSuffix
	text, err := f.root.ReadFile(name)
	_, absence := f.root.Lstat(input)
	switch {
	case errors.Is(err, fs.ErrNotExist) || f.DryRun:
		return
	case absence != nil:
		err = f.root.Remove(name)
	case isSuspect || err != nil || f.Job.Terms.AreIn(string(text)):
		err = f.root.WriteFile(name, []byte(blank+"\n"), 0)
		f.seen[name], _ = f.root.Lstat(name)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		f.leave(name, "may quote the rows, and cannot be erased (%v); remove it", err)
	}
}

// eraseRows reports whether the file never had any. Its error says why it may still have some.
func (f *waitingFile) eraseRows(ctx context.Context) (isClear bool, err error) {
	opened, err := f.root.Open(f.place())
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
	case base == lake.OptionsName && hasTerms(f.Job.Terms, content):
		return false, f.giveUp(content, errors.New("it has a purged value"))
	case base == lake.OptionsName:
		return true, nil
	}
	scratch, err := f.newScratch()
	if err != nil {
		return false, fmt.Errorf("cannot be searched (%w); mend that", err)
	}
	defer scratch.Remove()
	reader := inputReader{job: f.Job, draft: storage.NewPending(ctx, storage.Local(filepath.Join(scratch.Name(), "rows")), "input"), scratchDir: scratch.Name()}
	defer reader.draft.Discard(ctx)
	reader.table = f.columns()
	spec := input.Input{Dir: filepath.Join(f.Lake, f.folder), Path: f.name}
	var rows *inputRows
	if reader.text, spec.Format, err = f.options(); err == nil {
		rows, err = reader.read(ctx, spec)
	}
	if err != nil {
		return false, f.giveUp(content, err)
	}
	return f.eraseMatching(ctx, rows, content, spec, scratch)
}

// columns returns those of the job. Its history may have values in one that a restore has made untyped, which a file may still give any type.
func (in *Inputs) columns() schema.Schema {
	fields := slices.Clone(in.Job.Shape.Layout.Schema.Fields)
	for i, f := range fields {
		if at := in.Newest.Find(f.Name); at >= 0 && convert.HasUntyped(in.Newest.Fields[at]) {
			fields[i].Type, fields[i].Untyped = in.Newest.Fields[at].Type, in.Newest.Fields[at].Untyped
		}
	}
	return schema.Schema{Fields: fields}
}

func (f *waitingFile) newScratch() (localfs.SpillFolder, error) {
	if err := localfs.MakeWritableFolder(f.ScratchDir); err != nil {
		return localfs.SpillFolder{}, err
	}
	return localfs.NewSpillFolder(f.ScratchDir)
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
	text, err := textio.NewOptions(new(given.Text()).ByName(), f.TextOptions)
	return text, given.Format, err
}

func (f *waitingFile) eraseMatching(ctx context.Context, rows *inputRows, content *io.SectionReader, spec input.Input, scratch localfs.SpillFolder) (isClear bool, err error) {
	matching, err := rows.matching(ctx)
	if err != nil {
		return false, f.giveUp(content, err)
	}
	count := int64(matching.GetCardinality())
	switch isPlain := len(rows.others) == 0 && !rows.isPartlyRead; {
	case count == 0 && !isPlain && hasTerms(f.Job.Terms, content):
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
	spec.Dir = filepath.Join(scratch.Name(), cutFolder)
	rest, err := newReplacement(scratch, path.Join(cutFolder, spec.Path))
	if err == nil {
		defer rest.close()
		err = rows.writeWithout(ctx, content, matching, rest.File, spec)
	}
	if err == nil && !f.DryRun {
		err = rest.replace(f.root, f.place(), f.info)
	}
	switch {
	case err == nil:
		f.Erased(filepath.Join(f.Lake, f.place()), fmt.Sprintf("loses %d of its %d rows", count, rows.count()))
		return false, nil
	case errors.Is(err, errNotCut) && f.isRejected:
		return false, f.remove("it has matching rows that cannot be taken out")
	case errors.Is(err, errChanged): // the next pass looks again
		return false, nil
	}
	return false, fmt.Errorf("has %d matching rows of %d, which cannot be taken out (%w); edit or remove it", count, rows.count(), err)
}

// giveUp is for a file whose rows cannot be searched. A rejected one goes if it spells out a value that is enough to select a row.
func (f *waitingFile) giveUp(content *io.SectionReader, cause error) error {
	if f.isRejected && !f.Job.Terms.IsInconclusive && hasTerms(f.Job.Terms, content) {
		return f.remove("it cannot be searched by rows, and has a purged value")
	}
	reason, _, _ := strings.Cut(strings.TrimPrefix(cause.Error(), f.name+": "), "\n")
	return fmt.Errorf("cannot be searched (%s); look at it, and mend or remove it", reason)
}

// hasTerms searches as much of a file as can be read: as text, and as bytes, since its encoding may be the fault.
func hasTerms(terms *Terms, content *io.SectionReader) bool {
	search := func(r io.Reader, done func(), err error) (found bool) {
		if err == nil {
			defer done()
			found, _ = terms.AreInStream(r)
		}
		return found
	}
	whole := func() io.Reader { return io.NewSectionReader(content, 0, content.Size()) }
	return search(unpack.Open(whole(), unpack.Charset{})) || search(unpack.Decompress(whole()))
}

func (f *waitingFile) remove(why string) error {
	if now, err := f.root.Lstat(f.place()); err != nil || !isSame(now, f.info) {
		return nil //nolint:nilerr // the next pass looks again
	}
	if !f.DryRun {
		if err := errors.Join(f.root.Remove(f.place()), localfs.SyncFolder(filepath.Join(f.Lake, path.Dir(f.place())))); err != nil {
			return fmt.Errorf("cannot be removed (%w), though %s; remove it", err, why)
		}
	}
	f.Erased(filepath.Join(f.Lake, f.place()), "is removed, as "+why)
	return nil
}
