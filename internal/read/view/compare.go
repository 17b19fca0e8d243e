package view

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
)

// Comparison is the net difference between two versions, which may be of different tables.
type Comparison struct {
	*Diff
	Columns *Alignment
}

// Compare finds the rows that differ between two whole versions, by their key if they have the same key columns.
// A column whose type has changed is compared in its new type, unless some old value does not fit that.
func Compare(ctx context.Context, old, current Relation, aligner Aligner, options MatchOptions) (c *Comparison, err error) {
	for _, aligner.Casts = range []bool{true, false} {
		c = &Comparison{Columns: aligner.Align(old.Projection.table, current.Projection.table)}
		if c.Diff, err = c.Columns.Diff(old.storedFiles(), current.storedFiles()); err != nil {
			return nil, err
		}
		if options.Key, err = c.Columns.New.Key, c.FindUnshared(ctx); err == nil {
			err = c.Match(ctx, options)
		}
		if err == nil && c.Columns.MayMisfit && len(c.New.Own) == 0 { // Match has not tried the old values
			err = c.Old.Scan(ctx, c.Old.Own).Each(func(*batch.Batch) error { return nil })
		}
		if err == nil || !c.Columns.MayMisfit || storage.IsUnreachable(err) || ctx.Err() != nil {
			break
		}
	}
	return c, err
}

func (r Relation) storedFiles() (files []manifest.File) {
	for _, served := range r.Files {
		for i := range served.rows {
			files = append(files, served.rows[i].File)
		}
	}
	return files
}

// DiffRange is the two versions of a folder in diff/. From is -1 for a table with no rows.
type DiffRange struct{ From, To int64 }

func (r DiffRange) String() string {
	if r.From < 0 {
		return fmt.Sprint("to-v", r.To)
	}
	return fmt.Sprint("v", r.From, "-to-v", r.To)
}

// ParseDiffFileName parses the name of a file from Comparison.Serve. It returns the file's range, and its number in the folder.
func ParseDiffFileName(name string) (r DiffRange, number int, ok bool) {
	_, err := fmt.Sscanf(name, namePrefix+"v%d-to-v%d-%d.", &r.From, &r.To, &number)
	if err != nil {
		r.From = -1
		_, err = fmt.Sscanf(name, namePrefix+"to-v%d-%d.", &r.To, &number)
	}
	return r, number, err == nil && r.To >= 0 && number >= 0 && strings.HasPrefix(name, fmt.Sprintf("%s%s-", namePrefix, r))
}

// Serve returns the differences between two versions of one table in the columns of a ChangesFolder, as if the version r.To
// had made them all at a time. The relation has at least one file. A file has rows of only one of the versions.
func (c *Comparison) Serve(r DiffRange, time int64) (served Relation, err error) {
	if served.Projection, err = NewProjection(c.Columns.New, ChangesFolder); err != nil {
		return served, err
	}
	older, err := NewProjection(c.Columns.Old, ChangesFolder)
	if err != nil {
		return served, err
	}
	// The old version's files are read by their own fields, but all files of a folder have one footer.
	older.footer, older.isOlder = served.Projection.footer, true
	older.fingerprint = xxh3.Hash(fmt.Append(nil, older.fingerprint, served.Projection.fingerprint, older.table.History))

	leaving, coming := c.Old.Changes(manifest.Delete, manifest.Preimage), c.New.Changes(manifest.Insert, manifest.Postimage)
	for _, changes := range [][]manifest.Selection{leaving, coming} {
		for i := range changes {
			changes[i].Version, changes[i].Time = r.To, time
		}
	}
	if served.Files = slices.Concat(older.pack(leaving), served.Projection.pack(coming)); len(served.Files) == 0 {
		served.Files = []*ServedFile{served.Projection.Empty()}
	}
	for i, file := range served.Files {
		file.number = fmt.Sprintf("%s-%05d", r, i)
	}
	return served, nil
}

// IsOlder reports whether a file from Comparison.Serve has rows of the old version.
func (s *ServedFile) IsOlder() bool { return s.projection.isOlder }

// Changes selects the side's rows that differ, in the order of their files: as paired if the other side has their key, and otherwise as single.
func (s *DiffSide) Changes(single, paired string) (changes []manifest.Selection) {
	unpaired := s.Unpaired()
	for number, f := range s.Files {
		if rows := s.Updated[number]; rows != nil {
			changes = append(changes, SelectionOf(f, paired, rows))
		}
		if rows := unpaired[number]; rows != nil {
			changes = append(changes, SelectionOf(f, single, rows))
		}
	}
	return changes
}

// SelectionOf selects live rows of a file, and stores nothing. The caller must not change positions afterwards.
func SelectionOf(f manifest.File, change string, positions *roaring.Bitmap) manifest.Selection {
	s := manifest.Selection{File: f, Change: change, Rows: int64(positions.GetCardinality())}
	if s.Rows > 0 && s.Rows < f.Rows {
		s.Only = BitmapOf(positions)
	}
	return s
}
