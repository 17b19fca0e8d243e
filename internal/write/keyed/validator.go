package keyed

import (
	"context"
	"maps"
	"slices"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/input"
	"lakefs-mount/internal/keyindex"
)

// An append's keys are checked for duplicates only at the start of its input. Checking all of them would take memory that
// grows with the input, and index lookups that are not in key order.
const (
	checkedRows    = 1 << 15
	checkedBatches = 256
)

// Validator finds the errors that a Writer would find in the rows of an input, and stores nothing. It is for one goroutine.
type Validator struct {
	extractor    *extractor
	firstPresent func(keys []string) string
	rows         int64
	batches      int
	seen         map[xxh3.Uint128]bool // the keys of an append; nil once they are no longer compared
}

// NewValidators adjusts a destination as a Writer does, and returns a function that starts a Validator at the first row.
// firstPresent returns the first of some sorted keys that the table has, or "".
func NewValidators(options Options, dest *input.Destination, firstPresent func(keys []string) string) (start func() *Validator, err error) {
	w, err := newWriter(options)
	if err != nil {
		return nil, err
	}
	w.Adjust(dest)
	return func() *Validator {
		v := &Validator{extractor: w.newExtractor(w.extractor.layout), firstPresent: firstPresent}
		if options.Mode == Append {
			v.seen = map[xxh3.Uint128]bool{}
		}
		return v
	}, nil
}

// Add checks the next rows. guessed marks the leaves whose values may not be the ones that will be stored.
func (v *Validator) Add(b *batch.Batch, guessed []bool) error {
	x := v.extractor
	if v.batches++; v.rows >= checkedRows || v.batches > checkedBatches || slices.ContainsFunc(x.keys, func(f field) bool { return guessed[f.leaf] }) {
		v.seen = nil
	}
	err := x.classify(b, v.rows)
	if v.rows += int64(b.Rows); err != nil || v.seen == nil {
		return err
	}
	return v.refuseDuplicates(b.Rows)
}

func (v *Validator) refuseDuplicates(rows int) (err error) {
	x, rowOf := v.extractor, make(map[string]int, rows)
	for row := range rows {
		if x.key, err = x.encode(x.key[:0], x.keys, row, "key"); err != nil {
			return err
		}
		hash := xxh3.Hash128(x.key)
		if v.seen[hash] {
			return x.options.duplicate(x.first+int64(row), x.key, true)
		}
		v.seen[hash], rowOf[string(x.key)] = true, row
	}
	if key := v.firstPresent(slices.Sorted(maps.Keys(rowOf))); key != "" {
		return x.options.duplicate(x.first+int64(rowOf[key]), []byte(key), false)
	}
	return nil
}

// FirstPresent returns the first of some sorted keys that a row of the table has, or "".
func (t Table) FirstPresent(ctx context.Context, keys []string) (string, error) {
	index, err := keyindex.Open(ctx, t.Revision.Pending, t.Runs)
	if err != nil {
		return "", err
	}
	defer func() { _ = index.Close() }()
	for _, key := range keys {
		entry, isPresent, err := index.Find([]byte(key))
		if isPresent = isPresent && !entry.IsTombstone(); isPresent {
			isPresent, err = t.Revision.MayContain(ctx, entry.Seq, entry.Row)
		}
		if err != nil {
			return "", err
		} else if isPresent {
			return key, nil
		}
	}
	return "", nil
}
