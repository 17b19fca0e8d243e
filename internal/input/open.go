package input

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"lakefs-mount/internal/input/textio"
	"lakefs-mount/internal/storage/localfs"
)

// Open lists the files behind the inputs. Streams are copied to the scratch folder, since Parquet is read from
// its end and text may be read twice.
func Open(ctx context.Context, inputs []Input, options Options) (*Reader, error) {
	r := &Reader{options: options, text: new(textio.Options), noticed: map[string]bool{}}
	for _, in := range inputs {
		if err := r.add(ctx, in); err != nil {
			r.Close()
			return nil, err
		}
	}
	return r, nil
}

func (r *Reader) add(ctx context.Context, in Input) error {
	if err := CheckFormat(in.Format); err != nil {
		return err
	}
	switch {
	case in.Query != nil:
		r.files = append(r.files, &file{name: in.Path, query: in.Query})
		return nil
	case in.Values != nil:
		r.files = append(r.files, &file{name: in.Path, values: &goValues{rows: in.Values}})
		return nil
	case in.Object != nil:
		r.files = append(r.files, &file{name: in.Path, object: in.Object, format: format{name: Parquet, feed: (*Reader).feedObject}})
		return nil
	case in.Reader != nil:
		return r.addStream(ctx, in)
	}
	info, err := os.Stat(in.location())
	switch {
	case errors.Is(err, fs.ErrNotExist) && strings.Contains(in.Path, "://"): // the URL is not quoted, as it may hold a password
		return errors.New("an input is a local file or folder, not a URL; download it, or pipe it in as - with --format")
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s: there is no such file or folder", in.Path)
	case err != nil:
		return err
	case info.IsDir():
		before := len(r.files)
		if err = r.addFolder(ctx, in, foldersAbove(in.Path), 0); err == nil && len(r.files) == before {
			err = fmt.Errorf("%s: the folder holds no data files (names that start with . or _ are passed over)", in.Path)
		}
		return err
	case info.Mode().IsRegular():
		return r.addFile(ctx, &file{name: in.Path, location: in.location(), size: info.Size(), folders: foldersAbove(filepath.Dir(in.Path))}, in.Format, false)
	}
	return r.addStream(ctx, in)
}

func (r *Reader) addStream(ctx context.Context, in Input) error {
	spool, err := localfs.Scratch(r.options.ScratchDir)
	if err != nil {
		return err
	}
	f, copied := &file{name: in.Path, spool: spool}, make(chan error, 1)
	go func() { // opening or reading a pipe cannot be interrupted
		var err error
		f.size, err = copyStream(spool, in)
		copied <- err
	}()
	select {
	case err = <-copied:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return errors.Join(f.wrapError(err), spool.Close())
	}
	return r.addFile(ctx, f, in.Format, false)
}

func copyStream(to io.Writer, in Input) (int64, error) {
	if in.Reader != nil {
		return io.Copy(to, in.Reader)
	}
	pipe, err := os.Open(in.location())
	if err != nil {
		return 0, err
	}
	defer func() { _ = pipe.Close() }()
	return io.Copy(to, pipe)
}

func (r *Reader) addFile(ctx context.Context, f *file, formatName string, isInFolder bool) (err error) {
	r.files, r.total = append(r.files, f), r.total+f.size
	if formatName = cmp.Or(formatName, FormatOf(f.name)); formatName == "" {
		err = f.with(ctx, func(data *io.SectionReader) (err error) {
			formatName, err = detectFormat(f.name, isInFolder, data)
			return err
		})
	}
	f.format = findFormat("." + formatName)
	return err
}

// tableSignatures are the entries that mark a folder as a table, whose data files also hold replaced and deleted rows.
var tableSignatures = map[string]string{"_delta_log": "Delta Lake table", ".hoodie": "Hudi table", "lake.json": "lake"}

// tableKind returns the kind of table that an entry marks its folder as, or "". Any folder may have one named metadata, as Iceberg's has.
func tableKind(folder, entry string) string {
	if entry == "metadata" {
		if found, _ := fs.Glob(os.DirFS(folder), "metadata/*.metadata.json*"); len(found) > 0 {
			return "table of Iceberg"
		}
	}
	return tableSignatures[entry]
}

func (r *Reader) addFolder(ctx context.Context, in Input, folders []partitionValue, depth int) error {
	const maxDepth = 32
	if depth > maxDepth {
		return fmt.Errorf("%s: folders are nested more than %d deep; is there a loop of links?", in.Path, maxDepth)
	}
	entries, err := os.ReadDir(in.location())
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if kind := tableKind(in.location(), entry.Name()); kind != "" {
			return fmt.Errorf("%s: this is a %s, whose files also hold replaced and deleted rows; export its current rows and load those", in.Path, kind)
		}
	}
	for _, entry := range entries {
		name, child := entry.Name(), in
		if name[0] == '.' || name[0] == '_' && !strings.Contains(name, "=") {
			continue
		}
		child.Path = filepath.Join(in.Path, name)
		info, err := os.Stat(child.location())
		switch {
		case err != nil:
		case info.IsDir():
			err = r.addFolder(ctx, child, withFolder(folders, name), depth+1)
		case info.Mode().IsRegular():
			err = r.addFile(ctx, &file{name: child.Path, location: child.location(), size: info.Size(), folders: folders}, in.Format, true)
		default:
			err = fmt.Errorf("%s: it is neither a file nor a folder; move it away", child.Path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
