package view

import (
	"context"
	"reflect"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
	"lakefs-mount/schema"
)

// Diff compares two sets of files, which may be of different tables or lakes. FindUnshared sets aside the rows that both sides
// have at one position of one file, by its Identity, and reads no rows. Match then reads the other rows, and tells which of them differ.
type Diff struct {
	// The projections of both sides must have the same columns, in the same order and types. Align makes such projections.
	Old, New DiffSide
}

// DiffSide is one side of a Diff. Its sets of rows number the files as Files does, and have no empty bitmaps.
type DiffSide struct {
	Projection *Projection // for a VersionFolder
	Files      []manifest.File

	// FindUnshared sets these. Own is the live rows that the other side does not have at the same position.
	// Twins gives the other side's number for each file whose positions mean the same rows there.
	Own   RowSet
	Twins map[int]int

	// Match sets these. Matched is the own rows that the other side has elsewhere, and
	// Updated the own rows whose key the other side has with other values.
	Matched, Updated RowSet
}

// Count returns the number of rows in the set.
func (s RowSet) Count() (rows int64) {
	for _, positions := range s {
		rows += int64(positions.GetCardinality())
	}
	return rows
}

// Has reports whether the set has a row.
func (s RowSet) Has(id RowID) bool {
	return s[id.File()] != nil && s[id.File()].Contains(id.Position())
}

// Without returns the rows that are in none of some other sets.
func (s RowSet) Without(others ...RowSet) RowSet {
	rest := RowSet{}
	for number, positions := range s {
		for _, other := range others {
			if other[number] != nil {
				positions = roaring.AndNot(positions, other[number])
			}
		}
		rest.put(number, positions)
	}
	return rest
}

func (s RowSet) put(number int, positions *roaring.Bitmap) {
	if !positions.IsEmpty() {
		s[number] = positions
	}
}

// Unpaired returns the rows that Match found no counterpart for: the deleted rows of the old side, or the inserted rows of the new one.
func (s *DiffSide) Unpaired() RowSet { return s.Own.Without(s.Matched, s.Updated) }

// Scan prepares to read some of the side's rows.
func (s *DiffSide) Scan(ctx context.Context, rows RowSet) *Scan { return s.scan(ctx, rows, "") }

func (s *DiffSide) scan(ctx context.Context, rows RowSet, change string) *Scan {
	selections := make([]manifest.Selection, len(s.Files))
	for i, f := range s.Files {
		if selections[i] = (manifest.Selection{File: f, Change: change}); rows[i] != nil {
			selections[i].Rows = int64(rows[i].GetCardinality())
		}
	}
	return s.Projection.RelationOfSelections(selections).ScanAll(ctx).Only(rows)
}

// FindUnshared sets Own and Twins of both sides. It reads the deletion vectors that differ. If only one
// side has some column, it may also read footers, to learn whether the shared files have values for it.
func (d *Diff) FindUnshared(ctx context.Context) error {
	if err := d.findTwins(ctx); err != nil {
		return err
	}
	old, err := d.Old.livePositions(ctx, &d.New)
	if err != nil {
		return err
	}
	current, err := d.New.livePositions(ctx, &d.Old)
	if err != nil {
		return err
	}
	d.Old.Own, d.New.Own = old.Without(current.renumbered(d.New.Twins)), current.Without(old.renumbered(d.Old.Twins))
	return nil
}

func (s RowSet) renumbered(numbers map[int]int) RowSet {
	moved := RowSet{}
	for number, positions := range s {
		if to, isKept := numbers[number]; isKept {
			moved[to] = positions
		}
	}
	return moved
}

func (d *Diff) findTwins(ctx context.Context) error {
	type identity struct {
		file string
		seq  int64
	}
	d.Old.Twins, d.New.Twins = map[int]int{}, map[int]int{}
	for _, bySeq := range []int64{1, 0} { // equal numbers go first, as a table may have one file twice
		identityOf := func(s *DiffSide, number int) identity {
			f := &s.Files[number]
			if f.Foreign != nil { // its partition values are not in the file
				return identity{file: f.Object + "\x00" + s.Projection.Partition(f).Key()}
			}
			return identity{f.Identity(), f.Seq * bySeq}
		}
		unpaired := map[identity]int{}
		for i := range d.Old.Files {
			if _, isPaired := d.Old.Twins[i]; !isPaired {
				unpaired[identityOf(&d.Old, i)] = i
			}
		}
		for j := 0; j < len(d.New.Files) && len(unpaired) > 0; j++ {
			if _, isPaired := d.New.Twins[j]; isPaired {
				continue
			}
			wanted := identityOf(&d.New, j)
			if i, found := unpaired[wanted]; found {
				d.Old.Twins[i], d.New.Twins[j] = j, i
				delete(unpaired, wanted)
			}
		}
	}
	return d.dropUnlikeTwins(ctx)
}

// dropUnlikeTwins separates the twins that show different values, because one side reads a stored column that the other does not.
func (d *Diff) dropUnlikeTwins(ctx context.Context) error {
	old, current := d.Old.Projection, d.New.Projection
	var unlike []int
	for i := range current.stored.Schema.Fields {
		if !readsSameField(old, current, &old.stored.Schema.Fields[i], &current.stored.Schema.Fields[i]) {
			unlike = append(unlike, i)
		}
	}
	var doubtful []int
	for i, j := range d.Old.Twins {
		if old.mayHaveValues(&d.Old.Files[i], unlike) || current.mayHaveValues(&d.New.Files[j], unlike) {
			doubtful = append(doubtful, i)
		}
	}
	for _, i := range storage.Prefetching(ctx, old.table.Store, doubtful, func(i int) []storage.Want { return SomeColumns.File(d.Old.Files[i]) }) {
		j := d.Old.Twins[i]
		if isAlike, err := d.readAlike(ctx, &d.Old.Files[i], &d.New.Files[j]); err != nil {
			return err
		} else if !isAlike {
			delete(d.Old.Twins, i)
			delete(d.New.Twins, j)
		}
	}
	return nil
}

