package publish

import (
	"context"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"lakefs-mount/internal/external/delta"
	"lakefs-mount/internal/external/tablefolder"
	"lakefs-mount/internal/storage"
)

// holdsPurged reports whether the table has been purged since the last export, or that export did not finish erasing.
func (d *destination) holdsPurged(ctx context.Context, s *delta.State, last provenance, rows exportedRows) (bool, error) {
	const clockSkew = time.Hour
	switch purges := *rows.provenance.Purges; {
	case last.Purges != nil:
		return purges > *last.Purges || len(logFilesBefore(d.log, last.Start)) > 0, nil
	case s.Version < 0 || purges == 0:
		return false, nil
	}
	// Earlier releases did not record purges. A purge from before their first export cannot have left rows in it.
	return rows.purgedSince(ctx, time.UnixMilli(s.Metadata.CreatedTime).Add(-clockSkew))
}

// eraseHistory commits a new version with the state's rows, erases all earlier versions, and returns the new version. An earlier version
// may hold a purged value in its data files, in their bounds, or in the partition folders that a remove action names.
func (d *destination) eraseHistory(ctx context.Context, s *delta.State, from provenance) (int64, error) {
	// The files are listed before the commit, so that none belongs to an export that can still commit.
	retired, err := d.retiredFiles(ctx, s)
	if err != nil {
		return 0, err
	}
	c := &change{before: s, kept: s.Files, protocol: s.Protocol, metadata: s.Metadata, erases: true}
	from.Start = s.Version + 1
	if err := d.commit(ctx, c, from); err != nil {
		return 0, err
	} else if err := delta.WriteCheckpoint(ctx, d.folder, c.after(), true); err != nil {
		return 0, err
	} else if err := d.removeData(ctx, retired); err != nil {
		return 0, err
	}
	log, err := d.folder.List(ctx, delta.LogDir)
	if err != nil {
		return 0, err
	}
	return from.Start, d.batch.Remove(ctx, logFilesBefore(log, from.Start))
}

// retiredFiles returns the data files that a state does not use: every file of an export, and
// another engine's files that a commit has removed.
func (d *destination) retiredFiles(ctx context.Context, s *delta.State) (retired []string, _ error) {
	isLive, isLogged := map[string]bool{}, map[string]bool{}
	for _, add := range s.Files {
		isLive[baseOf(add.Path)] = true
	}
	for version := s.Version; version >= 0; version-- {
		err := delta.ReadCommit(ctx, d.folder, version, func(a *delta.Action) error {
			if a.Remove != nil {
				isLogged[baseOf(a.Remove.Path)] = true
			}
			return nil
		})
		if tablefolder.IsMissing(err) {
			break
		} else if err != nil {
			return nil, err
		}
	}
	err := d.walk(ctx, func(name string, e storage.Entry) error {
		switch {
		case e.IsLink || e.IsFolder || isLive[e.Name]:
		case isLogged[e.Name] || contentID(e.Name) != "":
			retired = append(retired, name)
		case strings.HasSuffix(e.Name, ".parquet"):
			d.notice("%q in %s stays, as no commit names it; delete it if it may hold purged rows", name, d.name)
		}
		return nil
	})
	return retired, err
}

// baseOf returns the file name at the end of a path from the log.
func baseOf(escaped string) string {
	name, _ := url.PathUnescape(path.Base(escaped))
	return name
}

// logFilesBefore returns the commits, checkpoints and checksums of the versions before version.
func logFilesBefore(log []storage.Entry, version int64) (names []string) {
	for _, e := range log {
		if of, is := delta.VersionOf(e.Name); is && of < version {
			names = append(names, path.Join(delta.LogDir, e.Name))
		}
	}
	slices.Sort(names)
	return names
}
