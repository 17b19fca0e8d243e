package purge

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"

	"github.com/RoaringBitmap/roaring/v2"
	"golang.org/x/sys/unix"

	"lakefs-mount/internal/input"
	"lakefs-mount/internal/input/delimited"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/schema"
)

var errNotCut = errors.New("its other rows cannot be kept as they are")

// writeWithout writes the file without some rows to the path of spec. Text is cut by a simple split into records, so the
// result is read again, and kept only if it has exactly the other rows.
func (r *inputRows) writeWithout(ctx context.Context, from *io.SectionReader, erased *roaring.Bitmap, to *os.File, spec input.Input) error {
	buffered := bufio.NewWriter(to)
	var err error
	switch first := firstBytes(from); {
	case bytes.HasPrefix(first, []byte("PAR1")):
		err = r.cutParquet(ctx, erased, buffered)
	case bytes.HasPrefix(first, []byte("[")) && input.FormatOf(spec.Path) == "json":
		err = cutArray(from, erased, buffered)
	default:
		err = r.cutLines(from, !bytes.HasPrefix(first, []byte("{")), erased, buffered)
	}
	if err = errors.Join(err, buffered.Flush()); err != nil {
		return err
	}
	rest, err := r.read(ctx, spec)
	if err != nil {
		return errNotCut
	}
	rest.fitting = r.fitting // cutting may change which columns fit, or which a JSON file has
	want, wantErr := r.digest(ctx, erased)
	got, gotErr := rest.digest(ctx, roaring.New())
	if err = errors.Join(wantErr, gotErr); err == nil && got != want {
		err = errNotCut
	}
	return err
}

func firstBytes(file *io.SectionReader) []byte {
	first := make([]byte, 64)
	n, _ := file.ReadAt(first, 0) // the next read has the error too
	return bytes.TrimLeft(first[:n], "\ufeff \t\r\n")
}

// cutParquet writes the other rows in the types in which they were read.
func (r *inputRows) cutParquet(ctx context.Context, erased *roaring.Bitmap, to io.Writer) error {
	if r.isPartlyRead {
		return errNotCut
	}
	projection, err := view.NewProjection(view.Table{Schema: schema.Schema{Fields: r.columns()}, Store: r.pending}, view.VersionFolder)
	if err != nil {
		return err
	}
	rest, bitmaps := r.files[0], view.NewBitmapWriter(r.pending)
	if err := errors.Join(bitmaps.Rewrite(ctx, projection, &rest, erased), bitmaps.Close()); err != nil {
		return err
	}
	object, err := r.pending.Open(ctx, rest.Object)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, io.NewSectionReader(object, 0, object.Size()))
	return errors.Join(err, object.Close())
}

// cutArray keeps the other elements of a JSON array as they are written.
func cutArray(from *io.SectionReader, erased *roaring.Bitmap, to *bufio.Writer) error {
	decoder, separator := json.NewDecoder(io.NewSectionReader(from, 0, from.Size())), "[\n"
	if _, err := decoder.Token(); err != nil {
		return errNotCut
	}
	for row := uint32(0); decoder.More(); row++ {
		var element json.RawMessage
		if decoder.Decode(&element) != nil {
			return errNotCut
		} else if !erased.Contains(row) {
			_, _ = to.WriteString(separator + string(element)) // Flush reports it
			separator = ",\n"
		}
	}
	_, err := to.WriteString("\n]\n")
	return err
}

