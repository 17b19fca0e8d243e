package versions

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
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
)

// attachedBranch is an attached table at one moment.
type attachedBranch struct {
	*attached.History
	ctx   context.Context
	table *Table
}

// explain takes a version that the source has lost for one that has been vacuumed.
func (a attachedBranch) explain(err error) error {
	if gone, isGone := errors.AsType[*foreign.GoneError](err); isGone {
		return notFound("v%d of %s is gone from its source: %s; read a later version", gone.Version, a.table.name, gone.Reason)
	}
	return err
}

// find returns the number of "latest", "3", "v3" or the newest version at a time, if the source's log has it.
func (a attachedBranch) find(version string) (n int64, err error) {
	n, isNumber := parseNumber(strings.TrimPrefix(version, "v"))
	at, isTime := scalar.ParseInstant(version)
	switch name := a.table.name; {
	case version == latestFolder:
		return a.Head(), nil
	case isNumber && n > a.Head():
		return 0, noVersion(name, n, a.Head())
	case isNumber:
		return n, a.explain(a.Check(manifest.SpanOf(n)))
	case !isTime:
		return 0, notAVersion(name, version)
	}
	if n, err = a.At(a.ctx, at); err == nil && n < 0 {
		err = notFound("%s has no version at %s; the oldest that its source has is later", a.table.name, at.Format(time.RFC3339Nano))
	}
	return n, a.explain(err)
}

// bounds returns the versions that a row folder lies between.
func (a attachedBranch) bounds(p rowPath) (after, upTo int64, err error) {
	if upTo, err = a.find(p.end); err == nil {
		after, err = p.after(upTo, a.find)
	}
	if err == nil && p.stamps != view.NoStamps {
		err = a.explain(a.Check(manifest.Span{First: max(after, 0), Last: upTo}))
	}
	return after, upTo, err
}

// folder takes Open, or Folder where one file's own absence will tell.
func (a attachedBranch) folder(p rowPath, get func(context.Context, view.Stamps, int64, int64) (*attached.Folder, error)) (*attached.Folder, error) {
	after, upTo, err := a.bounds(p)
	if err != nil {
		return nil, err
	}
	f, err := get(a.ctx, p.stamps, after, upTo)
	return f, a.explain(err)
}

func rowsOfFolder(ctx context.Context, f *attached.Folder, parts []*view.Part) (*Rows, error) {
	parts, err := f.Counted(ctx, parts)
	return &Rows{shape: f.Shape, parts: parts}, err
}

// rowNode implements branch. It leaves the source's data alone until a folder is opened, as a table's folder may list a thousand.
func (a attachedBranch) rowNode(p rowPath, name string) (*node, error) {
	if name != "" {
		return a.rowFile(p, name)
	}
	_, upTo, err := a.bounds(p)
	if err != nil {
		return nil, err
	}
	open := func(ctx context.Context) (*attached.Folder, error) {
		a := attachedBranch{a.History, ctx, a.table} // the node serves one request, so this is new enough
		return a.folder(p, a.Open)
	}
	n := new(node)
	n.check = func(ctx context.Context) error {
		_, err := open(ctx)
		return err
	}
	n.rows = func(ctx context.Context) (*Rows, error) {
		f, err := open(ctx)
		if err != nil {
			return nil, err
		}
		return rowsOfFolder(ctx, f, f.Parts)
	}
	n.list = func(ctx context.Context) (children []child, err error) {
		f, err := open(ctx)
		if err != nil {
			return nil, err
		}
		if !isNumbered(p.end) {
			a.Remember(fmt.Sprint(p), f, leaseTerm)
		}
		for name, part := range f.Named() {
			children = append(children, child{name: name, content: part})
		}
		return children, nil
	}
	n.modTime, err = a.Stamp(a.ctx, upTo)
	return n, err
}

func (a attachedBranch) rowFile(p rowPath, name string) (*node, error) {
	f, err := a.folder(p, a.Folder)
	if err != nil {
		return nil, err
	}
	return partNode(f, f.Named()[name]), nil
}

