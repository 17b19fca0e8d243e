// Package branch makes, deletes and lists the branches of a lake, and knows what each has taken in from the others.
//
// A branch is a set of table names. Each of its first tables is a fork, which shares the history and the objects of the table
// that it was made from. So making a branch costs one entry for each table and tag. Package merge, below this one, merges branches.
package branch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/write"
	"lakefs-mount/meta"
	"lakefs-mount/meta/kv"
)

// Create makes a branch with the tables of another.
type Create struct {
	Name string
	// From is a branch, or a lake tag or a time of the lake's own branch. If it is empty, it is that branch as it is now.
	From string
	User string
}

// CheckName refuses a name that would not work in LAKE@BRANCH/TABLE, or as a folder of the mount.
func CheckName(name string) error {
	if strings.Contains(name, "@") {
		return fmt.Errorf("%.140q cannot be a branch's name, as @ separates a lake from its branch; choose another", name)
	}
	return lake.CheckName(name, "branch")
}

// Run commits the operation.
func (op Create) Run(ctx context.Context, l *lake.Lake) (info Info, err error) {
	if err := cmp.Or(CheckName(op.Name), write.CheckAuthor(op.User), checkIsLake(l)); err != nil {
		return info, err
	}
	ctx = kv.Fenced(ctx)
	unlock, err := l.SharedLock(ctx, lake.FamilyLock)
	if err != nil {
		return info, err
	}
	defer unlock()
	err = l.Update(ctx, func(tx *meta.Tx) error {
		if err := checkIsFree(tx, op.Name); err != nil {
			return err
		}
		tx, point, err := op.start(tx, l)
		if err != nil {
			return err
		}
		from, err := tx.Branch()
		if err != nil {
			return err
		}
		b := meta.Branch{ID: lake.RandomID(), Name: op.Name, From: from.Name, Created: tx.Now().UnixMicro(), User: cmp.Or(op.User, lake.ProcessUser())}
		b.Ancestors = from.HistoryUntil(point.Moment)
		info = infoOf(b, len(point.Tables), 0)
		tables, err := Hold(tx, point)
		if err == nil {
			err = fork(tx, point, tables, b)
		}
		if err != nil {
			return err
		}
		return copyTags(tx.On(b.Name), from, b, point.Moment, slices.ContainsFunc(tables, func(t Held) bool { return !t.IsOwn }))
	})
	return info, lake.UnknownIfInDoubt(err, "list the branches before you retry")
}

// start returns the point at which the branch begins, and the transaction on the branch that has it.
func (op Create) start(tx *meta.Tx, l *lake.Lake) (*meta.Tx, meta.Point, error) {
	if op.From != "" {
		if _, err := tx.On(op.From).Branch(); errors.Is(err, lake.ErrNotFound) {
			point, err := At(tx, op.From)
			if errors.Is(err, ErrNoMoment) {
				err = lake.NotFound("%.140q is no branch, no tag of the whole lake, and no time like %s; give one of those", op.From, lake.TimeExamples)
			} else if err == nil {
				err = CheckHasTables(l, point)
			}
			return tx, point, err
		}
		tx = tx.On(op.From)
	}
	point, err := Now(tx)
	point.Links++ // the new link's own number puts the point after that of any merge which is still running
	return tx, point, err
}

// fork stores a new branch with the tables of a point.
func fork(tx *meta.Tx, point meta.Point, tables []Held, b meta.Branch) (err error) {
	for i := 0; i < len(tables) && err == nil; i++ {
		table, version := tables[i].Entry, tables[i].Version
		if table.Name = tables[i].Name; table.Attachment == nil {
			err = lake.CheckKept(tx, table, manifest.SpanOf(version))
		}
		if err == nil {
			_, err = tx.Fork(table, version, lake.RandomID(), b.ID)
		}
	}
	if err != nil {
		return err
	}
	return errors.Join(tx.PutBranch(b), tx.PutPoint(point), tx.AddLink(meta.Link{Time: b.Created, Into: b.ID, From: point.Moment}))
}

// copyTags gives a new branch the lake tags that name a moment of its history. Its forks have the tags of their ancestors.
// tagsTables sets those again, for an ancestor on another branch, which may have moved or removed the lake tag.
func copyTags(tx *meta.Tx, from, to meta.Branch, start meta.Moment, tagsTables bool) error {
	tags, err := tx.LakeTags(from)
	for _, tag := range tags {
		if err != nil || tag.Point.Compare(start) > 0 {
			continue
		}
		if err = tx.PutLakeTag(to, tag); err == nil && tagsTables {
			var named *tagged
			if named, err = findTagged(tx, to, tag.Name); err == nil {
				err = named.put(tx, to, meta.Tag{Name: tag.Name, Time: tag.Time, User: tag.User, Message: tag.Message})
			}
		}
	}
	return err
}

// checkIsLake keeps a misspelt folder from becoming a lake.
func checkIsLake(l *lake.Lake) error {
	db, err := l.Metadata()
	if err == nil && db == nil {
		return lake.NoLake(l.Dir)
	}
	return err
}

func checkIsFree(tx *meta.Tx, name string) error {
	other, err := tx.On(name).Branch()
	if err == nil {
		return lake.Errorf(lake.ErrExists, "the branch %q already exists; delete it first, or choose another name", other.Name)
	} else if errors.Is(err, lake.ErrNotFound) {
		return nil
	}
	return err
}
