// Package check verifies a lake, and repairs what can be derived again: a key index, the file lookup entries and lake.json.
//
// A check reads each object once, however many branches and clones share it. It goes on after a fault, and changes nothing unless it is asked to repair. A server
// that cannot be reached is an error and never a fault, so that a repair does not take an outage for damage.
package check

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain/inventory"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/storage/cache"
	"lakefs-mount/meta"
)

// Options is documented as versions.CheckOptions.
type Options struct {
	Table    string
	Repair   bool
	Progress func(done, total int64)
	Notice   func(text string)
}

// Result is documented as versions.CheckResult.
type Result struct {
	Branches int     `json:"branches,omitempty"`
	Tables   int     `json:"tables"`
	Versions int64   `json:"versions"`
	Files    int     `json:"files"`
	Faults   []Fault `json:"faults"`
}

// Fault is documented as versions.Fault.
type Fault struct {
	Branch        string          `json:"branch,omitempty"`
	BranchDeleted bool            `json:"branch_deleted,omitempty"`
	Table         string          `json:"table,omitempty"`
	Dropped       bool            `json:"dropped,omitempty"`
	File          string          `json:"file"`
	Problem       string          `json:"problem"`
	Versions      []manifest.Span `json:"versions"`
	Changes       []manifest.Span `json:"changes,omitempty"`
	Repairable    bool            `json:"repairable,omitempty"`
	Repaired      bool            `json:"repaired,omitempty"`

	remedy remedy
	run    *meta.StackedRun // the damaged index run, if the file is one
}

// String describes the fault in one line.
func (f Fault) String() string {
	var touched []string
	if len(f.Versions) > 0 {
		touched = append(touched, manifest.SpanSet(f.Versions).String())
	}
	if len(f.Changes) > 0 {
		touched = append(touched, "the changes of "+manifest.SpanSet(f.Changes).String())
	}
	line := f.File + ": " + f.Problem
	if place := f.place(); place != "" {
		line = place + ": " + line
	}
	if len(touched) > 0 {
		line += "; it touches " + strings.Join(touched, " and ")
	}
	return line
}

// place names the table and the branch, as in "@nightly/orders (dropped)".
func (f Fault) place() string {
	place := f.Table
	if f.Branch != "" {
		place = path.Join("@"+f.Branch, f.Table)
	}
	if f.Dropped {
		place += " (dropped)"
	}
	if f.BranchDeleted {
		place += " (deleted branch)"
	}
	return place
}

func (f *Fault) setBranch(b meta.Branch) {
	if b.ID != "" {
		f.Branch, f.BranchDeleted = b.Name, b.Deleted != 0
	}
}

// Run checks a lake. versions.Lake.Check has the contract.
func Run(ctx context.Context, tree *read.Tree, options Options) (Result, error) {
	return inventory.Hold(ctx, tree.Lake, !options.Repair, func(ctx context.Context, s *inventory.Session) (Result, error) {
		c := checker{Session: s, tree: tree, options: options, result: Result{Faults: []Fault{}}, reported: map[error]bool{}}
		ctx, removeDiffering := cache.Comparing(ctx)
		err := c.run(ctx)
		if err == nil && len(c.result.Faults) == 0 {
			removeDiffering()
		}
		for i, fault := range c.result.Faults {
			c.result.Faults[i].File = tree.Locate(fault.File)
			c.result.Faults[i].Versions = append([]manifest.Span{}, fault.Versions...) // never null in JSON
		}
		return c.result, cmp.Or(ctx.Err(), err)
	})
}

type checker struct {
	*inventory.Session
	tree     *read.Tree
	result   Result
	options  Options
	bad      []meta.BadEntry
	reported map[error]bool // the errors of the bad entries that have been reported with a table
	isSound  bool           // the metadata store's own structure is sound, though entries may not be
	advance  func(objects int64)
}

func (c *checker) run(ctx context.Context) error {
	structure := c.DB.Verify(ctx)
	if structure == nil {
		structure = c.DB.BadEntries(ctx, func(bad meta.BadEntry) { c.bad = append(c.bad, bad) })
	}
	tables, err := c.tables(ctx)
	if err = cmp.Or(structure, err); err != nil && !errors.Is(err, lake.ErrDamaged) {
		return err
	}
	if c.isSound = structure == nil; err != nil {
		c.result.Faults = append(c.result.Faults, metaFault(err, nil))
	}
	var total int64
	families := inventory.ByFamily(tables)
	for _, family := range families {
		names, _ := c.Lake.ObjectNames(ctx, family[0].StorageID) // only for the progress
		total += int64(len(names))
	}
	c.advance = base.CountProgress(c.options.Progress, total)
	for _, family := range families {
		if err := c.checkFamily(ctx, family); err != nil {
			return err
		}
	}
	if err := c.checkBranches(ctx, tables); err != nil {
		return err
	}
	c.checkSettings()
	for _, bad := range c.bad {
		if !c.reported[bad.Err] {
			c.result.Faults = append(c.result.Faults, metaFault(bad.Err, nil))
		}
	}
	if purges, _ := c.DB.Purges(ctx); len(purges.Unfinished) > 0 { // any damage has been reported above
		base.Notifier(c.options.Notice).Printf("a purge was interrupted, so the disk may still hold its rows; finish it with: lakefs-mount vacuum %s",
			shellescape.Quote(c.Lake.Dir))
	}
	return nil
}

func metaFault(err error, versions manifest.SpanSet) Fault {
	return Fault{File: lake.MetaFile, Problem: meta.Problem(err), Versions: versions}
}

// checkSettings reports damage to lake.json that opening the lake tolerates. inventory.Hold has verified the servers that it names.
func (c *checker) checkSettings() {
	if !c.Lake.SettingsAreDamaged() {
		return
	}
	fault := Fault{File: lake.SettingsName, Problem: "it is not as it was written", Repairable: true}
	fault.Repaired = c.options.Repair && c.Lake.RepairSettings() == nil
	c.result.Faults = append(c.result.Faults, fault)
}

// tables returns the tables to check, skipping any whose metadata entry is unreadable. For a whole lake, they are those of all branches.
func (c *checker) tables(ctx context.Context) ([]meta.Table, error) {
	if c.options.Table != "" {
		entry, err := meta.Query(ctx, c.DB, func(tx *meta.Tx) (meta.Table, error) { return c.Lake.FindTable(tx, c.options.Table) })
		if err != nil {
			return nil, err
		}
		return []meta.Table{entry}, nil
	}
	b, err := meta.Query(ctx, c.DB, (*meta.Tx).Branch)
	if err != nil {
		return nil, err
	}
	tables, err := meta.Walk{DB: c.DB, SkipsDamage: true}.Tables(ctx)
	return slices.DeleteFunc(tables, func(t meta.Table) bool { return !c.Lake.IsWhole() && t.Branch != b.ID }), err
}
