package hudi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"
	"unique"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
)

const maxCommitBytes = 512 << 20

// commitMetadata is the content of a completed instant's file: JSON before table version 8, and Avro from then on.
type commitMetadata struct {
	Writes    map[string][]writeStat `json:"partitionToWriteStats" avro:"partitionToWriteStats"`
	Replaced  map[string][]string    `json:"partitionToReplaceFileIds" avro:"partitionToReplaceFileIds"`
	Extra     map[string]string      `json:"extraMetadata" avro:"extraMetadata"`
	Operation string                 `json:"operationType" avro:"operationType"`
	Compacted bool                   `json:"compacted" avro:"compacted"`
}

type writeStat struct {
	Path         string `json:"path" avro:"path"`
	PrevCommit   string `json:"prevCommit" avro:"prevCommit"`
	BaseFile     string `json:"baseFile" avro:"baseFile"`
	Rows         *int64 `json:"numWrites" avro:"numWrites"`
	Deletes      int64  `json:"numDeletes" avro:"numDeletes"`
	WrittenBytes int64  `json:"totalWriteBytes" avro:"totalWriteBytes"`
	FileBytes    int64  `json:"fileSizeInBytes" avro:"fileSizeInBytes"`
}

// commit is what a completed write did.
type commit struct {
	instant
	operation string
	schema    unique.Handle[string] // interned, as most commits have the same schema
	internal  *internalSchema       // set under schema-on-read
	writes    []write
	replaced  []groupID
}

// write is what a commit did to one file.
type write struct {
	dataFile
	by         *commit
	priorSlice string // the instant of the slice that this base file supersedes, if any
	baseFile   string // the base file that this log file builds on, if the commit names it
	// leastSize is the file's size after the write, and written is how many bytes the write added.
	leastSize, written int64
	// isLeftover marks the log file of a task that failed, which Hudi lists only to keep track of it.
	isLeftover bool
}

func (r *reader) readCommit(ctx context.Context, at instant) (*commit, error) {
	data, err := r.folder.Read(ctx, at.file, maxCommitBytes)
	if err != nil {
		return nil, err
	}
	c, err := parseCommit(at, data)
	return c, r.fileError(at.file, err)
}

func decodeCommit(data []byte, into any) error {
	if len(data) == 0 {
		return errors.New("it is empty")
	} else if !bytes.HasPrefix(data, []byte("Obj\x01")) {
		return json.Unmarshal(data, into)
	}
	// Hudi does not compress these files, so a block that claims to be much larger than the file is corrupt.
	limit := int64(len(data)) + 1<<20
	file, err := ocf.NewReader(bytes.NewReader(data), ocf.WithDecodeOpts(avro.SkipUnknown()),
		ocf.WithMaxBlockBytes(limit), ocf.WithMaxDecompressedBlockBytes(16*limit))
	if err != nil {
		return err
	}
	return errors.Join(file.Decode(into), file.Close())
}

func parseCommit(at instant, data []byte) (*commit, error) {
	var m commitMetadata
	if err := decodeCommit(data, &m); err != nil {
		return nil, fmt.Errorf("its commit metadata is corrupt: %v", err) //nolint:errorlint // an io.EOF must not end a caller's reading
	}
	c := &commit{
		instant: at, operation: strings.ToLower(m.Operation), replaced: groupIDs(m.Replaced),
		schema: unique.Make(m.Extra["schema"]),
	}
	if c.operation == "" || c.operation == "unknown" {
		if c.operation = at.action; m.Compacted && at.action == "commit" {
			c.operation = "compact"
		}
	}
	if text := m.Extra["latest_schema"]; text != "" {
		var err error
		if c.internal, err = parseInternalSchema(text); err != nil {
			return nil, err
		}
	}
	for _, stats := range m.Writes {
		for _, stat := range stats {
			if err := c.add(&stat); err != nil {
				return nil, err
			}
		}
	}
	return c, nil
}

func (c *commit) add(stat *writeStat) error {
	if stat.Path == "" || strings.HasSuffix(stat.Path, "cdc") {
		return nil
	}
	file, isData := parseDataFile(path.Clean(stat.Path))
	if !isData || !filepath.IsLocal(stat.Path) {
		return fmt.Errorf("it names %q, which is no base or log file in the table; external files are not supported", stat.Path)
	}
	w := write{
		dataFile: file, by: c, leastSize: stat.FileBytes, written: stat.WrittenBytes,
		isLeftover: stat.Rows != nil && *stat.Rows == 0 && stat.Deletes == 0,
	}
	if !file.isLog && stat.PrevCommit != "null" && stat.PrevCommit != c.begun {
		w.priorSlice = stat.PrevCommit
	} else if file.isLog && stat.BaseFile != "" {
		w.baseFile = path.Join(file.group.dir, path.Base(stat.BaseFile))
	}
	c.writes = append(c.writes, w)
	return nil
}

func groupIDs(byPartition map[string][]string) (groups []groupID) {
	for dir, ids := range byPartition {
		for _, id := range ids {
			groups = append(groups, groupID{path.Clean(dir), id})
		}
	}
	return groups
}

// isTableService reports whether the commit is a compaction or a clustering, which should leave the rows as they are.
func (c *commit) isTableService() bool {
	return c.operation == "compact" || c.operation == "cluster" || c.operation == "log_compact"
}
