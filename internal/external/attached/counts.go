package attached

import (
	"context"
	"errors"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"lakefs-mount/internal/external/foreign"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
)

// withRowCounts returns a copy of some files in which Rows is set. It reads the footers of the files that the log does not count.
func withRowCounts(ctx context.Context, source foreign.Folder, files []manifest.File) ([]manifest.File, error) {
	files = slices.Clone(files)
	counting, ctx := errgroup.WithContext(ctx)
	counting.SetLimit(max(runtime.GOMAXPROCS(0), source.AtOnce()))
	for i := range files {
		if files[i].Rows == manifest.Uncounted {
			counting.Go(func() error {
				if err := ctx.Err(); err != nil {
					return err
				}
				return view.CountRows(ctx, &files[i])
			})
		}
	}
	return files, counting.Wait()
}

func rowsIn(files []manifest.File) (rows int64) {
	for i := range files {
		rows += files[i].Rows
	}
	return rows
}

// goneIfMissing turns the error of a missing file into a GoneError, as after a vacuum. A missing file of the newest version is damage.
func (h *History) goneIfMissing(version int64, err error) error {
	if fault, is := errors.AsType[*view.ExternalFileError](err); is && fault.IsMissing() && version < h.Head() {
		return &tablelog.GoneError{Version: max(version, 0), Reason: "its file " + fault.Path + " has been vacuumed or lost"}
	}
	return err
}

type rowCount int64

func (rowCount) Bytes() int { return 64 }

// RowCount returns the number of rows in a version.
func (h *History) RowCount(ctx context.Context, version int64) (int64, error) {
	rows, err := h.counts.Get(h.log.Epoch(), version, func() (rowCount, error) {
		v, err := h.log.Version(ctx, version)
		if err != nil {
			return 0, err
		}
		files, err := withRowCounts(ctx, h.Source, v.Files)
		return rowCount(rowsIn(files)), err
	})
	return int64(rows), h.goneIfMissing(version, err)
}

// Commit returns a commit with its row counts, and is fastest when called for ascending versions. If the source has lost the files
// needed to count the changes, it is Uncounted. If it has lost the files of the version's rows too, it is Vacuumed.
func (h *History) Commit(ctx context.Context, version int64) (c lake.Commit, err error) {
	if err := h.Check(manifest.SpanOf(version)); err != nil {
		return c, err
	}
	logged, err := h.log.Commit(ctx, version)
	if err == nil {
		logged.Time, err = h.Time(ctx, version)
	}
	if err != nil {
		return c, err
	}
	c.Version, c.Time.Time, c.Operation, c.Instant = version, lake.TimeOf(logged.Time), logged.Operation, logged.Instant
	c.User, c.Message, c.Predicate = logged.User, logged.Message, logged.Predicate
	changes, err := h.Changes(ctx, version)
	if c.Uncounted = isGone(err); err == nil {
		c.Inserted, c.Updated, c.Deleted = changes.Count(manifest.Insert), changes.Count(manifest.Postimage), changes.Count(manifest.Delete)
		// Adding to the previous version's count costs the same however large the table is.
		if before, found := h.counts.Find(h.log.Epoch(), version-1); found {
			_, _ = h.counts.Get(h.log.Epoch(), version, func() (rowCount, error) { return before + rowCount(changes.growth), nil })
		}
	} else if !c.Uncounted {
		return c, err
	}
	if c.Rows, err = h.RowCount(ctx, version); isGone(err) {
		c.Vacuumed, c.Rows, err = true, 0, nil
	}
	return c, err
}

func isGone(err error) bool { return errors.As(err, new(*tablelog.GoneError)) }
