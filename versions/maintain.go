package versions

import (
	"context"
	"time"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain"
	"lakefs-mount/internal/maintain/check"
	"lakefs-mount/internal/maintain/purge"
	"lakefs-mount/internal/maintain/restore"
)

// CompactOptions are the options of Table.Compact.
type CompactOptions struct {
	WriteOptions
	// SortBy names columns by which all the rows of each partition are sorted, with nulls first.
	SortBy []string
}

// Compact merges small files, and rewrites the files that have deleted rows or an older schema, as one version
// in which no row changes. Writers go on meanwhile. If there is nothing to do, there is no new version.
func (t *Table) Compact(ctx context.Context, options CompactOptions) (Result, error) {
	return maintain.Compact{SortBy: options.SortBy}.Run(ctx, t.engine(), options.engine())
}

// Restore makes a new version with the rows, the schema and the tombstones of an older one, which is given as
// for Snapshot. The writes that it undoes leave no tombstone, and apply again under their transaction ids.
// The options stay as they are. Only the rows that differ count as changes, and if nothing does, there is no new version.
func (t *Table) Restore(ctx context.Context, version string, options WriteOptions) (Result, error) {
	return restore.Restore{Version: version}.Run(ctx, t.engine(), options.engine())
}

// DefaultRetention is how long vacuum keeps the versions of a table that has no option "retain".
const DefaultRetention = lake.DefaultRetention

// LeastSharedGrace is the least default of VacuumOptions.Grace where files that the metadata does not know may be another copy's.
const LeastSharedGrace = maintain.LeastSharedGrace

// ParseRetention reads a length of time like "7d", "1h30m" or "0". One of more than about 290 years counts as that.
func ParseRetention(text string) (time.Duration, error) { return lake.ParseRetention(text) }

// VacuumOptions are the options of Table.Vacuum and Lake.Vacuum.
type VacuumOptions = maintain.VacuumOptions

// VacuumResult is what vacuum did to one table.
type VacuumResult = maintain.VacuumResult

// Vacuum removes the versions that are no longer retained, and deletes the files that no other version needs, among them
// the files of writers that crashed. It spares the newest version, tagged versions and those that are being read. Writers go on meanwhile.
func (t *Table) Vacuum(ctx context.Context, options VacuumOptions) (VacuumResult, error) {
	return maintain.VacuumTable(ctx, t.engine(), options)
}

// Vacuum vacuums every table, and frees the dropped tables that are no longer retained. After an error in one, it goes on with the others.
func (l *Lake) Vacuum(ctx context.Context, options VacuumOptions) ([]VacuumResult, error) {
	return maintain.Vacuum(ctx, l.engine().Lake, options)
}

// PurgeKeys erases the rows that have the keys in the inputs from every version, tagged or not, of the table and of the dropped
// tables of its name. They go from the changes, the index, the caches, the metadata and the files in write/ too, and so
// do all recorded predicates. It cannot be undone. The table's writers wait meanwhile.
//
// If it finds anything, it makes a version, which shows no change. If a place may still hold the rows afterwards, the
// error is ErrNotAllPurged and names it, and the result is valid. A dry run tells of such places in its notices.
func (t *Table) PurgeKeys(ctx context.Context, inputs []Input, options WriteOptions) (Result, error) {
	return purge.Purge{Keys: specsOf(inputs)}.Run(ctx, t.engine(), options.engine())
}

// TableToPurge is Table, but if only dropped tables have had the name, it returns the last of those, which is good only for a purge.
func (l *Lake) TableToPurge(ctx context.Context, name string) (*Table, error) {
	return l.wrapTable(purge.FindTable(ctx, l.engine().Lake, name))
}

// CheckOptions are the options of Lake.Check.
type CheckOptions = check.Options

// CheckResult is what a check has found.
type CheckResult = check.Result

// Fault is a damaged file of a lake, or damaged entries in its metadata.
type Fault = check.Fault

// VersionRange is the versions from First to Last.
type VersionRange = check.VersionRange

// Check verifies the metadata, every file that a kept version needs, and the newest index of each table against its rows.
// Dropped tables count until they are freed. Writers go on meanwhile. The error is only for a check that could not be made.
func (l *Lake) Check(ctx context.Context, options CheckOptions) (CheckResult, error) {
	return check.Run(ctx, l.engine(), options)
}

// BackupOptions are the options of Lake.Backup.
type BackupOptions = maintain.BackupOptions

// BackupResult is what a backup holds, and what it took.
type BackupResult = maintain.BackupResult

// Backup makes the folder dest a lake that is this one as of one moment, while writers go on. It verifies all that it copies.
// dest must be absent, empty, a lake that has had no table since Init, or an earlier backup that nobody has changed; then
// only the difference is copied, and after any failure it is the earlier backup or the new.
func (l *Lake) Backup(ctx context.Context, dest string, options BackupOptions) (BackupResult, error) {
	return maintain.Backup(ctx, l.engine().Lake, dest, options)
}
