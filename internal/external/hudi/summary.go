package hudi

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/zeebo/xxh3"
)

// summaryRevision must change whenever the same file of an archive may get another summary.
const summaryRevision = 2

// summary is the completed writes in a file of the archive, in a few bytes for each file that they name.
type summary []archivedCommit

// archivedCommit has files and groups as their hashes.
type archivedCommit struct {
	Begun    string
	Files    []archivedFile // none if its metadata was lost
	Replaced []uint64
	SchemaID *int64
	// IsOpaque means that its metadata is in no form that can be decoded.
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

// Bytes implements memo.Heavy.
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
				c.Files = append(c.Files, archivedFile{f.group.hash(), fileHash(f.path)})
			} else if stat.Path != "" && !strings.HasSuffix(stat.Path, "cdc") {
				isWhole = false
			}
		}
	}
	if !isWhole { // a file that it names in another way must not pass for an orphan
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

// summaryOf keeps what it returns in the cache, so that a long archive is parsed once, and not by each process.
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
		files := h.Cache.Files.Load()
		if _, err := files.Dir(); err != nil { // a listing needs no cache
			return summarize(ctx, file.path)
		}
		key := xxh3.Hash128(fmt.Append(nil, "archive", summaryRevision, h.folder.Path(file.path), file)).Bytes()
		entry, err := files.Open(key, s.readEntry, func(w io.Writer) error {
			made, err := summarize(ctx, file.path)
			if err != nil {
				return err
			}
			return made.writeEntry(w)
		})
		if err != nil {
			return nil, err
		}
		return s, entry.Close()
	})
}

// writeEntry puts a checksum first.
func (s summary) writeEntry(w io.Writer) error {
	data, err := json.Marshal(s)
	if err == nil {
		_, err = w.Write(append(binary.LittleEndian.AppendUint64(nil, xxh3.Hash(data)), data...))
	}
	return err
}

func (s *summary) readEntry(file *os.File) error {
	data, err := io.ReadAll(io.NewSectionReader(file, 0, 1<<62))
	if err != nil {
		return err
	} else if len(data) < 8 || binary.LittleEndian.Uint64(data) != xxh3.Hash(data[8:]) {
		return errors.New("a summary of the archive in the cache does not match its checksum")
	}
	return json.Unmarshal(data[8:], s)
}
