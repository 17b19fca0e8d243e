package external

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"lakefs-mount/internal/external/attached"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/meta/lease"
)

// tableState is an attached table at one moment, as the read layer sees it. It implements read.Attached.
type tableState struct {
	*attached.History
	ctx   context.Context
	table *read.Table
}

// asNotFound reports a version that the source has lost as the lake reports a vacuumed version.
func (s tableState) asNotFound(err error) error {
	if gone, isGone := errors.AsType[*tablelog.GoneError](err); isGone {
		return lake.NotFound("v%d of %s is gone from its source: %s; read a later version", gone.Version, s.table.Name, gone.Reason)
	}
	return err
}

// resolveVersion returns the number of "latest", "3", "v3" or a time. The version must be in the source's log.
func (s tableState) resolveVersion(version string) (n int64, err error) {
	n, isNumber := lake.ParseNumber(strings.TrimPrefix(version, "v"))
	var now time.Time
	if lake.IsRelative(version) {
		if now, err = s.table.Lake.Now(s.ctx); err != nil {
			return 0, err
		}
	}
	at, isTime := lake.ParseTime(version, now)
	switch name := s.table.Name; {
	case version == lake.Latest:
		return s.Head(), nil
	case isNumber && n > s.Head():
		return 0, lake.NoVersion(name, n, s.Head())
	case isNumber:
		return n, s.asNotFound(s.Check(manifest.SpanOf(n)))
	case !isTime:
		return 0, lake.NotAVersion(name, version)
	}
	if n, err = s.At(s.ctx, at); err == nil && n < 0 {
		err = lake.NotFound("%s has no version at %s; the oldest that its source has is later", s.table.Name, at.Format(time.RFC3339Nano))
	}
	return n, s.asNotFound(err)
}

// bounds returns the range of versions that a folder of rows covers.
func (s tableState) bounds(p read.RowPath) (after, upTo int64, err error) {
	if upTo, err = s.resolveVersion(p.End); err == nil {
		after, err = p.After(upTo, s.resolveVersion)
	}
	if err == nil && p.Kind != view.VersionFolder && !p.IsDiff {
		err = s.asNotFound(s.Check(manifest.Span{First: max(after, 0), Last: upTo}))
	}
	return after, upTo, err
}

// folder returns the folder at a path. get is CheckedFolder, or Folder for a lookup of one file, whose loss shows when it is read.
func (s tableState) folder(p read.RowPath, get func(context.Context, view.FolderKind, int64, int64) (*attached.Folder, error)) (*attached.Folder, error) {
	after, upTo, err := s.bounds(p)
	if err != nil {
		return nil, err
	}
	if p.IsDiff {
		f, err := s.Diff(s.ctx, view.DiffRange{From: after, To: upTo})
		return f, s.asNotFound(err)
	}
	f, err := get(s.ctx, p.Kind, after, upTo)
	return f, s.asNotFound(err)
}

// RowNode returns a folder of rows, or the named file in it. Looking a folder up reads one commit, so that listing a table with a thousand
// versions stays cheap. Opening the folder reads the version, and a vacuumed version must fail by then, because the C library takes ENOENT
// during a listing for its end.
func (s tableState) RowNode(p read.RowPath, name string) (*read.Node, error) {
	if name != "" {
		f, err := s.folder(p, s.Folder)
		if err != nil {
			return nil, err
		}
		return fileNode(f, f.Named()[name]), nil
	}
	_, upTo, err := s.bounds(p)
	if err != nil {
		return nil, err
	}
	open := func(ctx context.Context) (*attached.Folder, error) {
		s := tableState{s.History, ctx, s.table} // a node serves one request, so the history is still current
		return s.folder(p, s.CheckedFolder)
	}
	n := new(read.Node)
	n.Check = func(ctx context.Context) error {
		_, err := open(ctx)
		return err
	}
	n.Rows = func(ctx context.Context) (*read.Rows, error) {
		f, err := open(ctx)
		if err != nil {
			return nil, err
		}
		return f.Rows(ctx, f.Files)
	}
	n.List = func(ctx context.Context) (children []read.Child, err error) {
		f, err := open(ctx)
		if err != nil {
			return nil, err
		}
		if !lake.IsNumbered(p.End) || p.IsRelative() || p.IsDiff {
			s.KeepListed(fmt.Sprint(p), f, lease.Term)
		}
		for name, file := range f.Named() {
			children = append(children, read.Child{Name: name, Content: file})
		}
		return children, nil
	}
	n.ModTime, err = s.LoggedTime(s.ctx, upTo)
	return n, err
}

