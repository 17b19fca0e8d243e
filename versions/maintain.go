package versions

import (
	"context"
	"time"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain"
	"lakefs-mount/internal/maintain/check"
	"lakefs-mount/internal/maintain/purge"
	"lakefs-mount/internal/maintain/restore"
	"lakefs-mount/internal/manifest"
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

// DefaultRetention is how long vacuum keeps the versions of a table that has no option "retain". It is 7 days.
const DefaultRetention = lake.DefaultRetention

// ParseRetention reads a length of time like "7d", "1h30m" or "0". Anything longer than a time.Duration can hold counts as about 290 years.
func ParseRetention(text string) (time.Duration, error) { return lake.ParseRetention(text) }

// VacuumOptions are the options of Table.Vacuum and Lake.Vacuum.
type VacuumOptions struct {
	// Retain keeps each version that was the newest at some moment in this period, and the tables that
	// were dropped in it. If it is nil, each table's option "retain" applies, or else DefaultRetention.
	Retain *time.Duration
	// Grace keeps orphan files, which no version has ever had, for this long after they were written.
	// If it is nil, it equals the retention, but in a lake with servers it is at least a day.
	Grace *time.Duration
	// DryRun returns the results, but changes nothing.
	DryRun bool
	Notice func(text string) // may be nil
}

// VacuumResult is what vacuum did to one table.
type VacuumResult struct {
	Table   string `json:"table"`             // empty for the files of creates and of engines that never committed
	Branch  string `json:"branch,omitempty"`  // empty for main
	Dropped bool   `json:"dropped,omitempty"` // or on a deleted branch that vacuum has freed
	Removed int64  `json:"removed"`           // versions
	Kept    int64  `json:"kept"`              // versions
	InUse   int64  `json:"in_use,omitempty"`  // versions that were kept only because they are being read
	Files   int    `json:"files"`             // that were deleted; those that tables share count for the first of them
	Bytes   int64  `json:"bytes"`
	Spared  int    `json:"spared,omitempty"` // orphan files within the grace period
	DryRun  bool   `json:"dry_run,omitempty"`
}

// Vacuum removes the versions that are no longer retained, and deletes the files that no other version needs, among them
// the files of writers that crashed. It spares the newest version, tagged versions, merge bases and the versions that are being read, and
// every file that a branch or a clone needs. Writers go on meanwhile.
func (t *Table) Vacuum(ctx context.Context, options VacuumOptions) (VacuumResult, error) {
	result, err := maintain.VacuumTable(ctx, t.engine(), maintain.VacuumOptions(options))
	return VacuumResult(result), err
}

// Vacuum vacuums every table, and frees the dropped tables that are no longer retained. Unless the lake came from Branch, it does so for
// all branches, and frees the deleted branches that are no longer retained. After an error in one table, it goes on with the others.
func (l *Lake) Vacuum(ctx context.Context, options VacuumOptions) ([]VacuumResult, error) {
	results, err := maintain.Vacuum(ctx, l.engine().Lake, maintain.VacuumOptions(options))
	return convertAll(results, func(r maintain.VacuumResult) VacuumResult { return VacuumResult(r) }), err
}

// PurgeKeys erases the rows that have the keys in the inputs from every version, tagged or not, of the table, of the tables of
// its name on all branches, dropped or not, and of all their forks and clones. A notice names each other table that loses rows.
// The rows also leave the changes, the key index, the caches, the metadata and the files in write/.
// All recorded predicates are erased too. A purge cannot be undone. The tables' writers wait meanwhile.
//
// If it finds anything, it makes a version, which shows no change. If a place may still hold the rows afterwards, the
// error is ErrNotAllPurged and names it, and the result is valid. A dry run tells of such places in its notices.
func (t *Table) PurgeKeys(ctx context.Context, inputs []Input, options WriteOptions) (Result, error) {
	return purge.Purge{Keys: engineInputs(inputs)}.Run(ctx, t.engine(), options.engine())
}

// TableToPurge opens a table as Lake.Table does. If only dropped tables or those of other branches have the name,
// it returns one of them, which can then only be purged.
func (l *Lake) TableToPurge(ctx context.Context, name string) (*Table, error) {
	return l.wrapTable(purge.FindTable(ctx, l.engine().Lake, name))
}

// CheckOptions are the options of Lake.Check.
type CheckOptions struct {
	// Table, if set, names the only table whose files are read.
	Table string
	// Repair rebuilds what can be derived: a key index, file lookup entries and lake.json.
	Repair   bool
	Progress func(done, total int64) // in files; may be nil
	Notice   func(text string)       // may be nil
}

// CheckResult is what a check has found.
type CheckResult struct {
	Branches int     `json:"branches,omitempty"` // deleted ones too; 0 unless more than one was checked
	Tables   int     `json:"tables"`
	Versions int64   `json:"versions"`
	Files    int     `json:"files"`
	Faults   []Fault `json:"faults"`
}

// Fault is a damaged file of a lake, or damaged entries in its metadata. The method String gives it in a line.
//
//	Branch        string         // empty for main
//	BranchDeleted bool
//	Table         string
//	Dropped       bool           // the table has been dropped
//	File          string         // a path in the lake's folder, a URL, or an attached table's source
//	Problem       string
//	Versions      []VersionRange // the versions whose rows or key index it affects
//	Changes       []VersionRange // the commits whose changes it affects
//	Repairable    bool           // CheckOptions.Repair can mend it
//	Repaired      bool
type Fault = check.Fault

// VersionRange is the versions from the field First to the field Last, which are both int64.
type VersionRange = manifest.Span

// Check verifies the metadata, every file that a kept version needs, and the newest index of each table against its rows.
// It covers every branch, unless the lake came from Branch. Dropped tables and deleted branches count until they
// are freed. A damaged file is a fault of each table that shares it. Writers go on meanwhile.
// The error is only for a check that could not be made.
func (l *Lake) Check(ctx context.Context, options CheckOptions) (CheckResult, error) {
	result, err := check.Run(ctx, l.engine(), check.Options(options))
	return CheckResult(result), err
}

// BackupOptions are the options of Lake.Backup.
type BackupOptions struct {
	Progress func(done, total int64) // in files; may be nil
}

// BackupResult is what a backup holds, and what it took.
type BackupResult struct {
	Tables  int   `json:"tables"`
	Files   int   `json:"files"`
	Copied  int   `json:"copied"`  // the files that were new
	Bytes   int64 `json:"bytes"`   // their size
	Removed int   `json:"removed"` // the files of the last backup that the lake no longer has
}

// Backup copies the lake, with all its branches, as of one moment to the folder dest, while writers go on.
// It verifies all that it copies.
// dest must be absent, empty, a lake that has had no table since Init, or an earlier backup that nobody has changed.
// An earlier backup receives only the difference. After any failure, dest holds the earlier backup or the new one, whole.
func (l *Lake) Backup(ctx context.Context, dest string, options BackupOptions) (BackupResult, error) {
	result, err := maintain.Backup(ctx, l.engine().Lake, dest, options.Progress)
	return BackupResult(result), err
}
