package view

import (
	"context"
	"iter"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
)

// WantEnd returns what every reader of a data file or an index run needs first: its end, which has the footer or the root block.
func WantEnd(b *manifest.Blob) storage.Want {
	if b.Size <= storage.SmallBytes {
		return WantAll(b)
	}
	return storage.Want{Object: b.Object, Range: storage.Range{Offset: b.Size - 1, Size: 1}}
}

// WantAll returns what to prefetch of an object that will be read whole.
func WantAll(b *manifest.Blob) storage.Want {
	if b.Size > storage.MaxFirstRead {
		return WantEnd(b)
	}
	return storage.Want{Object: b.Object, Range: storage.Range{Size: b.Size}}
}

func wantSlice(s *manifest.Slice) storage.Want {
	return storage.Want{Object: s.Object, Range: storage.Range{Offset: s.Offset, Size: s.Size}}
}

// Reading says how much of a stored file a reader takes, and so what is worth prefetching.
type Reading int

// The values of Reading. Each includes the ones before it.
const (
	Bitmaps     Reading = iota // the deletion vector, other position sets and the row lineage
	SomeColumns                // the footer, or all of a small file
	AllColumns
)

// WithTracking may be added to a Reading. Only writers read the row tracking.
const WithTracking Reading = 1 << 4

// Selection returns what to prefetch for some rows. It returns nothing for an external file, which is not in the lake's store.
func (r Reading) Selection(s manifest.Selection) (wants []storage.Want) {
	if s.File.Foreign != nil {
		return nil
	}
	if r&WithTracking == 0 {
		s.File.Tracking = nil
	}
	switch r &^ WithTracking {
	case SomeColumns:
		wants = append(wants, WantEnd(&s.File.Blob))
	case AllColumns:
		wants = append(wants, WantAll(&s.File.Blob))
	}
	s.Slices(func(slice *manifest.Slice) { wants = append(wants, wantSlice(slice)) })
	return wants
}

// File returns what to prefetch for the live rows of a stored file.
func (r Reading) File(f manifest.File) []storage.Want {
	return r.Selection(manifest.Selection{File: f})
}

// Entry is File for a manifest entry.
func (r Reading) Entry(entry manifest.Entry) []storage.Want { return r.File(entry.File) }

// Served returns what to prefetch for a served file. Of a pack, that is only its start, as a pack prefetches its own stored files.
func (r Reading) Served(s *ServedFile) (wants []storage.Want) {
	const mostSelections = 16
	for _, rows := range s.rows[:min(len(s.rows), mostSelections)] {
		wants = append(wants, r.Selection(rows)...)
	}
	return wants
}

// Prefetching yields the relation's files in order, while the next ones are fetched.
func (r Relation) Prefetching(ctx context.Context, reading Reading) iter.Seq2[int, *ServedFile] {
	return storage.Prefetching(ctx, r.Projection.table.Store, r.Files, reading.Served)
}

// Store returns the store that the projection reads files from.
func (p *Projection) Store() storage.Store { return p.table.Store }

// WantsForSize returns what to prefetch for Size. That is nothing for a file whose size is known, or follows from its manifest entry.
func (s *ServedFile) WantsForSize() []storage.Want {
	if s.size.Load() > 0 || s.asStored() != nil || s.growth() != nil {
		return nil
	}
	return SomeColumns.Served(s)
}
