package hudi

import (
	"context"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/avro"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/external/avroio"
	"lakefs-mount/internal/external/foreign"
)

var oldArchiveName = base.LazyRegexp(`^\.commits_\.archive\.(\d+)(?:_[\d-]+)?$`)

// oldArchiveFiles returns the files of the archive that Hudi used before table version 8, newest first.
func (h *history) oldArchiveFiles(ctx context.Context) (names []string, _ error) {
	entries, err := h.folder.List(ctx, h.oldArchiveDir)
	if foreign.IsMissing(err) {
		return nil, nil
	}
	var files []dataFile
	for _, entry := range entries {
		if parts := oldArchiveName().FindStringSubmatch(entry.Name); parts != nil {
			version, _ := strconv.Atoi(parts[1])
			files = append(files, dataFile{path: path.Join(h.oldArchiveDir, entry.Name), version: version})
		}
	}
	slices.SortFunc(files, dataFile.compare)
	for _, f := range slices.Backward(files) {
		names = append(names, f.path)
	}
	return names, err
}

type archivedInstant struct {
	Begun       string           `avro:"commitTime"`
	Action      string           `avro:"actionType"`
	State       string           `avro:"actionState"`
	Commit      archivedMetadata `avro:"hoodieCommitMetadata"`
	Replacement archivedMetadata `avro:"hoodieReplaceCommitMetadata"`
}

func (h *history) summarizeOldArchive(ctx context.Context, name string) (s summary, err error) {
	err = h.scanOldArchive(ctx, name, func(e *archivedInstant) {
		if e.State == "COMPLETED" && e.Action == "replacecommit" {
			s = append(s, archivedCommitOf(e.Begun, &e.Replacement))
		} else if e.State == "COMPLETED" && strings.HasSuffix(e.Action, "commit") {
			s = append(s, archivedCommitOf(e.Begun, &e.Commit))
		}
	})
	return s, h.fileError(name, err)
}

func (h *history) scanOldArchive(ctx context.Context, name string, visit func(*archivedInstant)) error {
	file, err := h.readLogFile(ctx, name)
	if err != nil {
		return err
	}
	object, err := h.folder.Open(ctx, name)
	if err != nil {
		return err
	}
	defer func() { _ = object.Close() }()
	for _, b := range file.blocks {
		if b.kind != avroBlock { // a damaged block loses nothing, as instants stay in the timeline until their block is complete
			continue
		}
		text, err := b.readSchema(object)
		if err != nil {
			return err
		}
		written, err := h.archiveSchemas.Get(0, text, func() (*avro.Schema, error) { return avroio.Compile(text) })
		if err != nil {
			return err
		}
		err = b.eachRecord(object, maxCommitBytes, func(record []byte) error {
			var e archivedInstant
			if _, err := written.Decode(record, &e, avro.SkipUnknown()); err != nil {
				return err
			}
			visit(&e)
			return ctx.Err()
		})
		if err != nil {
			return err
		}
	}
	return nil
}