// cutLines cuts lines out of text, and keeps all other bytes. The rows are taken to be the last records that the reader did
// not skip, whatever stands above them. Lines of totals go too, as they would give the erased numbers away.
func (r *inputRows) cutLines(from *io.SectionReader, hasQuotes bool, erased *roaring.Bitmap, to io.Writer) error {
	skip, row, leftOut := r.text.Skip(), r.count(), map[int64]delimited.Kind{}
	for _, s := range r.leftOut {
		leftOut[s.Line] = s.Kind
	}
	eachRow := func(visit func(record []byte, isRow, isTotals bool) error) error {
		line := int64(1)
		return eachRecord(from, hasQuotes, func(record []byte, isBlank bool) error {
			kind, isNamed := leftOut[line], hasQuotes && skip.Has(line)
			line += delimited.CountLines(record)
			return visit(record, !isBlank && !isNamed && kind == "", kind == delimited.Totals)
		})
	}
	err := eachRow(func(_ []byte, isRow, _ bool) error {
		if isRow {
			row--
		}
		return nil
	})
	if err != nil {
		return err
	}
	return eachRow(func(record []byte, isRow, isTotals bool) (err error) {
		if isCut := isTotals || isRow && row >= 0 && erased.Contains(uint32(row)); !isCut {
			_, err = to.Write(record)
		} else if hasQuotes && skip.HasNumbers() { // the lines that the options skip must keep their numbers
			_, err = to.Write(bytes.Repeat([]byte("\n"), int(delimited.CountLines(record))))
		}
		if isRow {
			row++
		}
		return err
	})
}

// eachRecord visits each line with its end. With hasQuotes, a line goes on while a double quote is open.
func eachRecord(from *io.SectionReader, hasQuotes bool, visit func(record []byte, isBlank bool) error) error {
	const longestRecord = 64 << 20
	lines := bufio.NewScanner(io.NewSectionReader(from, 0, from.Size()))
	lines.Buffer(nil, longestRecord)
	lines.Split(func(text []byte, isLast bool) (int, []byte, error) {
		isQuoted := false
		for i, b := range text {
			if b == '"' && hasQuotes {
				isQuoted = !isQuoted
			} else if b == '\n' && !isQuoted {
				return i + 1, text[:i+1], nil
			}
		}
		if isLast && len(text) > 0 {
			return len(text), text, nil
		}
		return 0, nil, nil
	})
	for lines.Scan() {
		if err := visit(lines.Bytes(), len(bytes.Trim(lines.Bytes(), " \t\r\n,;|")) == 0); err != nil {
			return err
		}
	}
	return lines.Err()
}

var errChanged = errors.New("it has changed meanwhile")

// replacement is a new file that will take an input's place. The lake's writers can put links in the scratch folder, so it
// works through descriptors, and a purge run by root cannot be led to a file elsewhere.
type replacement struct {
	*os.File
	folder *os.File
}

func newReplacement(scratch localfs.SpillFolder, name string) (r replacement, err error) {
	root, err := os.OpenRoot(localfs.DescriptorPath(scratch.File))
	if err != nil {
		return r, err
	}
	defer func() { _ = root.Close() }()
	if err = root.MkdirAll(path.Dir(name), 0o700); err == nil {
		r.folder, err = root.Open(path.Dir(name))
	}
	if err == nil {
		r.File, err = root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	}
	if err != nil {
		r.close()
	}
	return r, err
}

func (r replacement) close() { _, _ = r.Close(), r.folder.Close() }

// replace exchanges the two names, since a rename would bring back a file that a mount has just taken away.
func (r replacement) replace(lake *os.Root, input string, was fs.FileInfo) error {
	owner, name := was.Sys().(*syscall.Stat_t), path.Base(input)
	if r.Chown(int(owner.Uid), int(owner.Gid)) != nil { // only root can give it away
		_ = r.Chown(-1, int(owner.Gid))
	}
	folder, err := lake.Open(path.Dir(input))
	if err != nil {
		return err
	}
	defer func() { _ = folder.Close() }()
	exchange := func() error {
		return unix.Renameat2(int(r.folder.Fd()), name, int(folder.Fd()), name, unix.RENAME_EXCHANGE)
	}
	if err := cmp.Or(r.Chmod(was.Mode()), r.Sync()); err != nil {
		return err
	}
	if err := exchange(); err != nil {
		return err
	}
	if old, err := os.Lstat(localfs.DescriptorPath(r.folder) + "/" + name); err != nil || !isSame(old, was) {
		return cmp.Or(exchange(), errChanged)
	}
	return folder.Sync()
}
