package merge

import (
	"cmp"
	"context"
	"errors"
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
	// unsettled has the origins of the tables in which the parts of a virtual base conflict. This base says nothing of them.
	unsettled map[string]bool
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

func (v *version) walk(ctx context.Context) (meta.Walk, error) {
	db, err := v.lake.Readable(ctx)
	return db.Walk(v.entry), err
}

// descendsFrom reports whether another version is in this one's history, or is this one.
func (v *version) descendsFrom(older *version) bool {
	return older.number <= v.number && v.entry.OwnerOf(older.number) == older.entry.OwnerOf(older.number)
}

// errFound ends a walk.
var errFound = errors.New("found")

// onlyMaintainedSince reports whether the commit records prove that nothing but compactions, purges and repairs lead here from another
// version. A purge changes every version alike.
func (v *version) onlyMaintainedSince(ctx context.Context, older *version) (bool, error) {
	if descends := v.descendsFrom(older); v.entry.Attachment != nil || !descends || v.number == older.number {
		return v.entry.Attachment != nil || descends, nil
	}
	walk, err := v.walk(ctx)
	if err != nil {
		return false, err
	}
	err = walk.Commits(ctx, manifest.Span{First: older.number + 1, Last: v.number}, func(c meta.Commit) error {
		if c.Operation != lake.OpCompact && c.Operation != lake.OpPurge && c.Operation != lake.OpRepair {
			return errFound
		}
		return nil
	})
	if errors.Is(err, errFound) {
		return false, nil
	}
	return err == nil, err
}

// everHad reports whether any of some fields was ever in the table's schema, up to this version. They may be nil.
func (v *version) everHad(ctx context.Context, fields ...*schema.Field) (bool, error) {
	fields = slices.DeleteFunc(fields, func(f *schema.Field) bool { return f == nil || f.ID > v.definition.LastFieldID })
	if len(fields) > 0 && v.pastFields == nil {
		walk, err := v.walk(ctx)
		if err != nil {
			return false, err
		}
		v.pastFields = map[int32]bool{}
		err = walk.Definitions(ctx, func(d meta.Definition) error {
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
