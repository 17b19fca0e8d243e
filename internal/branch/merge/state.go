package merge

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"lakefs-mount/internal/branch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// version is a leased version of a table.
type version struct {
	lake   *lake.Lake
	entry  meta.Table // under the name that it had at the time
	number int64

	// load sets these.
	commit     meta.Commit
	definition meta.Definition
	files      []manifest.Entry
	runs       []meta.StackedRun

	pastFields map[int32]bool // see everHad
}

// state is the tables of one side.
type state struct {
	tables []*version
	doubts // of a virtual base
}

// leasePoint keeps vacuum from removing a point's versions.
func leasePoint(ctx context.Context, l *lake.Lake, tx *meta.Tx, point meta.Point) (s state, err error) {
	entries, err := branch.TablesAt(tx, point)
	if err != nil {
		return s, err
	}
	numbers := make([]int64, len(entries))
	for i, at := range point.Tables {
		v := &version{lake: l, entry: entries[i], number: at.Version}
		v.entry.Name, numbers[i], s.tables = at.Name, at.Version, append(s.tables, v)
	}
	return s, l.LeaseEach(ctx, tx, entries, numbers)
}

func (s Snapshot) lease(ctx context.Context) (state, error) {
	return meta.Query(ctx, s.Lake, func(tx *meta.Tx) (state, error) { return leasePoint(ctx, s.Lake, tx, s.Point) })
}

func (v *version) load(ctx context.Context) error {
	if v.commit.Time != 0 {
		return nil
	}
	return v.lake.View(ctx, func(tx *meta.Tx) (err error) {
		entry, err := v.current(tx)
		if err != nil {
			return err
		}
		if v.commit, err = tx.Commit(entry, v.number); err != nil {
			return err
		}
		if v.definition, err = tx.Definition(entry, v.commit.Definition); err == nil {
			v.files, err = lake.VerifiedManifest(tx, entry, v.commit)
		}
		if err == nil && len(v.definition.Key) > 0 {
			v.runs, err = tx.Runs(entry, v.commit)
		}
		return err
	})
}

// current returns the table's entry as it is now. A manifest is found from the table's newest version, which may have moved on.
func (v *version) current(tx *meta.Tx) (meta.Table, error) {
	entry, found, err := tx.Current(v.entry)
	if !found {
		err = cmp.Or(err, v.lake.NoTable(v.entry.Name))
	}
	return entry, err
}

// descendsFrom reports whether another version is in this one's history, or is this one.
func (v *version) descendsFrom(older *version) bool {
	return older.number <= v.number && v.entry.OwnerOf(older.number) == older.entry.OwnerOf(older.number)
}

// contentID returns an earlier version, on any branch, that the commit records prove to have the same rows and columns, or else this
// one. A purge changes every version alike.
func (v *version) contentID(ctx context.Context) (meta.VersionID, error) {
	return meta.Query(ctx, v.lake, func(tx *meta.Tx) (meta.VersionID, error) {
		for number := v.number; ; number-- {
			c, err := tx.Commit(v.entry, number)
			if c.SameAs != nil {
				return *c.SameAs, err
			} else if number == v.entry.First || c.Operation != lake.OpCompact && c.Operation != lake.OpPurge && c.Operation != lake.OpRepair {
				return meta.VersionID{Table: v.entry.OwnerOf(number), Version: number}, err
			}
		}
	})
}

// isSameAs reports whether the commit records prove that two versions have the same rows and columns.
func (v *version) isSameAs(ctx context.Context, other *version) (bool, error) {
	if v.entry.Attachment != nil || v.number == other.number && v.descendsFrom(other) {
		return true, nil
	}
	a, err := v.contentID(ctx)
	b, otherErr := other.contentID(ctx)
	return a == b, cmp.Or(err, otherErr)
}

// everHad reports whether any of some fields was ever in the table's schema, up to this version. They may be nil.
func (v *version) everHad(ctx context.Context, fields ...*schema.Field) (bool, error) {
	fields = slices.DeleteFunc(fields, func(f *schema.Field) bool { return f == nil || f.ID > v.definition.LastFieldID })
	if len(fields) > 0 && v.pastFields == nil {
		db, err := v.lake.Readable(ctx)
		if err != nil {
			return false, err
		}
		v.pastFields = map[int32]bool{}
		err = db.Walk(v.entry).Definitions(ctx, func(d meta.Definition) error {
			convert.MapFields(d.Schema.Fields, func(_ int, f *schema.Field) {
				v.pastFields[f.ID] = v.pastFields[f.ID] || d.Version <= v.number && !f.Untyped
			})
			return nil
		})
		if err != nil {
			return false, err
		}
	}
	return slices.ContainsFunc(fields, func(f *schema.Field) bool { return v.pastFields[f.ID] }), nil
}

// sameFiles reports whether two versions have the very same files and key index.
func sameFiles(a, b *version) bool {
	return slices.EqualFunc(a.files, b.files, func(x, y manifest.Entry) bool { return reflect.DeepEqual(x.File, y.File) }) &&
		slices.EqualFunc(a.runs, b.runs, func(x, y meta.StackedRun) bool { return x.Object == y.Object })
}
