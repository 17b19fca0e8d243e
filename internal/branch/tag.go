package branch

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"al.essio.dev/pkg/shellescape"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/write"
	"lakefs-mount/meta"
)

// Tag names a moment of the whole branch, and gives each table's version of that moment a tag of the same name.
// Vacuum keeps those versions, even of tables that are dropped later.
type Tag struct {
	Name  string
	When  string // as for At
	Force bool   // move a tag of the lake or of a table that names something else
}

// Run commits the operation. It makes no version, and the result has those that are named.
func (op Tag) Run(ctx context.Context, l *lake.Lake, options write.Options) (write.JointResult, error) {
	if err := lake.CheckTagName(op.Name); err != nil {
		return write.JointResult{}, err
	}
	if op.Force { // a range between tags is gone once its start has moved past its end
		defer l.AwaitLookups()
	}
	return retag(ctx, l, options, op.Name, func(tx *meta.Tx, old *tagged) (*tagged, error) {
		point, err := At(tx, op.When)
		if err != nil {
			return nil, err
		}
		now, err := taggedAt(tx, point)
		switch {
		case err != nil:
			return nil, err
		case !slices.ContainsFunc(now.tables, func(t Held) bool { return t.Entry.Attachment == nil }):
			return nil, lake.NotFound("%s has no table to tag at %s", l.Address(), lake.Timestamp{Time: lake.TimeOf(point.Time)})
		case old != nil && slices.EqualFunc(old.point.Tables, point.Tables, isSameVersion):
			return old, nil
		case old != nil && !op.Force:
			return nil, lake.Errorf(lake.ErrExists, "the tag %q names the lake at %s; move it with --force, or choose another name",
				op.Name, lake.Timestamp{Time: lake.TimeOf(old.point.Time)})
		}
		for i := 0; i < len(now.tables) && err == nil; i++ {
			err = op.check(tx, now.tables[i])
		}
		return now, err
	})
}

func isSameVersion(a, b meta.TableAt) bool {
	return a.Origin == b.Origin && a.Name == b.Name && a.Version == b.Version
}

// check fails if a table cannot get the tag.
func (op Tag) check(tx *meta.Tx, t Held) error {
	other, exists, err := tx.Tag(t.Entry.ID, op.Name)
	if err == nil && exists && t.IsOwn && other.Version != t.Version && !op.Force {
		return lake.Errorf(lake.ErrExists, "the tag %q names v%d of %s; move it with --force, or choose another name", op.Name, other.Version, t.Entry.Name)
	}
	return cmp.Or(err, lake.CheckKept(tx, t.Entry, manifest.SpanOf(t.Version)))
}

// Untag removes a lake tag, with the tags that it has given the tables.
type Untag struct {
	Name string
}

// Run commits the operation. The result has the versions that the tag named.
func (op Untag) Run(ctx context.Context, l *lake.Lake, options write.Options) (write.JointResult, error) {
	defer l.AwaitLookups()
	return retag(ctx, l, options, op.Name, func(_ *meta.Tx, old *tagged) (*tagged, error) {
		if old == nil {
			return nil, lake.NotFound("the lake has no tag %q; list its tags with: lakefs-mount tag %s", op.Name, shellescape.Quote(l.Address()))
		}
		return nil, nil
	})
}

// tagged is what a lake tag names.
type tagged struct {
	point  meta.Point
	tables []Held
}

func taggedAt(tx *meta.Tx, point meta.Point) (*tagged, error) {
	tables, err := Hold(tx, point)
	return &tagged{point, tables}, err
}

// retag changes what a lake tag names. plan gets and returns that, or nil for no tag.
func retag(ctx context.Context, l *lake.Lake, options write.Options, name string, plan func(tx *meta.Tx, old *tagged) (*tagged, error)) (write.JointResult, error) {
	if err := checkIsLake(l); err != nil {
		return write.JointResult{}, err
	}
	var old, now *tagged
	var b meta.Branch
	j := write.NewJoint(l, lake.OpTag, options)
	check := func(tx *meta.Tx) (err error) {
		if b, err = tx.Branch(); err != nil {
			return err
		}
		if old, err = findTagged(tx, b, name); err != nil {
			return err
		}
		if now, err = plan(tx, old); err == nil {
			j.Tagged, err = cmp.Or(now, old).members(tx, now == old)
		}
		return err
	}
	result, err := j.Run(ctx, func(ctx context.Context) (write.JointResult, error) {
		return j.Commit(ctx, check, func(tx *meta.Tx, micros int64) error {
			if now == old {
				return nil
			}
			tag := meta.Tag{Name: name, Time: micros, User: cmp.Or(options.User, lake.ProcessUser()), Message: options.Message}
			return errors.Join(old.remove(tx, b, name), now.put(tx, b, tag))
		})
	})
	for i := 0; err == nil && now != nil && i < len(now.tables); i++ {
		if t := now.tables[i]; t.Entry.Attachment != nil {
			options.Noticef("%s is attached, so its version is not tagged", t.Name)
		}
	}
	return result, err
}

