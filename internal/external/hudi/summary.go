package hudi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"strings"

	"github.com/zeebo/xxh3"
)

// summaryRevision must change whenever the same file of an archive may get another summary.
const summaryRevision = 3

// summary is the completed writes in an archive file, in a few bytes for each data file that they name.
type summary []archivedCommit

// archivedCommit is a write in the archive, with files and groups as hashes.
type archivedCommit struct {
	Begun    string
	Files    []archivedFile // empty if the write's files are unknown
	Replaced []uint64
	SchemaID *int64
	// IsOpaque means that the commit's metadata cannot be decoded.
	IsOpaque bool
}

type archivedFile struct{ Group, File uint64 }

// archivedMetadata is the part of commitMetadata that a summary needs.
type archivedMetadata struct {
	Writes   map[string][]archivedStat `json:"partitionToWriteStats" avro:"partitionToWriteStats"`
	Replaced map[string][]string       `json:"partitionToReplaceFileIds" avro:"partitionToReplaceFileIds"`
	Extra    map[string]string         `json:"extraMetadata" avro:"extraMetadata"`
}

type archivedStat struct {
	Path string `json:"path" avro:"path"`
}

func (s summary) Bytes() int {
	total := 256
	for i := range s {
		total += 96 + 16*len(s[i].Files) + 8*len(s[i].Replaced)
	}
	return total
}

func archivedCommitOf(begun string, m *archivedMetadata) archivedCommit {
	c, isWhole := archivedCommit{Begun: begun}, true
	for _, stats := range m.Writes {
		for _, stat := range stats {
			if f, isData := parseDataFile(path.Clean(stat.Path)); isData && filepath.IsLocal(stat.Path) && !strings.Contains(stat.Path, ":/") {
				c.Files = append(c.Files, archivedFile{f.group.hash(), xxh3.HashString(f.path)})
			} else if stat.Path != "" && !strings.HasSuffix(stat.Path, "cdc") {
				isWhole = false
			}
		}
	}
	if !isWhole { // a file named in an unknown way must not be taken for a failed task's
		c.Files = nil
	}
	for _, id := range groupIDs(m.Replaced) {
		c.Replaced = append(c.Replaced, id.hash())
	}
	var internal struct {
		Version *int64 `json:"version_id"`
	}
	if json.Unmarshal([]byte(m.Extra["latest_schema"]), &internal) == nil {
		c.SchemaID = internal.Version
	}
	return c
}

// summaryOf returns an archive file's summary. It uses the disk cache, so that a long archive is not parsed by each process.
func (h *history) summaryOf(ctx context.Context, name string) (summary, error) {
	file, err := h.stateOf(ctx, name)
	if err != nil {
		return nil, err
	}
	return h.summaries.Get(0, file, func() (s summary, _ error) {
		summarize := h.summarizeOldArchive
		if isHistoryFile(name) {
			summarize = h.summarizeHistory
		}
		if _, err := h.Cache.Files.Load().Dir(); err != nil { // listing a table must work without a cache
			return summarize(ctx, file.path)
		}
		key := xxh3.Hash128(fmt.Append(nil, "archive", summaryRevision, h.folder.Path(file.path), file)).Bytes()
		entry, size, err := h.openCached(key, func(w io.Writer) error {
			made, err := summarize(ctx, file.path)
			if err != nil {
				return err
			}
			return json.NewEncoder(w).Encode(made)
		})
		if err != nil {
			return nil, err
		}
		err = json.NewDecoder(extent{0, size}.in(entry)).Decode(&s)
		return s, errors.Join(err, entry.Close())
	})
}
