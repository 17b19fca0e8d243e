package hudi

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/external/tablefolder"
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
		if tablefolder.IsMissing(err) && s.number < len(s.entries)-1 {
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
	folder tablefolder.Folder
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

func (h *history) Diff(ctx context.Context, version int64) (*tablelog.Diff, error) {
	after, err := h.snapshot(version)
	if err != nil {
		return nil, err
	} else if version == 0 {
		v, err := h.Version(ctx, version)
		if err != nil {
			return nil, err
		}
		return &tablelog.Diff{After: v.Columns, Added: v.Files}, nil
	}
	before, err := h.snapshot(version - 1)
	if err != nil {
		return nil, err
	}
	diff := &tablelog.Diff{Before: before.Columns, After: after.Columns}
	groups, err := h.changedGroups(ctx, before, after)
	if err != nil {
		return nil, err
	}
	old, err := before.filesOf(ctx, groups)
	if err != nil {
		return nil, err
	}
	files, err := after.filesOf(ctx, groups)
	if err != nil {
		return nil, err
	}
	for i := range groups {
		diff.Removed, diff.Added = append(diff.Removed, without(old[i], files[i])...), append(diff.Added, without(files[i], old[i])...)
	}
	diff.Removed, diff.Added = sortFiles(diff.Removed), sortFiles(diff.Added)
	return diff, nil
}

// changedGroups returns the file groups whose rows may differ between a version and the next.
func (h *history) changedGroups(ctx context.Context, before, after *snapshot) ([]groupID, error) {
	c := h.commits[after.entry.begun]
	// A higher floor can bring in a write that was archived before it was seen.
	if c == nil || before.entry.floor != after.entry.floor || !slices.Equal(before.entry.unfinished, after.entry.unfinished) {
		return h.allGroups(), nil
	}
	keepsRows := c.isTableService() && !after.rewriteMayChangeValues()
	if keepsRows && c.operation != "compact" {
		return nil, nil
	}
	groups := slices.Clone(c.replaced)
	for i := range c.writes {
		groups = append(groups, c.writes[i].group)
	}
	slices.SortFunc(groups, groupID.compare)
	// Below table version 8, Hudi 0.x or 1.x may have run the compaction, and their merge rules differ.
	if groups = slices.Compact(groups); !keepsRows || !h.slicesByCompletion && len(h.ordering) > 0 {
		return groups, nil
	}
	// A compaction drops the ordering values of deletes. A record written while it ran, which a delete had beaten, may now win.
	var overtaken []groupID
	for _, id := range groups {
		if s, err := after.sliceOf(ctx, h.groups[id]); err != nil {
			return nil, err
		} else if len(s.blocks) > 0 && h.isOrdered() {
			overtaken = append(overtaken, id)
		}
	}
	return overtaken, nil
}

// rewriteMayChangeValues reports whether a table service may store other values than a query showed. It fills in every default, and Hudi's
// releases differ in how they promote a log record's float.
func (s *snapshot) rewriteMayChangeValues() bool {
	last := s.schemaCommit()
	for _, c := range s.commits {
		if last != nil && c.schema != last.schema && strings.Contains(c.schema.Value(), `"float"`) {
			return true
		}
	}
	return len(s.defaults) > 0
}

func without(files, others []manifest.File) []manifest.File {
	identity := func(f *manifest.File) string {
		if f.Bitmap == nil {
			return f.Object
		}
		return f.Object + "\x00" + f.Bitmap.Object
	}
	return slices.DeleteFunc(slices.Clone(files), func(f manifest.File) bool {
		return slices.ContainsFunc(others, func(other manifest.File) bool { return identity(&f) == identity(&other) })
	})
}

func sortFiles(files []manifest.File) []manifest.File {
	slices.SortFunc(files, func(a, b manifest.File) int { return cmp.Compare(a.Seq, b.Seq) })
	return files
}
