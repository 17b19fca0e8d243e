package maintain

import (
	"errors"

	"lakefs-mount/internal/lake"
	"lakefs-mount/meta"
)

// expireTombstones is vacuum's step for delete markers. It voids those older than the table's option tombstone-retain, and none without it.
// They leave the index when that is next merged whole.
func expireTombstones(tx *meta.Tx, entry *meta.Table) error {
	_, d, err := lake.Newest(tx, *entry)
	if err != nil || d.Options[lake.TombstonesOption] == "" {
		return err
	}
	retain, err := lake.ParseDuration(lake.TombstonesOption, d.Options[lake.TombstonesOption])
	if err != nil {
		return err
	}
	since, err := ago(tx, retain)
	if err != nil {
		return err
	}
	last, err := lake.CommitAt(tx, *entry, since)
	if errors.Is(err, lake.ErrNotFound) { // the table is younger than that
		return nil
	} else if err == nil {
		entry.TombstonesFrom = max(entry.TombstonesFrom, last.Version+1)
	}
	return err
}
