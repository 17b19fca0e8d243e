package keyed

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/input"
	"lakefs-mount/internal/keyindex"
)

// An append's keys are compared only at the start of its input. All of them would take memory that follows the input,
// and lookups that are not in key order.
const (
	screenedRows    = 1 << 15
	screenedBatches = 256
)

// Validator finds the faults that an Intake would find in the rows of an input, and stores nothing. It is for one goroutine.
type Validator struct {
	extractor *extractor
	firstHeld func(keys []string) string
	rows      int64
	batches   int
	seen      map[xxh3.Uint128]bool // the keys of an append; nil once they are no longer compared
}

// NewValidators adjusts a target as an Intake does, and returns what starts a Screen at the first row.
// firstHeld returns the first of some sorted keys that the table has, or "".
func NewValidators(options Options, target *input.Destination, firstHeld func(keys []string) string) (start func() *Validator, err error) {
	in, layout := &Writer{options: options}, options.Stage.Table
	if options.Mode >= Upsert {
		if in.loose, err = options.looseLayout(); err != nil {
			return nil, err
		}
		layout = in.loose
	}
	in.Adjust(target)
	return func() *Validator {
		s := &Validator{extractor: in.newExtractor(layout), firstHeld: firstHeld}
		if options.Mode == Append {
			s.seen = map[xxh3.Uint128]bool{}
		}
		return s
	}, nil
}

// Add checks the next rows. guessed marks the leaves whose values may not be the ones that will be stored.
func (s *Validator) Add(b *batch.Batch, guessed []bool) error {
	x := s.extractor
	if s.batches++; s.rows >= screenedRows || s.batches > screenedBatches || slices.ContainsFunc(x.keys, func(f field) bool { return guessed[f.leaf] }) {
		s.seen = nil
	}
	err := x.classify(b, s.rows)
	if s.rows += int64(b.Rows); err != nil || s.seen == nil {
		return err
	}
	return s.refuseTakenKeys(b.Rows)
}

func (s *Validator) refuseTakenKeys(rows int) (err error) {
	x, rowOf := s.extractor, make(map[string]int, rows)
	for row := range rows {
		if x.key, err = x.encode(x.key[:0], x.keys, row, "key"); err != nil {
			return err
		}
		hash := xxh3.Hash128(x.key)
		if s.seen[hash] {
			return s.taken(row, true)
		}
		s.seen[hash], rowOf[string(x.key)] = true, row
	}
	if key := s.firstHeld(slices.Sorted(maps.Keys(rowOf))); key != "" {
		return s.taken(rowOf[key], false)
	}
	return nil
}

func (s *Validator) taken(row int, repeats bool) error {
	x := s.extractor
	var values []string
	for _, key := range x.keys {
		value, _ := x.picker.Scalar(key.leaf, row)
		column := &x.columns[key.column].Field
		values = append(values, describeValue(column.Name, &column.Type, value))
	}
	return &RowError{Ordinal: x.first + int64(row), Err: &DuplicateKeyError{strings.Join(values, ", "), repeats}}
}

// FirstPresent returns the first of some sorted keys that a row of the table has, or "".
func (t Table) FirstPresent(ctx context.Context, keys []string) (string, error) {
	index, err := keyindex.Open(ctx, t.Revision.Pending, t.Runs)
	if err != nil {
		return "", err
	}
	defer func() { _ = index.Close() }()
	for _, key := range keys {
		entry, isHeld, err := index.Find([]byte(key))
		if isHeld = isHeld && !entry.IsTombstone(); isHeld {
			isHeld, err = t.Revision.MayContain(ctx, entry.Seq, entry.Row)
		}
		if err != nil {
			return "", err
		} else if isHeld {
			return key, nil
		}
	}
	return "", nil
}