// fileNode returns the node of a folder's file, or nil for a nil file.
func fileNode(f *attached.Folder, file *view.ServedFile) *read.Node {
	if file == nil {
		return nil
	}
	rows := func(ctx context.Context) (*read.Rows, error) { return f.Rows(ctx, []*view.ServedFile{file}) }
	return &read.Node{ModTime: file.ModTime(), Content: file, Rows: rows}
}

func (s tableState) CommitOf(version int64) (lake.Commit, error) {
	if version > s.Head() {
		return lake.Commit{}, lake.NoVersion(s.table.Name, version, s.Head())
	}
	c, err := s.Commit(s.ctx, version)
	return c, s.asNotFound(err)
}

func (s tableState) Newest() (version int64, updated time.Time, err error) {
	updated, err = s.LoggedTime(s.ctx, s.Head())
	return s.Head(), updated, err
}

func (s tableState) Describe() (lake.Info, error) {
	f, err := s.folder(read.RowPath{End: lake.Latest}, s.CheckedFolder)
	if err != nil {
		return lake.Info{}, err
	}
	c := f.Columns
	info := lake.Info{
		ID: s.table.ID, Name: s.table.Name, Schema: c.Schema, Options: map[string]string{}, Source: lake.AttachmentOf(s.table.Attachment),
		Key: append([]string{}, c.Key...), Precombine: append([]string{}, c.Precombine...), PartitionBy: append([]string{}, c.PartitionBy...),
	}
	rows, err := f.Rows(s.ctx, f.Files)
	if err != nil {
		return lake.Info{}, err
	}
	info.Rows = rows.Count()
	if info.Version, info.Updated.Time, err = s.Newest(); err == nil {
		info.Created.Time, err = s.LoggedTime(s.ctx, s.Versions()[0].First)
	}
	return info, err
}

// Snapshot leaves the version's changes uncounted, since counting them may take reading the table.
func (s tableState) Snapshot(version string) (*read.Snapshot, error) {
	number, err := s.resolveVersion(version)
	if err != nil {
		return nil, err
	}
	f, err := s.CheckedFolder(s.ctx, view.VersionFolder, -1, number)
	if err != nil {
		return nil, s.asNotFound(err)
	}
	snapshot := &read.Snapshot{Commit: lake.Commit{Version: number, Uncounted: true}}
	if snapshot.Rows, err = f.Rows(s.ctx, f.Files); err == nil {
		snapshot.Commit.Rows = snapshot.Rows.Count()
		snapshot.Commit.Time.Time, err = s.LoggedTime(s.ctx, number)
	}
	return snapshot, err
}

// Commits yields the commits, newest first. It reads them in growing pages, since a log is fastest
// to read forwards and a caller may want only a few.
func (s tableState) Commits(yield func(lake.Commit, error) bool) {
	const mostPerPage = 512
	size := int64(1)
	for _, kept := range slices.Backward(s.Versions()) {
		for last := kept.Last; last >= kept.First; last, size = last-size, min(2*size, mostPerPage) {
			var page []lake.Commit
			for version := max(last-size+1, kept.First); version <= last; version++ {
				c, err := s.CommitOf(version)
				if err != nil {
					yield(lake.Commit{}, err)
					return
				}
				page = append(page, c)
			}
			for _, c := range slices.Backward(page) {
				if !yield(c, nil) {
					return
				}
			}
		}
	}
}
