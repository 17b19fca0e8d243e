package mirror

import (
	"maps"
	"strconv"

	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/meta"
)

// The keys of a snapshot's summary that say which commit it shows. A commit's message and user are left out, as a purge of another
// table may erase them.
const (
	VersionKey   = "lakefs-mount.version"
	OperationKey = "lakefs-mount.operation"
)

// tally counts some files, by the places in counters.
type tally [len(counters)]int64

const (
	dataFiles = iota
	records
	deleteFiles
	positionDeletes
	fileBytes
)

// counters has Iceberg's summary keys for what a snapshot has added, what it has removed, and what it holds.
var counters = [...]struct{ added, removed, total string }{
	dataFiles:       {"added-data-files", "deleted-data-files", "total-data-files"},
	records:         {"added-records", "deleted-records", "total-records"},
	deleteFiles:     {"added-delete-files", "removed-delete-files", "total-delete-files"},
	positionDeletes: {"added-position-deletes", "removed-position-deletes", "total-position-deletes"},
	fileBytes:       {"added-files-size", "removed-files-size", "total-files-size"},
}

func (t *tally) add(f *spec.DataFile, sign int64) {
	files, rows := dataFiles, records
	if f.Content != spec.Data {
		files, rows = deleteFiles, positionDeletes
	}
	t[files], t[rows], t[fileBytes] = t[files]+sign, t[rows]+sign*f.RecordCount, t[fileBytes]+sign*f.Size
}

type counts struct{ added, removed, total tally }

// inherit adds the totals of the parent snapshot.
func (c *counts) inherit(parent *spec.Snapshot) {
	for i, keys := range counters {
		n, _ := strconv.ParseInt(parent.Summary[keys.total], 10, 64)
		c.total[i] += n
	}
}

// add counts an entry that the parent snapshot does not have in that state.
func (c *counts) add(e *spec.Entry) {
	switch e.Status {
	case spec.Deleted:
		c.removed.add(&e.File, 1)
		c.total.add(&e.File, -1)
		return
	case spec.Added:
		c.added.add(&e.File, 1)
	}
	c.total.add(&e.File, 1)
}

func (c *counts) liveRows() int64 { return c.total[records] - c.total[positionDeletes] }

// summarize completes a summary that has its operation.
func (c *counts) summarize(summary map[string]string, commit meta.Commit) {
	if commit.Snapshot != nil {
		operation := summary["operation"]
		maps.Copy(summary, commit.Snapshot.Summary)
		summary["operation"] = operation
	}
	setUnlessZero := func(key string, n int64) {
		if delete(summary, key); n != 0 {
			summary[key] = strconv.FormatInt(n, 10)
		}
	}
	for i, keys := range counters {
		setUnlessZero(keys.added, c.added[i])
		setUnlessZero(keys.removed, c.removed[i])
		summary[keys.total] = strconv.FormatInt(c.total[i], 10)
	}
	setUnlessZero("added-position-delete-files", c.added[deleteFiles])
	setUnlessZero("removed-position-delete-files", c.removed[deleteFiles])
	summary["total-equality-deletes"] = "0"
	summary[VersionKey], summary[OperationKey] = strconv.FormatInt(commit.Version, 10), commit.Operation
}
