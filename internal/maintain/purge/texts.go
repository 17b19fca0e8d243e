package purge

import (
	"context"
	"maps"
	"slices"
	"strings"

	"lakefs-mount/meta"
)

const blank = "(purged)"

// textEraser erases purged values from the free text in the metadata.
type textEraser struct {
	terms  *terms
	update func(func(*meta.Tx) error) // adds to the purge's transaction
	// times has the time of each message or author that was erased. A joint commit and a lake tag give the same ones to
	// other tables, with the same time.
	times map[int64]bool
}

// erase erases the terms from some texts that were recorded at a time, and reports whether there were any.
func (e *textEraser) erase(time int64, texts ...*string) (had bool) {
	for _, text := range texts {
		if e.terms.areIn(*text) {
			*text, had, e.times[time] = e.terms.erase(*text), true, true
		}
	}
	return had
}

// eraseValues erases from a commit record all that may spell out a row's values: the predicate, any path with a folder like
// col=value, and the terms. It reports whether there was any.
func (e *textEraser) eraseValues(c *meta.Commit) (had bool) {
	if had = c.Predicate != "" && c.Predicate != blank; had {
		c.Predicate = blank
	}
	for i, source := range c.Sources {
		if strings.Contains(source, "=") || e.terms.areIn(source) {
			c.Sources[i], had = blank, true
		}
	}
	if c.Snapshot != nil {
		mentions := len(c.Snapshot.Summary)
		maps.DeleteFunc(c.Snapshot.Summary, func(key, value string) bool { return e.terms.areIn(key+" "+value) && !isProgressMark(key) })
		had = had || len(c.Snapshot.Summary) < mentions
	}
	return e.erase(c.Time, &c.Message, &c.User) || had
}

// isProgressMark reports whether a key of a snapshot's summary tells a streaming job what it has committed. Its value is no
// row's, even if it is the same number, and without it the job would commit rows again.
func isProgressMark(key string) bool {
	return strings.HasPrefix(key, "flink.") || strings.HasPrefix(key, "spark.sql.streaming.") || strings.HasPrefix(key, "kafka.connect.")
}

// eraseRecords erases the transaction records and the tags that are stored under an id of the family.
func (e *textEraser) eraseRecords(ctx context.Context, stored meta.Walk) error {
	return e.editRecords(ctx, stored, e.eraseValues, func(tag *meta.Tag) bool { return e.erase(tag.Time, &tag.Message, &tag.User) })
}

// editRecords replaces the transaction records and tags that an edit changes. It reads each again in the purge's
// transaction, as the table need not be locked.
func (e *textEraser) editRecords(ctx context.Context, stored meta.Walk, editRecord func(*meta.Commit) bool, editTag func(*meta.Tag) bool) error {
	id := stored.Table
	err := stored.TxnRecords(ctx, func(was meta.Commit) error {
		if editRecord(&was) {
			e.update(func(tx *meta.Tx) error {
				c, found, err := tx.TxnRecord(meta.Table{ID: id}, was.TxnID)
				if !found || !editRecord(&c) {
					return err
				}
				return tx.PutTxnRecord(id, c)
			})
		}
		return nil
	})
	if err != nil {
		return err
	}
	return stored.Tags(ctx, func(was meta.Tag) error {
		if editTag(&was) {
			e.update(func(tx *meta.Tx) error {
				tag, found, err := tx.Tag(id, was.Name)
				if !found || !editTag(&tag) {
					return err
				}
				return tx.PutTag(id, tag)
			})
		}
		return nil
	})
}

// eraseElsewhere erases the terms from the entries that belong to no table, and from the copies that other families have
// of an erased message. It comes after the family's own entries.
func (e *textEraser) eraseElsewhere(ctx context.Context, db *meta.DB, storageID string) error {
	var tables []meta.Table
	var hasAny bool
	err := db.View(ctx, func(tx *meta.Tx) (err error) {
		if hasAny, err = tx.EditLakeTexts(e.erase, true); err == nil && len(e.times) > 0 {
			tables, err = tx.AllTables()
		}
		return err
	})
	if hasAny {
		e.update(func(tx *meta.Tx) error {
			_, err := tx.EditLakeTexts(e.erase, false)
			return err
		})
	}
	var owners []string
	for _, table := range tables {
		if table.StorageID != storageID {
			owners = append(owners, table.Owners()...)
		}
	}
	editCommit := func(c *meta.Commit) bool { return e.times[c.Time] && e.erase(c.Time, &c.Message, &c.User) }
	editTag := func(tag *meta.Tag) bool { return e.times[tag.Time] && e.erase(tag.Time, &tag.Message, &tag.User) }
	for _, owner := range slices.Compact(slices.Sorted(slices.Values(owners))) {
		stored := meta.Walk{DB: db, Table: owner}
		if err == nil {
			err = stored.Commits(ctx, allVersions, func(c meta.Commit) error {
				if editCommit(&c) {
					e.update(func(tx *meta.Tx) error { return tx.PutCommit(owner, c) })
				}
				return nil
			})
		}
		if err == nil {
			err = e.editRecords(ctx, stored, editCommit, editTag)
		}
	}
	return err
}
