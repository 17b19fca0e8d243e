package iceberg

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/external/tablelog"
)

const (
	metadataSuffix   = ".metadata.json"
	maxMetadataBytes = 256 << 20
)

// metadataFile is one metadata.json file of a table.
type metadataFile struct {
	spec.Metadata
	name      string
	digest    uint64
	snapshots map[int64]*spec.Snapshot
}

// IsMetadataFile reports whether a path has the name of a table's metadata file.
func IsMetadataFile(name string) bool {
	return strings.HasSuffix(strings.TrimSuffix(name, ".gz"), metadataSuffix)
}

func (r *reader) readMetadata(ctx context.Context, name string) (*metadataFile, error) {
	data, err := r.folder.Read(ctx, name, maxMetadataBytes)
	if err != nil {
		return nil, err
	}
	m := &metadataFile{name: name, digest: xxh3.Hash(data), snapshots: map[int64]*spec.Snapshot{}}
	if bytes.HasPrefix(data, []byte{0x1f, 0x8b}) {
		data, err = gunzip(data)
	}
	if err == nil {
		err = m.UnmarshalJSON(data)
	}
	if err != nil && !errors.As(err, new(tablelog.FeatureError)) {
		err = fmt.Errorf("it is not valid Iceberg metadata: %v", err) //nolint:errorlint // an io.EOF must not end a caller's reading
	}
	for i := range m.Snapshots {
		m.snapshots[m.Snapshots[i].ID] = &m.Snapshots[i]
	}
	return m, explain(r.folder, name, err)
}

func gunzip(data []byte) ([]byte, error) {
	unpacked, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	if data, err = io.ReadAll(io.LimitReader(unpacked, maxMetadataBytes+1)); len(data) > maxMetadataBytes {
		return nil, fmt.Errorf("it unpacks to more than %d MiB, which is the limit", maxMetadataBytes>>20)
	}
	return data, err
}
