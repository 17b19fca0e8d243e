package hudi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/avro"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/external/avroio"
	"lakefs-mount/internal/external/tablefolder"
	"lakefs-mount/parquetio"
)

// completions maps the time a write began to the time it completed.
type completions map[string]string

func (c completions) Bytes() int { return 128 * (1 + len(c)) }

// completionOf returns when a write completed, in table version 8 or later. A write with no
// record left is taken to have completed at once.
func (h *history) completionOf(ctx context.Context, begun string) (string, error) {
	if at, is := h.timeline.writes[begun]; is {
		return at.completed, nil
	} else if number, is := h.numbered[begun]; is {
		return h.entries[number].completed, nil
	}
	for _, name := range h.archiveFiles {
		if first, last := rangeOf(name); begun < first || begun > last {
			continue
		}
		times, err := h.archive.Get(0, name, func() (completions, error) {
			times := completions{}
			return times, h.scanHistory(ctx, name, []string{"instantTime", "completionTime"}, func(row [][]byte) error {
				times[string(row[0])] = string(row[1])
				return nil
			})
		})
		if err != nil || times[begun] != "" {
			return times[begun], err
		}
	}
	return begun, h.archiveFault
}

func rangeOf(historyFile string) (first, last string) {
	first, rest, _ := strings.Cut(path.Base(historyFile), "_")
	last, _, _ = strings.Cut(rest, "_")
	return first, last
}

// readManifest returns the Parquet files of the timeline's history, the file with the newest instants first.
func (h *history) readManifest(ctx context.Context) (files []string, _ error) {
	version, err := h.folder.Read(ctx, path.Join(h.archiveDir, "_version_"), maxInstantSize)
	if tablefolder.IsMissing(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	name := path.Join(h.archiveDir, path.Base("manifest_"+strings.TrimSpace(string(version))))
	data, err := h.folder.Read(ctx, name, maxPropertiesBytes)
	var manifest struct{ Files []struct{ FileName string } }
	if err == nil {
		err = json.Unmarshal(data, &manifest)
	}
	for _, f := range manifest.Files {
		files = append(files, path.Join(h.archiveDir, path.Base(f.FileName)))
	}
	slices.SortFunc(files, func(a, b string) int {
		_, lastOfA := rangeOf(a)
		_, lastOfB := rangeOf(b)
		return cmp.Compare(lastOfB, lastOfA)
	})
	return files, h.folder.Fault(name, err)
}

// scanHistory calls visit with some columns of each instant in a file of the history.
func (h *history) scanHistory(ctx context.Context, name string, columns []string, visit func(row [][]byte) error) error {
	object, err := h.folder.Open(ctx, name)
	if err != nil {
		return err
	}
	defer func() { _ = object.Close() }()
	file, _, err := parquetio.OpenExternal(object, object.Size())
	if err != nil {
		return h.folder.Fault(name, err)
	}
	layout, leaves := batch.NewLayout(file.Schema()), make([]int, len(columns))
	for i, column := range columns {
		if leaves[i] = slices.IndexFunc(layout.Leaves, func(l batch.Leaf) bool { return l.Name() == column }); leaves[i] < 0 {
			return h.folder.Fault(name, errors.New("it has no column "+column))
		}
	}
	var picker batch.Picker
	row := make([][]byte, len(columns))
	for group := 0; group < file.NumRowGroups() && err == nil; group++ {
		err = file.RowGroup(group).ScanLeaves(os.TempDir(), slices.Sorted(slices.Values(leaves)), func(b *batch.Batch) (err error) {
			picker.Index(b)
			for i := 0; i < b.Rows && err == nil; i++ {
				for column, leaf := range leaves {
					row[column], _ = picker.Scalar(leaf, i)
				}
				err = visit(row)
			}
			return cmp.Or(err, ctx.Err())
		})
	}
	return h.folder.Fault(name, err)
}

func isHistoryFile(name string) bool { return path.Ext(name) == ".parquet" }

// filesSince leaves out the archive files whose names show that all their instants are older than since.
func filesSince(files []string, since string) []string {
	return slices.DeleteFunc(slices.Clone(files), func(name string) bool {
		_, last := rangeOf(name)
		return isHistoryFile(name) && last < since
	})
}

func (h *history) summarizeHistory(ctx context.Context, name string) (s summary, err error) {
	err = h.scanHistory(ctx, name, []string{"instantTime", "action", "metadata"}, func(row [][]byte) error {
		if action := string(row[1]); !strings.HasSuffix(action, "commit") && action != "clustering" {
			return nil
		}
		var m archivedMetadata
		if len(row[2]) > 0 && decodeCommit(row[2], &m) != nil {
			s = append(s, archivedCommit{Begun: string(row[0]), IsOpaque: true})
		} else {
			s = append(s, archivedCommitOf(string(row[0]), &m))
		}
		return nil
	})
	return s, err
}

var oldArchiveName = base.LazyRegexp(`^\.commits_\.archive\.(\d+)(?:_[\d-]+)?$`)

// oldArchiveFiles returns the files of the archive that Hudi used before table version 8, newest first.
func (h *history) oldArchiveFiles(ctx context.Context) (names []string, _ error) {
	entries, err := h.folder.List(ctx, h.oldArchiveDir)
	if tablefolder.IsMissing(err) {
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
	defer func() { err = h.fileError(name, err) }()
	file, err := h.readLogFile(ctx, name)
	if err != nil {
		return nil, err
	}
	object, err := h.folder.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = object.Close() }()
	for _, b := range file.blocks {
		if b.kind != avroBlock { // a damaged block loses nothing, as instants stay in the timeline until their block is complete
			continue
		}
		text, err := b.readSchema(object)
		if err != nil {
			return s, err
		}
		written, err := h.archiveSchemas.Get(0, text, func() (*avro.Schema, error) { return avroio.Compile(text) })
		if err != nil {
			return s, err
		}
		err = b.eachRecord(object, maxCommitBytes, func(record []byte) error {
			var e archivedInstant
			if _, err := written.Decode(record, &e, avro.SkipUnknown()); err != nil {
				return err
			}
			if e.State == "COMPLETED" && e.Action == "replacecommit" {
				s = append(s, archivedCommitOf(e.Begun, &e.Replacement))
			} else if e.State == "COMPLETED" && strings.HasSuffix(e.Action, "commit") {
				s = append(s, archivedCommitOf(e.Begun, &e.Commit))
			}
			return ctx.Err()
		})
		if err != nil {
			return s, err
		}
	}
	return s, nil
}
