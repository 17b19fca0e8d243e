package check

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/keyindex"
	"lakefs-mount/internal/maintain/inventory"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/meta"
)

// ObjectFault is a damaged object, or a problem with a table's metadata entries.
type ObjectFault struct {
	Object  string // empty for the metadata
	Problem string
	// Versions are the versions whose rows or index are affected, and Changes the commits whose changes are.
	Versions, Changes manifest.SpanSet
	run               *meta.StackedRun // set if the object is an index run whose damage is permanent
}

// Objects verifies the objects that the kept versions of a family need, other than the trusted ones, against the metadata.
func Objects(ctx context.Context, family []inventory.Table, store storage.Store, trusted map[string]bool) (all []*ObjectFault, _ error) {
	found := newFindings()
	for _, table := range family {
		faults, err := newVerifier(table, store, trusted, found).run(ctx)
		if all = append(all, faults...); err != nil {
			return all, err
		}
	}
	return all, nil
}

// findings is what is known of a family's objects, so that each is read once, however many tables share it.
type findings struct {
	seen    map[string]bool
	damage  map[string]error        // by object
	files   map[string]footer       // of each sound data file
	slices  map[manifest.Slice]bool // whether each slice that was read is sound
	counted map[counted]bool
	indexes map[xxh3.Uint128]bool // the digests of the versions whose index matches their rows
}

// counted identifies a selection whose number of rows is right.
type counted struct {
	object                string
	bitmap, dropped, only manifest.Slice
	rows                  int64
}

func newFindings() *findings {
	return &findings{map[string]bool{}, map[string]error{}, map[string]footer{}, map[manifest.Slice]bool{}, map[counted]bool{}, map[xxh3.Uint128]bool{}}
}

// verifier verifies the objects of one table.
type verifier struct {
	*findings
	table   inventory.Table
	store   storage.Store
	trusted map[string]bool
	// These are called with each manifest entry and commit that is kept, and for each object that no relative has had.
	onFile   func(manifest.Entry) error
	onCommit func(meta.Commit) error
	onObject func()

	faults map[string]*ObjectFault // by object, or else by problem
	stop   context.CancelCauseFunc
}

// footer is what a data file says about itself.
type footer struct {
	rows   int64
	bounds manifest.Bounds
}

func newVerifier(table inventory.Table, store storage.Store, trusted map[string]bool, found *findings) *verifier {
	return &verifier{
		findings: found, table: table, store: store, trusted: trusted, faults: map[string]*ObjectFault{},
		onFile: func(manifest.Entry) error { return nil }, onCommit: func(meta.Commit) error { return nil }, onObject: func() {},
	}
}

