package write

import (
	"context"
	"math/bits"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/meta"
)

// fileFinder finds the manifest entries of the version that a write builds on, by the Seq that the key index gives.
//
// It looks each file up on its own, since a write must not cost what the table holds. On servers each lookup is a round trip, and so is
// each deletion vector. So once a write has touched a fair share of the files there, it reads all their entries and vectors at once.
type fileFinder struct {
	txn     *Txn
	state   State
	lookups int
	all     map[int64]manifest.Entry // nil until they have been read
}

func (f *fileFinder) find(ctx context.Context, seq int64) (r manifest.Entry, found bool, err error) {
	const leastLookups, filesPerLookup = 4, 32
	l, entry := f.txn.Table.Lake, f.state.Entry
	if f.lookups++; f.all == nil && l.Settings.HasServers() && f.lookups >= leastLookups && bits.OnesCount(uint(f.lookups)) == 1 {
		if err := f.readAllIfFew(ctx, filesPerLookup*f.lookups); err != nil {
			return r, false, err
		}
	}
	if f.all != nil {
		r, found = f.all[seq]
		return r, found, nil
	}
	err = l.View(ctx, func(tx *meta.Tx) (err error) {
		r, found, err = tx.ManifestEntryIn(entry, seq, entry.Head)
		return err
	})
	return r, found, err
}

func (f *fileFinder) readAllIfFew(ctx context.Context, most int) error {
	var entries []manifest.Entry
	err := f.txn.Table.View(ctx, func(tx *meta.Tx, now meta.Table) error { // a dry run has no lock, so the table may have moved on
		hasMore, err := tx.HasMoreFiles(now, most)
		if err == nil && !hasMore {
			entries, err = lake.VerifiedManifest(tx, now, f.state.Commit)
		}
		return err
	})
	if err != nil || entries == nil {
		return err
	}
	f.all = map[int64]manifest.Entry{}
	var wants []storage.Want
	for _, r := range entries {
		f.all[r.File.Seq], wants = r, append(wants, view.Bitmaps.Entry(r)...)
	}
	storage.Prefetch(ctx, f.txn.Pending, wants)
	return nil
}