// partNode returns nil for no part.
func partNode(f *attached.Folder, part *view.Part) *node {
	if part == nil {
		return nil
	}
	rows := func(ctx context.Context) (*Rows, error) { return rowsOfFolder(ctx, f, []*view.Part{part}) }
	return &node{modTime: part.ModTime(), content: part, rows: rows}
}

// resolveAttached finds the node at a path in the table. A file that has been
// listed stays whatever the source does, so its lookups, which are most, do not ask that.
func (t *Table) resolveAttached(ctx context.Context, parts []string) (n *node, err error) {
	follower, isFollowed := t.lake.followers.Load(t.id)
	if p, rest, _, err := parseRowPath(parts); isFollowed && err == nil && len(rest) == 1 {
		n = partNode(follower.(*attached.Table).Recall(fmt.Sprint(p), rest[0]))
	}
	if n == nil {
		a, err := t.attachedNow(ctx)
		if err != nil {
			return nil, err
		} else if n, err = t.resolve(a, parts); err != nil {
			return nil, err
		}
	}
	n.isOnS3 = foreign.IsURL(t.source.Path)
	return n, nil
}

// commit implements branch.
func (a attachedBranch) commit(version int64) (Commit, error) {
	if version > a.Head() {
		return Commit{}, noVersion(a.table.name, version, a.Head())
	}
	c, err := a.Commit(a.ctx, version)
	return Commit{
		Version: version, Time: Timestamp{instant(c.Time)}, Operation: c.Operation, Instant: c.Instant, User: c.User, Message: c.Message, Predicate: c.Predicate,
		Inserted: c.Inserted, Updated: c.Updated, Deleted: c.Deleted, Rows: c.Rows, Uncounted: c.Uncounted, Vacuumed: c.Gone,
	}, a.explain(err)
}

// newest implements branch.
func (a attachedBranch) newest() (version int64, updated time.Time, err error) {
	updated, err = a.Stamp(a.ctx, a.Head())
	return a.Head(), updated, err
}

// describe implements branch.
func (a attachedBranch) describe() (Info, error) {
	f, err := a.folder(rowPath{end: latestFolder}, a.Open)
	if err != nil {
		return Info{}, err
	}
	c := f.Columns
	info := Info{
		ID: a.table.id, Name: a.table.name, Schema: c.Schema, Options: map[string]string{}, Source: a.table.Source(),
		Key: append([]string{}, c.Key...), Precombine: append([]string{}, c.Precombine...), PartitionBy: append([]string{}, c.PartitionBy...),
	}
	rows, err := rowsOfFolder(a.ctx, f, f.Parts)
	if err != nil {
		return Info{}, err
	}
	info.Rows = rows.Count()
	if info.Version, info.Updated.Time, err = a.newest(); err == nil {
		info.Created.Time, err = a.Stamp(a.ctx, a.Versions()[0].First)
	}
	return info, err
}

// snapshot leaves the changes uncounted, since counting them may take reading the table.
func (a attachedBranch) snapshot(version string) (*Snapshot, error) {
	number, err := a.find(version)
	if err != nil {
		return nil, err
	}
	f, err := a.Open(a.ctx, view.NoStamps, -1, number)
	if err != nil {
		return nil, a.explain(err)
	}
	s := &Snapshot{Commit: Commit{Version: number, Uncounted: true}}
	if s.Rows, err = rowsOfFolder(a.ctx, f, f.Parts); err == nil {
		s.Commit.Rows = s.Rows.Count()
		s.Commit.Time.Time, err = a.Stamp(a.ctx, number)
	}
	return s, err
}

// history goes back in pages that grow, since a source is read fastest forwards, and a caller may want just a few.
func (a attachedBranch) history(yield func(Commit, error) bool) {
	const mostPerPage = 512
	size := int64(1)
	for _, kept := range slices.Backward(a.Versions()) {
		for last := kept.Last; last >= kept.First; last, size = last-size, min(2*size, mostPerPage) {
			var page []Commit
			for version := max(last-size+1, kept.First); version <= last; version++ {
				c, err := a.commit(version)
				if err != nil {
					yield(Commit{}, err)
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
