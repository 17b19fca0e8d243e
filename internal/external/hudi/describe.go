package hudi

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/external/foreign"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/parquetio"
)

// mergeRevision must change whenever the same slice may be merged to other bytes.
const mergeRevision = 2

// filesOf returns the files of each of some groups. That may take reading the headers of their log files.
func (s *snapshot) filesOf(ctx context.Context, groups []groupID) ([][]manifest.File, error) {
	files := make([][]manifest.File, len(groups))
	return files, s.folder.Each(len(groups), func(i int) (err error) {
		files[i], err = s.describe(ctx, s.groups[groups[i]])
		if foreign.IsMissing(err) && s.number < len(s.entries)-1 {
			return &tablelog.GoneError{Version: int64(s.number), Reason: err.Error()}
		}
		return err
	})
}

// describe returns a group's base file, with a deletion vector if log blocks supersede rows, and its file of merged log records.
func (s *snapshot) describe(ctx context.Context, g *fileGroup) (files []manifest.File, _ error) {
	found, err := s.sliceOf(ctx, g)
	if err != nil {
		return nil, err
	}
	in := partition{&s.partitioning, g.dir}
	m := &mergedSlice{reader: s.reader, config: s.config, definition: s.definition, partition: in, fileSlice: found}
	if found.base.path != "" {
		m.baseContent = baseFile{partition: in, writtenNames: s.namingAt(found.base.begun), folder: s.folder, name: found.base.path}
		state, err := s.stateOf(ctx, found.base.path)
		if err != nil {
			return nil, err
		}
		files = append(files, s.file(found.base.path, state.Size, found.base.begun, m.baseContent))
	}
	if len(found.blocks) == 0 {
		return files, nil
	}
	identity := fmt.Appendf(nil, "%d %x %v %t %q %s %s %v %t %s", mergeRevision, parquetio.EncoderFingerprint(),
		s.mergeRules, s.hasMetaFields, s.key, s.keyGenerator, s.stored, s.defaults, s.ShowsMetaColumns, found.base.path)
	var size int64
	var newest string
	for _, b := range found.blocks {
		m.blockNames = append(m.blockNames, s.namingAt(b.begun))
		identity = fmt.Appendf(identity, "\x00%s %s %d", b.file, b.begun, b.extent)
		size, newest = size+b.end-b.start, max(newest, b.begun)
	}
	m.name = fmt.Sprintf("%s#%x", found.blocks[len(found.blocks)-1].file, xxh3.Hash128(identity).Bytes())
	if len(files) > 0 {
		files[0].Bitmap = view.GivenBitmap(m.name, m.superseded)
	}
	if slices.ContainsFunc(found.blocks, func(b block) bool { return b.kind != deleteBlock }) {
		files = append(files, s.file(m.name, size, newest, m))
	}
	return files, nil
}

// file derives Seq from the file's name, since nothing else about a file outlasts archiving.
func (s *snapshot) file(name string, size int64, begun string, content manifest.Foreign) manifest.File {
	return manifest.File{
		Blob: manifest.Blob{Object: s.folder.Path(name), Size: size, Foreign: content},
		Seq:  int64(xxh3.HashString(name)>>5) + 1, Time: s.zone.candidateTimes(begun)[0], Rows: manifest.Uncounted,
	}
}

// baseFile implements manifest.Foreign, view.Coercer and view.Renamer.
type baseFile struct {
	partition
	promotions
	writtenNames
	folder foreign.Folder
	name   string
}

func (f baseFile) Open(ctx context.Context) (storage.Object, error) {
	return f.folder.Open(ctx, f.name)
}

// section is a Parquet file inside another file. It implements storage.Object.
type section struct {
	*io.SectionReader
	io.Closer
}

func (section) Local(int64, int64) *os.File { return nil }

// embeddedFile is the content of a Parquet block. It implements manifest.Foreign.
type embeddedFile struct {
	baseFile
	content extent
}

func (f embeddedFile) Open(ctx context.Context) (storage.Object, error) {
	object, err := f.baseFile.Open(ctx)
	if err != nil {
		return nil, err
	}
	return section{f.content.in(object), object}, nil
}
