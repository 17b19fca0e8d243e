// Package audit verifies the objects of a table's kept versions against its metadata.
//
// It reads each object once, goes on after a fault, and changes nothing.
package audit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/keyindex"
	"lakefs-mount/internal/maintain/inventory"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/meta"
)

// Fault is an object that is damaged, or entries of the metadata that are.
type Fault struct {
	Object  string // empty for the metadata
	Problem string
	// Versions have rows or an index that it touches, and Changes are the commits whose changes it does.
	Versions, Changes manifest.SpanSet
	Run               *meta.StackedRun // set if the object is one, and is beyond saving
}

// Audit is the verification of one table.
type Audit struct {
	Table inventory.Table
	Store storage.Store
	// Skips, if set, tells which objects to take for good.
	Skips func(object string) bool
	// Visitor is told of the entries too. Its Fault is not used.
	Visitor inventory.Visitor
	// Progress, if set, is told of each object that has been read.
	Progress func()

	faults map[string]*Fault // by object, or else by problem
	files  map[string]int64  // how many rows each good one holds
	slices map[manifest.Slice]bool
	seen   map[string]bool
	stop   context.CancelCauseFunc
}

// Run returns the faults, and how many objects the table needs.
func (a *Audit) Run(ctx context.Context) (faults []*Fault, objects int, err error) {
	a.faults, a.files, a.slices, a.seen = map[string]*Fault{}, map[string]int64{}, map[manifest.Slice]bool{}, map[string]bool{}
	ctx, a.stop = context.WithCancelCause(ctx)
	defer a.stop(nil)
	below, damagedRuns := map[int64]int64{}, map[int64]*Fault{}
	err = a.Table.Survey(ctx, inventory.Visitor{
		Record: func(r manifest.Entry) error {
			for _, fault := range a.selection(ctx, manifest.Whole(r.File, ""), r.To == 0) {
				fault.Versions.Add(a.Table.Kept(r.Versions())...)
			}
			return errors.Join(ctx.Err(), inventory.Tell(a.Visitor.Record, r))
		},
		Change: func(change manifest.Selection) error {
			for _, fault := range a.selection(ctx, change, change.Only != nil) {
				fault.Changes.Add(manifest.SpanOf(change.Version))
			}
			return ctx.Err()
		},
		Run: func(run inventory.Run) error {
			if below[run.Number] = run.Below; run.Entries > 0 && a.isNew(run.Object) {
				err := a.verifyRun(ctx, run.IndexRun)
				if fault := a.note(run.Object, err); fault != nil {
					if damagedRuns[run.Number] = fault; view.IsPermanentDamage(err) {
						fault.Run = &run.StackedRun
					}
				}
			}
			return ctx.Err()
		},
		Commit: func(c meta.Commit) error {
			for number := c.TopRun; number != 0 && len(damagedRuns) > 0; number = below[number] {
				if fault := damagedRuns[number]; fault != nil {
					fault.Versions.Add(manifest.SpanOf(c.Version))
				}
			}
			return inventory.Tell(a.Visitor.Commit, c)
		},
		Fault: a.Report,
	})
	for _, name := range slices.Sorted(maps.Keys(a.faults)) {
		faults = append(faults, a.faults[name])
	}
	if cause := context.Cause(ctx); cause != nil { // a server's failure is no fault of an object
		return nil, 0, cause
	}
	return faults, len(a.seen), err
}

// Report notes a fault of the metadata. It is for the Visitor.
func (a *Audit) Report(versions manifest.Span, problem string) {
	if a.faults[problem] == nil {
		a.faults[problem] = &Fault{Problem: problem}
	}
	a.faults[problem].Versions.Add(a.Table.Kept(versions)...)
}

// isNew reports whether an object is met for the first time, and is to be read.
func (a *Audit) isNew(object string) bool {
	if a.seen[object] {
		return false
	}
	if a.seen[object] = true; a.Progress != nil {
		a.Progress()
	}
	return !a.skips(object)
}

func (a *Audit) skips(object string) bool { return a.Skips != nil && a.Skips(object) }

// note returns nil if there is no error.
func (a *Audit) note(object string, err error) *Fault {
	if storage.IsUnreachable(err) {
		a.stop(err)
	}
	if err == nil || storage.IsUnreachable(err) {
		return nil
	}
	if a.faults[object] == nil {
		if unreadable, is := errors.AsType[*view.UnreadableError](err); is {
			err = unreadable.Cause
		}
		if errors.Is(err, fs.ErrNotExist) {
			err = errors.New("it is missing")
		}
		a.faults[object] = &Fault{Object: object, Problem: err.Error()}
	}
	return a.faults[object]
}

// selection returns the faults that it meets. Counting takes reading all the layers of a bitmap, so it is not for every old record.
func (a *Audit) selection(ctx context.Context, s manifest.Selection, counts bool) (faults []*Fault) {
	if a.isNew(s.File.Object) {
		if rows, err := view.VerifyParquet(ctx, &s.File.Blob, a.Store); a.note(s.File.Object, err) == nil {
			a.files[s.File.Object] = rows
		}
	}
	if fault := a.faults[s.File.Object]; fault != nil {
		faults = append(faults, fault)
	}
	s.Slices(func(slice *manifest.Slice) {
		isGood, isKnown := a.slices[*slice]
		if a.isNew(slice.Object); !isKnown && !a.skips(slice.Object) {
			_, err := view.ReadSlice(ctx, slice, a.Store)
			isGood, isKnown = a.note(slice.Object, err) == nil, true
			a.slices[*slice] = isGood
		}
		if isKnown && !isGood {
			faults = append(faults, a.faults[slice.Object])
		}
	})
	if held, isRead := a.files[s.File.Object]; counts && isRead && len(faults) == 0 {
		if fault := a.note(s.File.Object, a.verifyCount(ctx, &s, held)); fault != nil {
			faults = append(faults, fault)
		}
	}
	return faults
}

func (a *Audit) verifyCount(ctx context.Context, s *manifest.Selection, held int64) error {
	positions, err := view.SelectedPositions(ctx, s, a.Store)
	if err != nil {
		return err
	}
	dropped, err := view.ReadBitmap(ctx, s.File.Dropped, a.Store)
	if err != nil {
		return err
	}
	end, other := uint64(held)+dropped.GetCardinality(), roaring.New()
	if s.Only == nil {
		if other, err = view.DeletedPositions(ctx, &s.File, a.Store); err != nil {
			return err
		}
	}
	all := roaring.Or(positions, other)
	if int64(positions.GetCardinality()) != s.Rows || all.CardinalityInRange(0, end) != all.GetCardinality() || s.Only == nil && all.GetCardinality() != end {
		return view.BlobError(&s.File.Blob, fmt.Errorf("its bitmaps do not select %d of its %d rows", s.Rows, held))
	}
	return nil
}

func (a *Audit) verifyRun(ctx context.Context, run manifest.IndexRun) error {
	var entries int64
	err := keyindex.Each(ctx, a.Store, []manifest.IndexRun{run}, func([]byte, keyindex.Entry) error {
		entries++
		return nil
	})
	if err == nil && entries != run.Entries {
		err = view.BlobError(&run.Blob, fmt.Errorf("it has %d entries instead of %d", entries, run.Entries))
	}
	return err
}