// run returns the faults that touch the table.
func (v *verifier) run(ctx context.Context) (faults []*ObjectFault, err error) {
	ctx, v.stop = context.WithCancelCause(ctx)
	defer v.stop(nil)
	below, damagedRuns := map[int64]int64{}, map[int64]*ObjectFault{}
	err = v.table.ScanObjects(ctx, v.store, func(object string) bool { return v.seen[object] || v.trusted[object] }, inventory.Visitor{
		File: func(r manifest.Entry) error {
			for _, fault := range v.selection(ctx, manifest.Whole(r.File, ""), r.To == 0) {
				fault.Versions.Add(v.table.Kept(r.Versions())...)
			}
			if held, isRead := v.files[r.File.Object]; isRead && r.File.Bounds != nil && !bytes.Equal(r.File.Bounds, held.bounds) {
				v.report(r.Versions(), fmt.Sprintf("the column bounds of %s differ from its footer, so a filter may miss rows", r.File.Object))
			}
			return errors.Join(ctx.Err(), v.onFile(r))
		},
		Change: func(change manifest.Selection) error {
			for _, fault := range v.selection(ctx, change, change.Only != nil) {
				fault.Changes.Add(manifest.SpanOf(change.Version))
			}
			return ctx.Err()
		},
		Run: func(run inventory.Run) error {
			if below[run.Number] = run.Below; run.Entries > 0 && v.isNew(run.Object) {
				v.note(run.Object, v.verifyRun(ctx, run.IndexRun))
			}
			if fault := v.faultOf(run.Object); fault != nil {
				if damagedRuns[run.Number] = fault; view.IsPermanentDamage(v.damage[run.Object]) {
					fault.run = &run.StackedRun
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
			return v.onCommit(c)
		},
		Fault: v.report,
	})
	for _, name := range slices.Sorted(maps.Keys(v.faults)) {
		faults = append(faults, v.faults[name])
	}
	if cause := context.Cause(ctx); cause != nil { // a server's failure is no fault of an object
		return nil, cause
	}
	return faults, err
}

// report notes a problem with the metadata of some versions.
func (v *verifier) report(versions manifest.Span, problem string) {
	if v.faults[problem] == nil {
		v.faults[problem] = &ObjectFault{Problem: problem}
	}
	v.faults[problem].Versions.Add(v.table.Kept(versions)...)
}

// isNew reports whether an object is seen for the first time, and must be read.
func (v *verifier) isNew(object string) bool {
	if v.seen[object] {
		return false
	}
	v.seen[object] = true
	v.onObject()
	return !v.trusted[object]
}

// note returns the fault for an object's error, or nil if there is no error. An unreachable server stops the run.
func (v *verifier) note(object string, err error) *ObjectFault {
	if storage.IsUnreachable(err) {
		v.stop(err)
	}
	if err == nil || storage.IsUnreachable(err) {
		return nil
	}
	v.damage[object] = cmp.Or(v.damage[object], err)
	return v.faultOf(object)
}

// faultOf returns the table's fault for an object, or nil unless that is known to be damaged.
func (v *verifier) faultOf(object string) *ObjectFault {
	if err := v.damage[object]; err != nil && v.faults[object] == nil {
		if unreadable, is := errors.AsType[*view.UnreadableError](err); is {
			err = unreadable.Cause
		}
		if errors.Is(err, fs.ErrNotExist) {
			err = errors.New("it is missing")
		}
		v.faults[object] = &ObjectFault{Object: object, Problem: err.Error()}
	}
	return v.faults[object]
}

// selection verifies the objects that some rows need, and returns their faults. With counts, it also verifies the number of
// rows. That reads every layer of a deletion vector, so it is not done for the entries of old versions.
func (v *verifier) selection(ctx context.Context, s manifest.Selection, counts bool) (faults []*ObjectFault) {
	if v.isNew(s.File.Object) {
		if rows, bounds, err := view.VerifyParquet(ctx, &s.File.Blob, v.store); v.note(s.File.Object, err) == nil {
			v.files[s.File.Object] = footer{rows, bounds}
		}
	}
	if fault := v.faultOf(s.File.Object); fault != nil {
		faults = append(faults, fault)
	}
	s.Slices(func(slice *manifest.Slice) {
		isGood, isKnown := v.slices[*slice]
		if v.isNew(slice.Object); !isKnown && !v.trusted[slice.Object] {
			_, err := view.ReadSlice(ctx, slice, v.store)
			isGood, isKnown = v.note(slice.Object, err) == nil, true
			v.slices[*slice] = isGood
		}
		if isKnown && !isGood {
			faults = append(faults, v.faultOf(slice.Object))
		}
	})
	as := counted{s.File.Object, topOf(s.File.Bitmap), topOf(s.File.Dropped), topOf(s.Only), s.Rows}
	if held, isRead := v.files[s.File.Object]; counts && isRead && len(faults) == 0 && !v.counted[as] {
		if fault := v.note(s.File.Object, v.verifyCount(ctx, &s, held.rows)); fault != nil {
			return append(faults, fault)
		}
		v.counted[as] = true
	}
	return faults
}

// topOf returns the newest layer of a bitmap, which identifies it.
func topOf(b *manifest.Bitmap) manifest.Slice {
	if b == nil {
		return manifest.Slice{}
	}
	return b.Slice
}

func (v *verifier) verifyCount(ctx context.Context, s *manifest.Selection, held int64) error {
	positions, err := view.SelectedPositions(ctx, s, v.store)
	if err != nil {
		return err
	}
	dropped, err := view.ReadBitmap(ctx, s.File.Dropped, v.store)
	if err != nil {
		return err
	}
	end, other := uint64(held)+dropped.GetCardinality(), roaring.New()
	if s.Only == nil {
		if other, err = view.DeletedPositions(ctx, &s.File, v.store); err != nil {
			return err
		}
	}
	all := roaring.Or(positions, other)
	if int64(positions.GetCardinality()) != s.Rows || all.CardinalityInRange(0, end) != all.GetCardinality() || s.Only == nil && all.GetCardinality() != end {
		return view.BlobError(&s.File.Blob, fmt.Errorf("its bitmaps do not select %d of its %d rows", s.Rows, held))
	}
	return nil
}

func (v *verifier) verifyRun(ctx context.Context, run manifest.IndexRun) error {
	var entries int64
	err := keyindex.Each(ctx, v.store, []manifest.IndexRun{run}, func([]byte, keyindex.Entry) error {
		entries++
		return nil
	})
	if err == nil && entries != run.Entries {
		err = view.BlobError(&run.Blob, fmt.Errorf("it has %d entries instead of %d", entries, run.Entries))
	}
	return err
}
