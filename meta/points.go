package meta

import (
	"cmp"
	"math"
)

// Moment is a place in the history of a branch. Moments are ordered by Links, and then by Time. A clock alone would not do, as
// a transaction may begin before another and yet commit after it.
type Moment struct {
	Branch string `json:"branch,omitempty"` // an id
	Links  int64  `json:"links"`            // the Number of the lake's newest link
	Time   int64  `json:"time"`
	Writes int64  `json:"writes,omitempty"` // as in Branch, or 0 if that is not known
}

// Compare orders two moments.
func (m Moment) Compare(other Moment) int {
	return cmp.Or(cmp.Compare(m.Links, other.Links), cmp.Compare(m.Time, other.Time))
}

func (m Moment) key() key { return key{kindPoint}.with(m.Links, m.Time).withText(m.Branch) }

// Point is the tables of a branch at a moment.
type Point struct {
	Moment
	Tables []TableAt `json:"tables"`
}

// TableAt is a version of a table, and the name that the table had.
type TableAt struct {
	Origin  string `json:"origin"`
	ID      string `json:"id"`
	Name    string `json:"name"`
	Version int64  `json:"version"`
}

// Point finds the point of a moment. Vacuum removes an old point once no lake tag names it, and it can no longer be a merge base.
func (tx *Tx) Point(m Moment) (p Point, found bool, err error) { return find[Point](tx, m.key()) }

// PutPoint stores a point.
func (tx *Tx) PutPoint(p Point) error { return tx.put(p.key(), p) }

// HasPoints reports whether any point is stored.
func (tx *Tx) HasPoints() (bool, error) {
	keys, err := tx.firstKeys(key{kindPoint}, key{kindPoint + 1}, 1)
	return len(keys) > 0, err
}

// AfterPoints returns a moment of the present, moved past any stored point that it would not follow, as when the clock has been set back.
func (tx *Tx) AfterPoints(m Moment) (Moment, error) {
	later, err := collect[Point](tx, nil, key{kindPoint}.with(m.Links, m.Time), key{kindPoint}.with(m.Links+1), nil)
	if len(later) > 0 {
		m.Time = later[len(later)-1].Time + 1
	}
	return m, err
}

// RemovePoints removes the points from before a time, except those of some moments.
func (tx *Tx) RemovePoints(before int64, except []Moment) error {
	const timeEnd = 1 + 8 + 8
	isKept := map[string]bool{}
	for _, m := range except {
		isKept[string(m.key())] = true
	}
	keys, err := tx.firstKeys(key{kindPoint}, key{kindPoint + 1}, math.MaxInt)
	for i := 0; i < len(keys) && err == nil; i++ {
		if !isKept[string(keys[i])] && keys[i][:timeEnd].lastNumber() < before {
			err = tx.kv.Delete(keys[i])
		}
	}
	return err
}

// Link says that a branch has taken in a moment of another, by being made from it or by a merge. Links stay for good.
type Link struct {
	Number  int64  `json:"number"`         // from 1
	Time    int64  `json:"time"`           // later than that of the link before
	Into    string `json:"into,omitempty"` // a branch's id
	From    Moment `json:"from"`
	IsMerge bool   `json:"merge,omitempty"`
}

func linkKey(number int64) key { return key{kindLink}.with(math.MaxInt64 - number) }

// Links returns the links whose numbers are above one, newest first.
func (tx *Tx) Links(after int64) ([]Link, error) {
	return collect[Link](tx, nil, key{kindLink}, linkKey(after), nil)
}

// NewestLink returns the zero Link if the lake has never had a second branch.
func (tx *Tx) NewestLink() (Link, error) {
	links, err := collectFirst[Link](tx, key{kindLink}, linkKey(0), 1)
	return append(links, Link{})[0], err
}

// AddLink gives a link the next number, and stores it.
func (tx *Tx) AddLink(l Link) error {
	newest, err := tx.NewestLink()
	if err != nil {
		return err
	}
	l.Number, l.Time = newest.Number+1, max(l.Time, l.From.Time, newest.Time+1)
	return tx.put(linkKey(l.Number), l)
}

// LakeTag names a point. Each of the point's tables has a Tag of the same name.
type LakeTag struct {
	Name    string `json:"name"`
	Point   Moment `json:"point"`
	Time    int64  `json:"time"` // when it was set
	User    string `json:"user,omitempty"`
	Message string `json:"message,omitempty"`
}

func lakeTagKey(b Branch, name string) key { return tableKey(kindLakeTag, b.ID+"/").withText(name) }

// LakeTag finds a lake tag of a branch by its exact name.
func (tx *Tx) LakeTag(b Branch, name string) (t LakeTag, found bool, err error) {
	return find[LakeTag](tx, lakeTagKey(b, name))
}

// LakeTags returns the lake tags of a branch, ordered by name.
func (tx *Tx) LakeTags(b Branch) ([]LakeTag, error) {
	return collectAll[LakeTag](tx, lakeTagKey(b, ""))
}

// PutLakeTag stores a lake tag, whose point must be stored too.
func (tx *Tx) PutLakeTag(b Branch, t LakeTag) error { return tx.put(lakeTagKey(b, t.Name), t) }

// DeleteLakeTag removes a lake tag.
func (tx *Tx) DeleteLakeTag(b Branch, name string) error { return tx.kv.Delete(lakeTagKey(b, name)) }
