package meta

import (
	"context"
	"errors"

	"lakefs-mount/internal/manifest"
)

// Gaps returns the versions that vacuum has removed. Their commits and definitions stay.
func (tx *Tx) Gaps(t Table) (manifest.SpanSet, error) {
	all := tableKey(kindGap, t.ID)
	return collect[manifest.Span](tx, nil, all, all.end(), nil)
}

// PutGaps replaces them.
func (tx *Tx) PutGaps(table string, gaps manifest.SpanSet) error {
	all := tableKey(kindGap, table)
	err := tx.deleteAll(all)
	for _, gap := range gaps {
		err = errors.Join(err, tx.put(all.with(gap.Last), gap))
	}
	return err
}

// GapIn returns the first gap that has some of the versions of a span.
func (tx *Tx) GapIn(t Table, versions manifest.Span) (gap manifest.Span, found bool, err error) {
	if versions.First >= t.Horizon {
		return gap, false, nil
	}
	all := tableKey(kindGap, t.ID)
	next, err := collectFirst[manifest.Span](tx, all.with(max(versions.First, 0)), all.end(), 1)
	if len(next) == 0 || err != nil {
		return gap, false, err
	}
	return next[0], next[0].First <= versions.Last, nil
}

// Purges is what the lake's purges ask of those who come after them.
type Purges struct {
	// Time is that of the last. What was cached before it may hold purged rows.
	Time int64 `json:"time"`
	// Unfinished has the ids of tables whose purged rows may still be in files that nothing names.
	Unfinished []string `json:"unfinished,omitempty"`
	// LogPosition, if set, is the LSN up to which PostgreSQL's write-ahead log may hold what those have erased.
	LogPosition string `json:"log_position,omitempty"`
}

// Purges returns the zero value if there has been none.
func (tx *Tx) Purges() (Purges, error) {
	p, _, err := find[Purges](tx, key{kindPurges})
	return p, err
}

// Purges is Tx.Purges in a transaction of its own.
func (db *DB) Purges(ctx context.Context) (p Purges, err error) {
	err = db.View(ctx, func(tx *Tx) (err error) {
		p, err = tx.Purges()
		return err
	})
	return p, err
}

// PutPurges stores them.
func (tx *Tx) PutPurges(p Purges) error { return tx.put(key{kindPurges}, p) }