// readsSameField reports whether two projections take a field, and all its members, from the same field of any file.
func readsSameField(p, q *Projection, a, b *schema.Field) bool {
	if (p.table.Naming == nil) != (q.table.Naming == nil) || len(a.Type.Fields) != len(b.Type.Fields) {
		return false
	}
	for i := range a.Type.Fields {
		if !readsSameField(p, q, &a.Type.Fields[i], &b.Type.Fields[i]) {
			return false
		}
	}
	if m, n := p.table.Naming, q.table.Naming; m != nil {
		return m.Of(a) == n.Of(b) && reflect.DeepEqual(m.Defaults[a.ID], n.Defaults[b.ID])
	}
	return a.ID == b.ID
}

// mayHaveValues reports whether a file's manifest entry leaves open that any of some columns has a value.
func (p *Projection) mayHaveValues(f *manifest.File, columns []int) bool {
	return slices.ContainsFunc(columns, func(column int) bool {
		id := p.stored.Schema.Fields[column].ID
		bounds, isRecorded := f.Bounds.Column(id)
		return id > 0 && (!isRecorded || bounds.HasValues)
	})
}

// readAlike reports, from their footer, whether both sides take each leaf of two twins from the same place.
func (d *Diff) readAlike(ctx context.Context, old, current *manifest.File) (isAlike bool, err error) {
	if old.Object != current.Object {
		return false, nil
	}
	err = d.Old.Projection.withStoredFile(ctx, old, func(a *storedFile) error {
		return d.New.Projection.withStoredFile(ctx, current, func(b *storedFile) error {
			isAlike = slices.EqualFunc(a.plan, b.plan, func(x, y convert.Rule) bool {
				return x.Source == y.Source && x.ShapeOnly == y.ShapeOnly && reflect.DeepEqual(x.Constant, y.Constant)
			})
			return nil
		})
	})
	return isAlike, err
}

// livePositions returns the side's live rows, less those of the files whose twins have the very same deletion vector.
func (s *DiffSide) livePositions(ctx context.Context, other *DiffSide) (live RowSet, err error) {
	var differing []int
	for i := range s.Files {
		f := &s.Files[i]
		if j, hasTwin := s.Twins[i]; !hasTwin || !isSameBitmap(f.Bitmap, other.Files[j].Bitmap) || !isSameBitmap(f.Dropped, other.Files[j].Dropped) {
			differing = append(differing, i)
		}
	}
	live, store := RowSet{}, s.Projection.table.Store
	for _, i := range storage.Prefetching(ctx, store, differing, func(i int) []storage.Want { return Bitmaps.File(s.Files[i]) }) {
		positions, err := LivePositions(ctx, &s.Files[i], store)
		if err != nil {
			return nil, err
		}
		live.put(i, positions)
	}
	return live, nil
}

func isSameBitmap(a, b *manifest.Bitmap) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Object == b.Object && a.Offset == b.Offset && a.Checksum == b.Checksum && isSameBitmap(a.Under, b.Under)
}

// MatchOptions adjusts Diff.Match. Only NewSorter must be set.
type MatchOptions struct {
	NewSorter func() *spill.Sorter
	// Key lists the key columns. Without any, no row counts as updated.
	Key []int
	// Lineage, if set, gets a record for each matched row of the new side, as Matcher.Lineage does.
	Lineage *spill.Sorter
	// SkipsOld, if set, reports whether to go on without the rows of the old side that an error concerns. Several goroutines call it.
	SkipsOld func(error) bool
	Progress func(done, total int64)
}

// Match sets Matched and Updated of both sides, after FindUnshared. It reads the own rows, unless only one side has any.
func (d *Diff) Match(ctx context.Context, options MatchOptions) error {
	d.Old.Matched, d.Old.Updated, d.New.Matched, d.New.Updated = RowSet{}, RowSet{}, RowSet{}, RowSet{}
	if len(d.Old.Own) == 0 || len(d.New.Own) == 0 {
		return nil
	}
	coming, leaving := d.New.scan(ctx, d.New.Own, manifest.Insert), d.Old.scan(ctx, d.Old.Own, manifest.Delete)
	coming.Progress = base.CountProgress(options.Progress, d.Old.Own.Count()+d.New.Own.Count())
	leaving.Progress = coming.Progress
	noteIn := func(current, old RowSet) func(a, b RowID) {
		return func(a, b RowID) {
			current.Add(a)
			old.Add(b - NewRowID(len(d.New.Files), 0))
		}
	}
	m := Matcher{
		Scans: []*Scan{coming, leaving}, Key: options.Key, Lineage: options.Lineage,
		Cancel: noteIn(d.New.Matched, d.Old.Matched), Pair: noteIn(d.New.Updated, d.Old.Updated),
		Skips: func(scan int, err error) bool { return scan == 1 && options.SkipsOld != nil && options.SkipsOld(err) },
	}
	return m.Run(options.NewSorter())
}
