package meta

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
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
		tx := NewTx(counter)
		var live []manifest.Entry
		var model [][]int64
		for version := range int64(versions) {
			live = slices.DeleteFunc(live, func(r manifest.Entry) bool {
				ends := rng.Int64N(2+r.File.Seq%5*r.File.Seq%5*20) == 0
				if ends {
					check(t, tx.Retire(table, r, version))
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
		stored, err := tx.kv.Get(Table{Name: "t"}.nameKey())
		check(t, err)
		check(t, tx.kv.Put(Table{Name: "u"}.nameKey(), stored))
		stored[slices.Index(stored, '3')] = '4'
		check(t, tx.kv.Put(Table{Name: "t"}.nameKey(), stored))
		for _, name := range []string{"t", "u"} {
			if entry, _, err := tx.Table(name); !errors.Is(err, errDamaged) {
				t.Errorf("%s reads as %+v, %v", name, entry, err)
			}
		}
		return nil
	}))
}

// A later release may write these into format 8. Reading them as today's entries would misplace rows.
func TestFeaturesOfALaterReleaseAreRefused(t *testing.T) {
	db := New(new(kv.Memory))
	check(t, db.Update(t.Context(), func(tx *Tx) error {
		return tx.PutDefinition("a", Definition{Partitioning: []PartitionField{{1, "day"}}})
	}))
	walk := Walk{DB: db, Table: "a", SkipsDamage: true}
	err := walk.Definitions(t.Context(), func(Definition) error { return nil })
	if err == nil || errors.Is(err, errDamaged) || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("got %v", err)
	}
}

// commitFile saves a version that adds one file and, from v100 on, retires the oldest live file.
func commitFile(tx *Tx, table *Table) error {
	table.Head++
	entryOf := func(version int64) manifest.Entry {
		return manifest.Entry{File: manifest.File{Seq: version, Rows: 1}, From: version}
	}
	err := errors.Join(tx.PutManifestEntry(table.ID, entryOf(table.Head)), tx.PutCommit(table.ID, Commit{Version: table.Head}), tx.PutTable(*table))
	if table.Head > 100 {
		err = errors.Join(err, tx.Retire(*table, entryOf(table.Head-100), table.Head))
	}
	return err
}

func BenchmarkLongHistory(b *testing.B) {
	db, table := New(newStore(b)), Table{ID: strings.Repeat("0", 32), Name: "t"}
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	must(db.Update(b.Context(), func(tx *Tx) (err error) {
		for table.Head < 10_000 && err == nil {
			err = commitFile(tx, &table)
		}
		return err
	}))
	b.Run("read an old manifest", func(b *testing.B) {
		for b.Loop() {
			must(db.View(b.Context(), func(tx *Tx) error {
				_, err := tx.Manifest(table, 5000)
				return err
			}))
		}
	})
	b.Run("commit", func(b *testing.B) {
		for b.Loop() {
			must(db.Update(b.Context(), func(tx *Tx) error { return commitFile(tx, &table) }))
		}
	})
}
