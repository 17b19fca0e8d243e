package publish

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"lakefs-mount/internal/delta"
	"lakefs-mount/internal/foreign"
)

// tableProperty holds the id of the table that a Delta table is published from.
const tableProperty = "lakefs-mount.table"

// read returns the Delta table, at version -1 if there is none yet, and where its rows are from. It refuses one that is not ours to change.
func (d *destination) read(ctx context.Context, tableID string) (s *delta.State, origin Origin, err error) {
	entries, _ := os.ReadDir(d.folder.Path(delta.Marker)) // if that fails, so does the look at the whole folder
	if !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !isDraft(e.Name()) }) {
		return &delta.State{Version: -1}, origin, d.checkUnused()
	}
	if s, err = delta.ReadState(ctx, d.folder); err != nil {
		return nil, origin, err
	}
	if s.Metadata.Configuration[tableProperty] != tableID {
		return nil, origin, d.refuse("is a Delta table that was not published from this table, and export would replace its rows; remove it")
	}
	if feature := unhonoured(s); feature != "" {
		return nil, origin, d.refuse("has been given Delta's %s, which export does not support; remove the table", feature)
	}
	origin, err = d.lastOrigin(ctx, s.Version)
	return s, origin, err
}

func isDraft(name string) bool { return strings.HasPrefix(name, ".partial-") }

// checkUnused allows only for what a first export leaves if it is killed.
func (d *destination) checkUnused() error {
	return filepath.WalkDir(string(d.folder), func(path string, e fs.DirEntry, err error) error {
		if err != nil || path == string(d.folder) {
			return err
		}
		name := e.Name()
		if e.IsDir() && (name == delta.Marker || strings.ContainsAny(name, "=~")) || isDraft(name) || partIn(name) != "" {
			return nil
		}
		return d.refuse("holds %q and is not a Delta table; empty it", strings.TrimPrefix(path, string(d.folder)+"/"))
	})
}

// lastOrigin goes back to the last export. Others may have rearranged files or set properties since, but not changed a row.
func (d *destination) lastOrigin(ctx context.Context, version int64) (Origin, error) {
	for ; version >= 0; version-- {
		var info commitInfo
		changesRows := false
		err := delta.ReadCommit(ctx, d.folder, version, func(a *delta.Action) error {
			if a.CommitInfo != nil {
				_ = json.Unmarshal(a.CommitInfo, &info) // another writer's may be any JSON
			}
			changesRows = changesRows || a.Add != nil && a.Add.DataChange || a.Remove != nil && a.Remove.DataChange
			return nil
		})
		switch {
		case foreign.IsMissing(err):
			version = 0
		case err != nil:
			return Origin{}, err
		case info.Origin != nil:
			return *info.Origin, nil
		case changesRows:
			return Origin{}, d.refuse("had its rows changed by another writer in version %d, and export would undo that; remove it", version)
		}
	}
	return Origin{}, d.refuse("no longer has the last export in its log, so another writer may have changed its rows; remove it")
}
