package meta

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/meta/kv"
)

// countingTx counts the entries that scans touch.
type countingTx struct {
	kv.Tx
	touched int
}

func (c *countingTx) Scan(from, to []byte, visit func(key, value []byte) error) error {
	return c.Tx.Scan(from, to, func(key, value []byte) error {
		c.touched++
		return visit(key, value)
	})
}

func TestEveryVersionHasItsManifestAtBoundedCost(t *testing.T) {
	const versions, mostLive = 600, 8
	rng := rand.New(rand.NewPCG(1, 3))
	table := Table{ID: "id", Head: versions - 1}
	dir := t.TempDir()
	check(t, Create(t.Context(), dir))
	check(t, newBoltStore(dir).Update(t.Context(), func(raw kv.Tx) error {
		counter := &countingTx{Tx: raw}
		tx := &Tx{counter}
		var live []manifest.Entry
		var model [][]int64
		for version := range int64(versions) {
			live = slices.DeleteFunc(live, func(r manifest.Entry) bool {
				ends := rng.Int64N(2+r.File.Seq%5*r.File.Seq%5*20) == 0
				if ends {
					check(t, tx.Retire(table.ID, r, version))
				}
				return ends
			})
			for len(live) < mostLive && rng.IntN(4) > 0 {
				table.LastSeq++
				live = append(live, manifest.Entry{File: manifest.File{Seq: table.LastSeq}, From: version})
				check(t, tx.PutManifestEntry(table.ID, live[len(live)-1]))
			}
			model = append(model, seqs(live))
		}

		for version, want := range model {
			counter.touched = 0
			records, err := tx.Manifest(table, int64(version))
			check(t, err)
			if !slices.Equal(seqs(records), want) {
				t.Fatalf("v%d has the files %v; want %v", version, seqs(records), want)
			}
			if counter.touched > 6*mostLive {
				t.Errorf("v%d takes %d entries to find %d", version, counter.touched, len(want))
			}
			for _, r := range records {
				if found, isIn, err := tx.ManifestEntryIn(table, r.File.Seq, int64(version)); err != nil || !isIn || found.To != r.To {
					t.Fatalf("file %d has the record %+v, %v; want %+v", r.File.Seq, found, err, r)
				}
			}
		}
		return nil
	}))
}

func seqs(records []manifest.Entry) (numbers []int64) {
	for _, r := range records {
		numbers = append(numbers, r.File.Seq)
	}
	return numbers
}

func TestAChangedValueIsFound(t *testing.T) {
	check(t, New(new(kv.Memory)).Update(t.Context(), func(tx *Tx) error {
		check(t, tx.PutTable(Table{Name: "t", Head: 3}))
		stored, err := tx.kv.Get(nameKey("t"))
		check(t, err)
		check(t, tx.kv.Put(nameKey("u"), stored))
		stored[slices.Index(stored, '3')] = '4'
		check(t, tx.kv.Put(nameKey("t"), stored))
		for _, name := range []string{"t", "u"} {
			if entry, _, err := tx.Table(name); !errors.Is(err, errDamaged) {
				t.Errorf("%s reads as %+v, %v", name, entry, err)
			}
		}
		return nil
	}))
}
