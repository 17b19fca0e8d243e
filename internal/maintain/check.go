package maintain

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/storage/cache"
	"lakefs-mount/meta"
)

// CheckOptions are the options of Lake.Check.
type CheckOptions struct {
	// Table, if set, names the only table whose files are read.
	Table string
	// Repair makes again what can be derived: an index, the entries that lead to records, and lake.json.
	Repair   bool
	Progress func(done, total int64) // in files; may be nil
	Notice   func(text string)       // may be nil
}

// CheckResult is what a check has found.
type CheckResult struct {
	Tables   int     `json:"tables"`
	Versions int64   `json:"versions"`
	Files    int     `json:"files"`
	Faults   []Fault `json:"faults"`
}

// Fault is a damaged file of a lake, or damaged entries in its metadata.
type Fault struct {
	Table   string `json:"table,omitempty"`
	Dropped bool   `json:"dropped,omitempty"` // the table
	File    string `json:"file"`              // in the lake's folder, or a URL, or an attached table's source
	Problem string `json:"problem"`
	// Versions are those whose rows or index it touches, and Changes the commits whose changes it does.
	Versions []VersionRange `json:"versions"`
	Changes  []VersionRange `json:"changes,omitempty"`
	// Repairable means that Repair can mend it, and Repaired that it has.
	Repairable bool `json:"repairable,omitempty"`
	Repaired   bool `json:"repaired,omitempty"`

	mends mending
	run   *meta.StackedRun
}

// VersionRange is the versions from First to Last.
type VersionRange struct {
	First int64 `json:"first"`
	Last  int64 `json:"last"`
}

func rangesOf(set manifest.SpanSet) []VersionRange {
	ranges := []VersionRange{}
	for _, span := range set {
		ranges = append(ranges, VersionRange(span))
	}
	return ranges
}

// String tells the fault in a line.
func (f Fault) String() string {
	var touched []string
	for label, ranges := range [][]VersionRange{f.Versions, f.Changes} {
		var set manifest.SpanSet
		for _, r := range ranges {
			set.Add(manifest.Span(r))
		}
		if len(set) > 0 {
			touched = append(touched, []string{"", "the changes of "}[label]+set.String())
		}
	}
	line := f.File + ": " + f.Problem
	if f.Dropped {
		line = f.Table + " (dropped): " + line
	} else if f.Table != "" {
		line = f.Table + ": " + line
	}
	if len(touched) > 0 {
		line += "; it touches " + strings.Join(touched, " and ")
	}
	return line
}

// Check verifies the metadata, every file that a kept version needs, and the newest index of each table against its rows.
// Dropped tables count until they are freed. Writers go on meanwhile. The error is only for a check that could not be made.
func Check(ctx context.Context, l *read.Tree, options CheckOptions) (result CheckResult, err error) {
	err = withJanitor(ctx, l.Lake, !options.Repair, options.Notice, func(ctx context.Context, j *janitor) error {
		c := checker{janitor: j, tree: l, options: options, CheckResult: CheckResult{Faults: []Fault{}}}
		ctx, removeDiffering := cache.Comparing(ctx)
		err := c.run(ctx)
		if err == nil && len(c.Faults) == 0 {
			removeDiffering()
		}
		result = c.CheckResult
		for i := range result.Faults {
			result.Faults[i].File = l.Locate(result.Faults[i].File)
		}
		return cmp.Or(ctx.Err(), err)
	})
	return result, err
}

type checker struct {
	*janitor
	tree *read.Tree
	CheckResult
	options     CheckOptions
	bad         []meta.BadEntry // that no table has taken for its own yet
	isSound     bool            // the metadata's file, whatever its entries
	done, total int64
}

func (c *checker) run(ctx context.Context) error {
	structure := c.db.Verify(ctx)
	if structure == nil {
		structure = c.db.BadEntries(ctx, func(bad meta.BadEntry) { c.bad = append(c.bad, bad) })
	}
	tables, err := c.tables(ctx)
	if err = cmp.Or(structure, err); err != nil && !errors.Is(err, lake.ErrDamaged) {
		return err
	}
	if c.isSound = structure == nil; err != nil {
		c.Faults = append(c.Faults, metaFault(err, nil))
	}
	for _, entry := range tables {
		names, _ := c.Store.List(ctx, entry.ID) // only for the progress
		c.total += int64(len(names))
	}
	for _, entry := range tables {
		if err := c.checkAndRepair(ctx, entry); err != nil {
			return err
		}
	}
	c.checkSettings()
	for _, bad := range c.bad {
		c.Faults = append(c.Faults, metaFault(bad.Err, nil))
	}
	if purges, _ := c.db.Purges(ctx); len(purges.Unfinished) > 0 { // its damage has been reported
		c.notice("a purge was interrupted, so the disk may still hold its rows; finish it with: lakefs-mount vacuum %s", c.Dir)
	}
	return nil
}

func metaFault(err error, versions manifest.SpanSet) Fault {
	return Fault{File: lake.MetaFile, Problem: meta.Problem(err), Versions: rangesOf(versions)}
}

// checkSettings finds what reading the file forgives. Servers have been asked whether they are the right ones.
func (c *checker) checkSettings() {
	if !c.SettingsAreDamaged() {
		return
	}
	fault := Fault{File: lake.SettingsName, Problem: "it is not as it was written", Versions: rangesOf(nil), Repairable: true}
	fault.Repaired = c.options.Repair && c.RepairSettings() == nil
	c.Faults = append(c.Faults, fault)
}

// tables returns those to check, whose entries can be read.
func (c *checker) tables(ctx context.Context) (tables []meta.Table, err error) {
	if c.options.Table != "" {
		err = c.db.View(ctx, func(tx *meta.Tx) error {
			entry, err := c.FindTable(tx, c.options.Table)
			if err == nil {
				tables = append(tables, entry)
			}
			return err
		})
		return tables, err
	}
	err = meta.Walk{DB: c.db, SkipsDamage: true}.Tables(ctx, func(entry meta.Table) error {
		tables = append(tables, entry)
		return nil
	})
	return tables, err
}
