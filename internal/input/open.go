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

// Open finds the files behind the inputs. Streams are copied to the scratch
// folder, since Parquet is read from its end and text is read twice.
func Open(ctx context.Context, specs []Input, options Options) (*Reader, error) {
	s := &Reader{options: options, text: new(textio.Options), noticed: map[string]bool{}}
	for _, spec := range specs {
		if err := s.add(ctx, spec); err != nil {
			s.Close()
			return nil, err
		}
	}
	return s, nil
}

func (s *Reader) add(ctx context.Context, spec Input) error {
	if err := CheckFormat(spec.Format); err != nil {
		return err
	}
	if spec.Query != nil {
		s.files = append(s.files, &file{name: spec.Path, query: spec.Query})
		return nil
	}
	if spec.Reader != nil {
		return s.addStream(ctx, spec)
	}
	info, err := os.Stat(spec.location())
	switch {
	case errors.Is(err, fs.ErrNotExist) && strings.Contains(spec.Path, "://"): // it may hold a password
		return errors.New("an input is a local file or folder, not a URL; download it, or pipe it in as - with --format")
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s: there is no such file or folder", spec.Path)
	case err != nil:
		return err
	case info.IsDir():
		before := len(s.files)
		if err = s.addFolder(ctx, spec, foldersAbove(spec.Path), 0); err == nil && len(s.files) == before {
			err = fmt.Errorf("%s: the folder holds no data files (names that start with . or _ are passed over)", spec.Path)
		}
		return err
	case info.Mode().IsRegular():
		return s.addFile(ctx, &file{name: spec.Path, location: spec.location(), size: info.Size(), folders: foldersAbove(filepath.Dir(spec.Path))}, spec.Format, false)
	}
	return s.addStream(ctx, spec)
}

func (s *Reader) addStream(ctx context.Context, spec Input) error {
	spool, err := localfs.Scratch(s.options.ScratchDir)
	if err != nil {
		return err
	}
	f, copied := &file{name: spec.Path, spool: spool}, make(chan error, 1)
	go func() { // opening or reading a pipe cannot be interrupted
		var err error
		f.size, err = copyStream(spool, spec)
		copied <- err
	}()
	select {
	case err = <-copied:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return errors.Join(f.blame(err), spool.Close())
	}
	return s.addFile(ctx, f, spec.Format, false)
}

func copyStream(to io.Writer, spec Input) (int64, error) {
	if spec.Reader != nil {
		return io.Copy(to, spec.Reader)
	}
	pipe, err := os.Open(spec.location())
	if err != nil {
		return 0, err
	}
	defer func() { _ = pipe.Close() }()
	return io.Copy(to, pipe)
}

func (s *Reader) addFile(ctx context.Context, f *file, formatName string, isInFolder bool) (err error) {
	s.files, s.total = append(s.files, f), s.total+f.size
	if formatName = cmp.Or(formatName, FormatOf(f.name)); formatName == "" {
		err = f.with(ctx, func(r *io.SectionReader) (err error) {
			formatName, err = detectFormat(f.name, isInFolder, r)
			return err
		})
	}
	f.format = findFormat("." + formatName)
	return err
}

// tableMarkers are in folders where other programs keep replaced and deleted rows beside the current ones.
var tableMarkers = map[string]string{"_delta_log": "Delta Lake table", ".hoodie": "Hudi table", "lake.json": "lake"}

func (s *Reader) addFolder(ctx context.Context, spec Input, folders []folderValue, depth int) error {
	const maxDepth = 32
	if depth > maxDepth {
		return fmt.Errorf("%s: folders are nested more than %d deep; is there a loop of links?", spec.Path, maxDepth)
	}
	entries, err := os.ReadDir(spec.location())
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if kind := tableMarkers[entry.Name()]; kind != "" {
			return fmt.Errorf("%s: this is a %s, whose files also hold replaced and deleted rows; export its current rows and load those", spec.Path, kind)
		}
	}
	for _, entry := range entries {
		name, child := entry.Name(), spec
		if name[0] == '.' || name[0] == '_' && !strings.Contains(name, "=") {
			continue
		}
		child.Path = filepath.Join(spec.Path, name)
		info, err := os.Stat(child.location())
		switch {
		case err != nil:
		case info.IsDir():
			err = s.addFolder(ctx, child, withFolder(folders, name), depth+1)
		case info.Mode().IsRegular():
			err = s.addFile(ctx, &file{name: child.Path, location: child.location(), size: info.Size(), folders: folders}, spec.Format, true)
		default:
			err = fmt.Errorf("%s: it is neither a file nor a folder; move it away", child.Path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
