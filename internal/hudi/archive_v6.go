package hudi

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/avro"

	"lakefs-mount/internal/avroio"
	"lakefs-mount/internal/foreign"
	"lakefs-mount/internal/lazy"
)

var oldArchiveName = lazy.Regexp(`^\.commits_\.archive\.(\d+)(?:_[\d-]+)?$`)

// loadOldArchive reads that of table version 6 from its end, back to the file that reaches a time.
func (h *history) loadOldArchive(ctx context.Context, since string) error {
	names, err := namesIn(ctx, h.folder, h.archiveDir)
	if foreign.IsMissing(err) {
		return nil
	}
	versionOf := func(name string) int {
		version, _ := strconv.Atoi(oldArchiveName().FindStringSubmatch(name)[1])
		return version
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !oldArchiveName().MatchString(name) })
	slices.SortFunc(names, func(a, b string) int { return versionOf(b) - versionOf(a) })
	for isReached := false; len(names) > 0 && !isReached && err == nil; names = names[1:] {
		name := path.Join(h.archiveDir, names[0])
		err = h.explain(name, h.scanOldArchive(ctx, name, func(e *archivedInstant) {
			if isReached = isReached || strings.HasSuffix(e.Action, "commit") && e.Begun <= since; e.State == "COMPLETED" {
				h.noteReplaced(e.Begun, groupIDs(e.Replacement.Replaced))
			}
		}))
	}
	return err
}

type archivedInstant struct {
	Begun       string `avro:"commitTime"`
	Action      string `avro:"actionType"`
	State       string `avro:"actionState"`
	Replacement struct {
		Replaced map[string][]string `avro:"partitionToReplaceFileIds"`
	} `avro:"hoodieReplaceCommitMetadata"`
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
		if b.kind != avroBlock { // instants stay in the timeline until their block is whole
			continue
		}
		text, err := b.readSchema(object)
		if err != nil {
			return err
		}
		written, err := avroio.Compile(text)
		if err != nil {
			return err
		}
		err = b.eachRecord(object, func(record []byte) error {
			var e archivedInstant
			_, err := written.Decode(record, &e, avro.SkipUnknown())
			visit(&e)
			return cmp.Or(err, ctx.Err())
		})
		if err != nil {
			return err
		}
	}
	return nil
}
