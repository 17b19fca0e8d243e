package mirror

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/meta"
)

// An append may auto-compact its new rows with older ones, and then the version has no file with just the new rows. Incremental readers
// need one. So the snapshot adds an echo: a data file with those rows, and a position delete file for all of them. A scan gets the rows
// from the compacted file alone. An incremental reader, which ignores deletes and existing files, gets them from the echo alone. The
// next snapshot removes both files.

// echo adds the echoes that an append needs. It reports whether the snapshot's added data files will then hold just the inserted rows.
func (b *builder) echo(ctx context.Context, entries []manifest.Entry) (isShown bool, _ error) {
	version, missing := b.commit.Version, b.commit.Inserted
	var mixed []*manifest.File
	for i := range entries {
		if f := &entries[i].File; isNew(f, version) {
			missing -= f.Rows
		} else if f.Written == version {
			mixed = append(mixed, f)
		}
	}
	if missing == 0 || b.commit.FilesIn == 0 { // a restore, a clone or a merge may insert a few rows of files of any size
		return missing == 0, nil
	}
	staged, err := b.stagedFiles(ctx, entries, mixed)
	if err != nil {
		return false, err
	}
	if b.borrows = manifest.RowsIn(staged) == missing; b.borrows {
		for i := 0; i < len(staged) && err == nil; i++ {
			var file spec.DataFile
			if file, _, err = b.dataFile(ctx, b.form, &staged[i], func(string) *spec.DataFile { return nil }); err == nil {
				err = b.addEcho(ctx, &staged[i], file)
			}
		}
		return true, err
	}
	for _, f := range mixed {
		rows, err := b.copyNewRows(ctx, f)
		if missing -= rows; err != nil {
			return false, err
		}
	}
	return missing == 0, nil
}

// stagedFiles returns the files that the commit wrote and then compacted into some others. They last as long as its changes do.
func (b *builder) stagedFiles(ctx context.Context, entries []manifest.Entry, into []*manifest.File) (staged []manifest.File, _ error) {
	if !b.offered.Covers(manifest.SpanOf(b.commit.Version - 1)) {
		return nil, nil
	}
	isCompacted, stays := map[string]bool{}, map[string]bool{}
	for _, f := range into {
		isCompacted[f.Partition.Key()] = true
	}
	for i := range entries {
		stays[entries[i].File.Object] = true
	}
	err := b.view(ctx, func(tx *meta.Tx, entry meta.Table) error {
		changes, err := tx.Changes(entry, b.commit)
		for _, c := range changes {
			if f := c.File; c.Only == nil && f.Bitmap == nil && isCompacted[f.Partition.Key()] && !stays[f.Object] {
				staged = append(staged, f)
			}
		}
		return err
	})
	return staged, err
}

// copyNewRows adds an echo that is a copy of the rows which the commit wrote to a file, and returns how many they are.
func (b *builder) copyNewRows(ctx context.Context, f *manifest.File) (int64, error) {
	stored, err := b.storedSchema(ctx, b.form, f)
	if err != nil || f.Lineage == nil {
		return 0, err
	}
	c, err := b.newCopier(b.form, f, stored)
	if err != nil {
		return 0, err
	}
	rows, err := c.projection.ServeAfter(ctx, *f, b.commit.Version-1)
	if rows == nil {
		return 0, err
	}
	file, err := c.copy(ctx, c.name(&f.Lineage.Slice, b.commit.ID), rows)
	if err != nil {
		return 0, err
	}
	return file.RecordCount, b.addEcho(ctx, f, file)
}

func (b *builder) addEcho(ctx context.Context, f *manifest.File, data spec.DataFile) error {
	all := roaring.New()
	all.AddRange(0, uint64(data.RecordCount))
	deletes, err := b.deleteFile(ctx, b.deletesName(f, f.Object, data.Path), &data, all)
	for _, file := range []spec.DataFile{data, deletes} {
		number := b.snapshot.SequenceNumber
		e := entry{spec.Entry{Status: spec.Added, SnapshotID: b.snapshot.ID, SequenceNumber: number, FileSequenceNumber: number, File: file}, noSeqs}
		b.counts.add(&e.Entry)
		appendEntry(&b.echoes[file.Content], e)
	}
	return err
}
