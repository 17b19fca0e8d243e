package branch

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"al.essio.dev/pkg/shellescape"

	"lakefs-mount/internal/lake"
	"lakefs-mount/meta"
)

// Now returns the tables of the transaction's branch as they are.
func Now(tx *meta.Tx) (meta.Point, error) {
	b, err := tx.Branch()
	if err != nil {
		return meta.Point{}, err
	}
	tables, err := tx.TablesOf(b)
	newest, linkErr := tx.NewestLink()
	now, pointsErr := tx.AfterPoints(meta.Moment{Branch: b.ID, Links: newest.Number, Time: max(tx.Now().UnixMicro(), newest.Time+1), Writes: b.Writes})
	p := meta.Point{Moment: now}
	for _, t := range tables {
		p.Tables = append(p.Tables, meta.TableAt{Origin: t.Origin, ID: t.ID, Name: t.Name, Version: t.Head})
	}
	return p, cmp.Or(err, linkErr, pointsErr)
}

// ErrNoMoment marks the error for a text that is neither a lake tag nor a time.
var ErrNoMoment = errors.New("no tag or time")

// At returns the tables that the transaction's branch had at a lake tag or a time, or has at "latest", under the names that they
// had then. Their versions may have been vacuumed. It fails if vacuum has freed one of them.
func At(tx *meta.Tx, when string) (meta.Point, error) {
	b, err := tx.Branch()
	if err != nil {
		return meta.Point{}, err
	}
	if tag, found, err := tx.LakeTag(b, when); err != nil {
		return meta.Point{}, err
	} else if found {
		return PointOf(tx, tag.Point)
	}
	switch at, isTime := lake.ParseTime(when, tx.Now()); {
	case when == lake.Latest || isTime && !at.Before(tx.Now()):
		return Now(tx)
	case isTime:
		return pointAt(tx, b, at)
	case lake.IsNumbered(when):
		return meta.Point{}, lake.Errorf(errors.Join(lake.ErrNotFound, ErrNoMoment),
			"each table numbers its own versions, so %s is no version of the whole lake; give a tag of the lake or a time, or name a table", when)
	}
	return meta.Point{}, lake.Errorf(errors.Join(lake.ErrNotFound, ErrNoMoment), "%.140q is no tag of the whole lake, and no time like %s", when, lake.TimeExamples)
}

// CheckHasTables refuses a point that has no table, as after a mistyped year.
func CheckHasTables(l *lake.Lake, p meta.Point) error {
	if len(p.Tables) > 0 {
		return nil
	}
	return lake.NotFound("%s had no table at %s; see when each was created with: lakefs-mount history %s",
		l.Address(), lake.Timestamp{Time: lake.TimeOf(p.Time)}, shellescape.Quote(l.Address()))
}

func pointAt(tx *meta.Tx, b meta.Branch, at time.Time) (p meta.Point, _ error) {
	g, err := ReadGraph(tx)
	if err != nil {
		return p, err
	}
	log, err := nameLog(tx, b)
	if err != nil {
		return p, err
	}
	now, err := tx.TablesOf(b)
	if err != nil {
		return p, err
	}
	p.Moment = g.momentAt(b.ID, at.UnixMicro())
	for _, t := range namesAt(now, log, at.UnixMicro()) {
		entry, found, err := tx.Current(meta.Table{ID: t.ID, Name: t.Name, Branch: b.ID})
		if !found {
			return p, cmp.Or(err, errFreed(t.Name, at.UnixMicro()))
		}
		c, err := lake.CommitAt(tx, entry, at)
		if t.Version = c.Version; err != nil {
			return p, err
		}
		p.Tables = append(p.Tables, t.TableAt)
	}
	return p, nil
}

func errFreed(table string, since int64) error {
	return lake.NotFound("the table %s has been dropped and vacuumed since %s; choose a later time", table, lake.Timestamp{Time: lake.TimeOf(since)})
}

// momentAt returns a branch's moment at a past time. Before the branch was made, that is a moment of the branch that it was made from.
func (g *Graph) momentAt(id string, micros int64) meta.Moment {
	if len(g.into[id]) > 0 && id != "" && micros < g.creation(id).Time {
		if start := g.creation(id).From; start.Time <= micros {
			return start
		}
		return g.momentAt(g.creation(id).From.Branch, micros)
	}
	m := meta.Moment{Branch: id, Time: micros}
	for _, links := range g.into {
		if i := slices.IndexFunc(links, func(l meta.Link) bool { return l.Time <= micros }); i >= 0 {
			m.Links = max(m.Links, links[i].Number)
		}
	}
	return m
}

// PointOf returns the stored point of a merge base or of a lake tag.
func PointOf(tx *meta.Tx, m meta.Moment) (meta.Point, error) {
	p, found, err := tx.Point(m)
	if err == nil && !found {
		err = lake.NotFound("the state of %s that both branches have has been vacuumed; make the branch again from a later time", lake.Timestamp{Time: lake.TimeOf(m.Time)})
	}
	return p, err
}

// TablesAt returns the current entry of each table of a point, in the same order. Some may be dropped, or on a deleted branch.
func TablesAt(tx *meta.Tx, p meta.Point) ([]meta.Table, error) {
	tables := make([]meta.Table, len(p.Tables))
	for i, at := range p.Tables {
		var found bool
		var err error
		if tables[i], found, err = tx.Current(meta.Table{ID: at.ID, Name: at.Name, Branch: p.Branch}); !found {
			return nil, cmp.Or(err, errFreed(at.Name, p.Time))
		}
	}
	return tables, nil
}
