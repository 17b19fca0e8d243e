package external

import (
	"context"
	"fmt"
	"path/filepath"

	"lakefs-mount/internal/external/foreign"
	"lakefs-mount/internal/external/publish"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/storage/backends"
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
	folder, err := foreign.At(dest, tree.CacheFiles.Load)
	if err == nil {
		err = checkOutside(ctx, tree, dest)
	}
	if err != nil {
		return DeltaExport{}, err
	}
	return publish.Delta(ctx, tree, from, folder, dest, publish.Options{Progress: options.Progress, Notice: options.Notice})
}

// checkOutside refuses a destination in any lake, or in the source of one of this lake's tables.
func checkOutside(ctx context.Context, tree *read.Tree, dest string) error {
	for dir := localfs.RealPath(dest); !backends.IsURL(dest) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if lake.IsLake(dir) {
			return fmt.Errorf("%s is in the lake %s; export to a folder outside it", dest, dir)
		}
	}
	return tree.CheckDestination(ctx, dest)
}
