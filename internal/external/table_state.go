package external

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/external/attached"
	"lakefs-mount/internal/external/foreign"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
)

// tableState is an attached table at one moment.
type tableState struct {
	*attached.History
	ctx   context.Context
	table *read.Table
}

// asNotFound takes a version that the source has lost for one that has been vacuumed.
func (a tableState) asNotFound(err error) error {
	if gone, isGone := errors.AsType[*foreign.GoneError](err); isGone {
		return lake.NotFound("v%d of %s is gone from its source: %s; read a later version", gone.Version, a.table.Name, gone.Reason)
	}
	return err
}

// resolveVersion returns the number of "latest", "3", "v3" or the newest version at a time, if the source's log has it.
func (a tableState) resolveVersion(version string) (n int64, err error) {
	n, isNumber := lake.ParseNumber(strings.TrimPrefix(version, "v"))
	at, isTime := scalar.ParseInstant(version)
	switch name := a.table.Name; {
	case version == lake.Latest:
		return a.Head(), nil
	case isNumber && n > a.Head():
		return 0, lake.NoVersion(name, n, a.Head())
	case isNumber:
		return n, a.asNotFound(a.Check(manifest.SpanOf(n)))
	case !isTime:
		return 0, lake.NotAVersion(name, version)
	}
	if n, err = a.At(a.ctx, at); err == nil && n < 0 {
		err = lake.NotFound("%s has no version at %s; the oldest that its source has is later", a.table.Name, at.Format(time.RFC3339Nano))
	}
	return n, a.asNotFound(err)
}

// bounds returns the versions that a row folder lies between.
func (a tableState) bounds(p read.RowPath) (after, upTo int64, err error) {
	if upTo, err = a.resolveVersion(p.End); err == nil {
		after, err = p.After(upTo, a.resolveVersion)
	}
	if err == nil && p.Kind != view.VersionFolder {
		err = a.asNotFound(a.Check(manifest.Span{First: max(after, 0), Last: upTo}))
	}
	return after, upTo, err
}

// folder takes Open, or Folder where one file's own absence will tell.
func (a tableState) folder(p read.RowPath, get func(context.Context, view.FolderKind, int64, int64) (*attached.Folder, error)) (*attached.Folder, error) {
	after, upTo, err := a.bounds(p)
	if err != nil {
		return nil, err
	}
	f, err := get(a.ctx, p.Kind, after, upTo)
	return f, a.asNotFound(err)
}

func rowsOfFolder(ctx context.Context, f *attached.Folder, parts []*view.ServedFile) (*read.Rows, error) {
	parts, err := f.Counted(ctx, parts)
	return &read.Rows{Projection: f.Shape, Files: parts}, err
}

// RowNode implements TableState. It leaves the source's data alone until a folder is opened, as a table's folder may list a thousand.
func (a tableState) RowNode(p read.RowPath, name string) (*read.Node, error) {
	if name != "" {
		return a.rowFile(p, name)
	}
	_, upTo, err := a.bounds(p)
	if err != nil {
		return nil, err
	}
	open := func(ctx context.Context) (*attached.Folder, error) {
		a := tableState{a.History, ctx, a.table} // the node serves one request, so this is new enough
		return a.folder(p, a.CheckedFolder)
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
		return rowsOfFolder(ctx, f, f.Files)
	}
	n.List = func(ctx context.Context) (children []read.Child, err error) {
		f, err := open(ctx)
		if err != nil {
			return nil, err
		}
		if !lake.IsNumbered(p.End) {
			a.KeepListed(fmt.Sprint(p), f, lake.LeaseTerm)
		}
		for name, part := range f.Named() {
			children = append(children, read.Child{Name: name, Content: part})
		}
		return children, nil
	}
	n.ModTime, err = a.LoggedTime(a.ctx, upTo)
	return n, err
}

func (a tableState) rowFile(p read.RowPath, name string) (*read.Node, error) {
	f, err := a.folder(p, a.Folder)
	if err != nil {
		return nil, err
	}
	return fileNode(f, f.Named()[name]), nil
}

