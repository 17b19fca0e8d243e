package branch

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"lakefs-mount/internal/lake"
	"lakefs-mount/meta"
)

// Event is documented as versions.Event.
type Event struct {
	Table   string `json:"table"`
	TableID string `json:"table_id"`
	lake.Commit
	NewName string `json:"new_name,omitempty"`
}

// History yields the commits of all of a branch's tables, dropped ones too, and its name changes, newest first.
// It ends after an error. It holds one page of commits for each table.
func History(ctx context.Context, l *lake.Lake) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		var h history
		err := l.View(ctx, h.start)
		for err == nil && len(h.cursors)+len(h.log) > 0 {
			var e Event
			if e, err = h.next(ctx, l); err == nil && !yield(e, nil) {
				return
			}
		}
		if err != nil {
			yield(Event{}, err)
		}
	}
}

// history merges the commits of tables with a name log.
type history struct {
	cursors []*cursor // the one with the newest commit first
	log     []meta.NameChange
	names   map[string]string // by origin, as of the next event
}

// cursor is the commits of one table that are yet to come. Its page is not empty.
type cursor struct {
	table meta.Table
	page  []lake.Commit
}

func (c *cursor) compare(other *cursor) int {
	return cmp.Or(other.page[0].Time.Compare(c.page[0].Time.Time), cmp.Compare(c.table.Name, other.table.Name))
}

func (h *history) start(tx *meta.Tx) error {
	b, err := tx.Branch()
	if err != nil {
		return err
	}
	named, dropped, err := tablesOf(tx)
	if err != nil {
		return err
	}
	*h = history{names: map[string]string{}}
	for _, t := range slices.Concat(dropped, named) {
		page, err := lake.CommitsFrom(tx, t, t.Head, 1) // most tables have none among the first few events
		if err != nil {
			return err
		}
		h.names[t.Origin], h.cursors = t.Name, append(h.cursors, &cursor{t, page})
	}
	slices.SortFunc(h.cursors, (*cursor).compare)
	h.log, err = nameLog(tx, b)
	h.log = slices.DeleteFunc(h.log, func(c meta.NameChange) bool { return c.Unchanged }) // a commit shows that import
	return err
}

func (h *history) next(ctx context.Context, l *lake.Lake) (Event, error) {
	if len(h.cursors) == 0 || len(h.log) > 0 && h.log[0].Time > h.cursors[0].page[0].Time.UnixMicro() {
		c := h.log[0]
		e := Event{Table: cmp.Or(c.Name, c.NewName), TableID: c.Table, Commit: lake.CommitOf(c.Commit)}
		if h.log, h.names[c.Origin] = h.log[1:], e.Table; c.Operation == lake.OpRename {
			e.NewName = c.NewName
		}
		return e, nil
	}
	c := h.cursors[0]
	e := Event{Table: h.names[c.table.Origin], TableID: c.table.ID, Commit: c.page[0]}
	if h.cursors, c.page = h.cursors[1:], c.page[1:]; len(c.page) == 0 && e.Version > c.table.First {
		if err := l.View(ctx, func(tx *meta.Tx) error { return c.read(tx, e.Version-1) }); err != nil {
			return e, err
		}
	}
	if len(c.page) > 0 {
		at, _ := slices.BinarySearchFunc(h.cursors, c, (*cursor).compare)
		h.cursors = slices.Insert(h.cursors, at, c)
	}
	return e, nil
}

// read fills the page from a version down. It leaves it empty if vacuum has freed the table meanwhile.
func (c *cursor) read(tx *meta.Tx, version int64) error {
	const pageSize = 64
	table, found, err := tx.Current(c.table)
	if found {
		c.page, err = lake.CommitsFrom(tx, table, version, pageSize)
	}
	return err
}
