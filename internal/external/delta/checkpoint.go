package delta

import (
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"lakefs-mount/internal/external/foreign"
)

// readLogFile visits the actions of a commit or a checkpoint file. From a Parquet file, it reads only the wanted fields.
func readLogFile(ctx context.Context, folder foreign.Folder, name string, wanted fieldsByAction, visit func(*Action) error) error {
	object, err := folder.Open(ctx, name)
	if err != nil {
		return err
	}
	defer func() { _ = object.Close() }()
	if r := io.NewSectionReader(object, 0, object.Size()); strings.HasSuffix(name, ".json") {
		err = readActions(r, visit)
	} else {
		err = readParquetActions(ctx, r, wanted, visit)
	}
	if errors.Is(err, errStopReading) {
		return nil
	}
	return folder.Fault(name, err)
}

// load returns the state that a checkpoint holds.
func (c *checkpoint) load(ctx context.Context, folder foreign.Folder) (*state, error) {
	s, files := newState(folder, c.version), slices.Clone(c.files)
	for i := 0; i < len(files); i++ {
		err := readLogFile(ctx, folder, files[i], readerFields, func(a *Action) error {
			if a.Sidecar == nil {
				return s.apply(a)
			} else if i >= len(c.files) {
				return corrupt("a sidecar names another")
			}
			name, err := nameOf(folder, a.Sidecar.Path)
			files = append(files, path.Join(LogDir, "_sidecars", path.Base(name))) // sidecars are always in this folder, however the path is spelled
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return s, folder.Fault(c.files[0], s.checkComplete())
}