// fileNode returns nil for no part.
func fileNode(f *attached.Folder, part *view.ServedFile) *read.Node {
	if part == nil {
		return nil
	}
	rows := func(ctx context.Context) (*read.Rows, error) { return rowsOfFolder(ctx, f, []*view.ServedFile{part}) }
	return &read.Node{ModTime: part.ModTime(), Content: part, Rows: rows}
}

// Resolve finds the node at a path in the table. A file that has been
// listed stays whatever the source does, so its lookups, which are most, do not ask that.
func (f *Attachments) Resolve(ctx context.Context, t *read.Table, parts []string) (n *read.Node, err error) {
	follower, isFollowed := f.byID.Load(t.ID)
	if p, rest, _, err := read.ParseRowPath(parts); isFollowed && err == nil && len(rest) == 1 {
		n = fileNode(follower.(*attached.Table).FindListed(fmt.Sprint(p), rest[0]))
	}
	if n == nil {
		a, err := f.open(ctx, t)
		if err != nil {
			return nil, err
		} else if n, err = t.Resolve(a, parts); err != nil {
			return nil, err
		}
	}
	n.IsRemote = foreign.IsURL(t.Attachment.Path)
	return n, nil
}

// CommitOf implements TableState.
func (a tableState) CommitOf(version int64) (lake.Commit, error) {
	if version > a.Head() {
		return lake.Commit{}, lake.NoVersion(a.table.Name, version, a.Head())
	}
	c, err := a.Commit(a.ctx, version)
	return lake.Commit{
		Version: version, Time: lake.Timestamp{lake.TimeOf(c.Time)}, Operation: c.Operation, Instant: c.Instant, User: c.User, Message: c.Message, Predicate: c.Predicate,
		Inserted: c.Inserted, Updated: c.Updated, Deleted: c.Deleted, Rows: c.Rows, Uncounted: c.Uncounted, Vacuumed: c.Gone,
	}, a.asNotFound(err)
}

// Newest implements TableState.
func (a tableState) Newest() (version int64, updated time.Time, err error) {
	updated, err = a.LoggedTime(a.ctx, a.Head())
	return a.Head(), updated, err
}

// Describe implements TableState.
func (a tableState) Describe() (lake.Info, error) {
	f, err := a.folder(read.RowPath{End: lake.Latest}, a.CheckedFolder)
	if err != nil {
		return lake.Info{}, err
	}
	c := f.Columns
	info := lake.Info{
		ID: a.table.ID, Name: a.table.Name, Schema: c.Schema, Options: map[string]string{}, Source: lake.AttachmentOf(a.table.Attachment),
		Key: append([]string{}, c.Key...), Precombine: append([]string{}, c.Precombine...), PartitionBy: append([]string{}, c.PartitionBy...),
	}
	rows, err := rowsOfFolder(a.ctx, f, f.Files)
	if err != nil {
		return lake.Info{}, err
	}
	info.Rows = rows.Count()
	if info.Version, info.Updated.Time, err = a.Newest(); err == nil {
		info.Created.Time, err = a.LoggedTime(a.ctx, a.Versions()[0].First)
	}
	return info, err
}

// Snapshot leaves the changes uncounted, since counting them may take reading the table.
func (a tableState) Snapshot(version string) (*read.Snapshot, error) {
	number, err := a.resolveVersion(version)
	if err != nil {
		return nil, err
	}
	f, err := a.CheckedFolder(a.ctx, view.VersionFolder, -1, number)
	if err != nil {
		return nil, a.asNotFound(err)
	}
	s := &read.Snapshot{Commit: lake.Commit{Version: number, Uncounted: true}}
	if s.Rows, err = rowsOfFolder(a.ctx, f, f.Files); err == nil {
		s.Commit.Rows = s.Rows.Count()
		s.Commit.Time.Time, err = a.LoggedTime(a.ctx, number)
	}
	return s, err
}

// Commits goes back in pages that grow, since a source is read fastest forwards, and a caller may want just a few.
func (a tableState) Commits(yield func(lake.Commit, error) bool) {
	const mostPerPage = 512
	size := int64(1)
	for _, kept := range slices.Backward(a.Versions()) {
		for last := kept.Last; last >= kept.First; last, size = last-size, min(2*size, mostPerPage) {
			var page []lake.Commit
			for version := max(last-size+1, kept.First); version <= last; version++ {
				c, err := a.CommitOf(version)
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
