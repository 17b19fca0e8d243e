package external

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"lakefs-mount/internal/external/foreign"
	"lakefs-mount/internal/external/publish"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/storage/localfs"
)

// DeltaExport describes a Delta table after an export.
type DeltaExport = publish.Result

// ExportDelta makes dest, a local folder or an s3:// URL, a Delta Lake table with the rows at a path of the mount. dest must be absent,
// empty, or an earlier export of the same table whose rows nobody has changed. Anything else is lake.ErrExists. If the table has been
// purged since the last export, the Delta table's earlier versions are erased.
func ExportDelta(ctx context.Context, tree *read.Tree, from, dest string, options read.ExportOptions) (DeltaExport, error) {
	ctx, done := lake.Reading(ctx)
	defer done()
	folder, err := tree.FolderAt(dest)
	if err == nil {
		err = checkOutside(ctx, tree, dest)
	}
	if err != nil {
		return DeltaExport{}, err
	}
	result, err := publish.Delta(ctx, tree, from, folder, dest, publish.Options{Cache: tree.CacheFiles.Load(), Progress: options.Progress, Notice: options.Notice})
	if errors.As(err, new(publish.RefusedError)) {
		err = lake.Errorf(lake.ErrExists, "%v", err)
	}
	return result, err
}

// checkOutside refuses a destination in any lake, or in the source of one of this lake's tables.
func checkOutside(ctx context.Context, tree *read.Tree, dest string) error {
	for dir := localfs.RealPath(dest); !foreign.IsURL(dest) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if lake.IsLake(dir) {
			return fmt.Errorf("%s is in the lake %s; export to a folder outside it", dest, dir)
		}
	}
	return tree.CheckDestination(ctx, dest)
}