// findTagged returns what a lake tag names, or nil if there is no such tag.
func findTagged(tx *meta.Tx, b meta.Branch, name string) (*tagged, error) {
	tag, found, err := tx.LakeTag(b, name)
	if !found {
		return nil, err
	}
	point, err := PointOf(tx, tag.Point)
	if err != nil {
		return nil, err
	}
	return taggedAt(tx, point)
}

func (g *tagged) members(tx *meta.Tx, isUnchanged bool) (members []meta.Member, _ error) {
	for _, t := range g.tables {
		if t.Entry.Attachment != nil {
			continue
		}
		c, err := tx.Commit(t.Entry, t.Version)
		if err != nil {
			return nil, err
		}
		members = append(members, meta.Member{Name: t.Name, Commit: meta.Commit{Table: t.Entry.ID, Version: c.Version, Rows: c.Rows, Unchanged: isUnchanged}})
	}
	return members, nil
}

// remove deletes the tags. g may be nil.
func (g *tagged) remove(tx *meta.Tx, b meta.Branch, name string) (err error) {
	if g == nil {
		return nil
	}
	for _, t := range g.tables {
		if t.IsOwn {
			err = errors.Join(err, tx.DeleteTag(t.Entry.ID, name))
		}
	}
	return errors.Join(err, tx.DeleteLakeTag(b, name))
}

// put stores the tags. g may be nil.
func (g *tagged) put(tx *meta.Tx, b meta.Branch, tag meta.Tag) error {
	if g == nil {
		return nil
	}
	_, isStored, err := tx.Point(g.point.Moment)
	if err == nil && !isStored { // a stored point may be a merge base, which must keep the tables of its own branch
		err = tx.PutPoint(g.point)
	}
	for _, t := range g.tables {
		if tag.Version = t.Version; t.IsOwn && t.Entry.Attachment == nil {
			err = errors.Join(err, tx.PutTag(t.Entry.ID, tag))
		}
	}
	return errors.Join(err, tx.PutLakeTag(b, meta.LakeTag{Name: tag.Name, Point: g.point.Moment, Time: tag.Time, User: tag.User, Message: tag.Message}))
}

// TagInfo is documented as versions.LakeTag.
type TagInfo struct {
	Name     string           `json:"name"`
	At       lake.Timestamp   `json:"at"`
	Versions map[string]int64 `json:"versions"`
	Time     lake.Timestamp   `json:"time"`
	User     string           `json:"user,omitempty"`
	Message  string           `json:"message,omitempty"`
}

// Tags returns the lake tags of the transaction's branch, ordered by name.
func Tags(tx *meta.Tx) (infos []TagInfo, _ error) {
	b, err := tx.Branch()
	if err != nil {
		return nil, err
	}
	tags, err := tx.LakeTags(b)
	if err != nil {
		return nil, err
	}
	all, err := tx.AllTables()
	isAttached := map[string]bool{}
	for _, t := range all {
		isAttached[t.Origin] = t.Attachment != nil
	}
	for i := 0; i < len(tags) && err == nil; i++ {
		tag := tags[i]
		info := TagInfo{tag.Name, lake.Timestamp{Time: lake.TimeOf(tag.Point.Time)}, map[string]int64{}, lake.Timestamp{Time: lake.TimeOf(tag.Time)}, tag.User, tag.Message}
		var point meta.Point
		point, err = PointOf(tx, tag.Point)
		for _, t := range point.Tables {
			if !isAttached[t.Origin] {
				info.Versions[t.Name] = t.Version
			}
		}
		infos = append(infos, info)
	}
	return infos, err
}
