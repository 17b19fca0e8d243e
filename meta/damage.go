package meta

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"lakefs-mount/internal/manifest"
)

// BadEntry describes an entry that fails its checksum. Table and Versions come from the entry's key, which may be the damaged part.
type BadEntry struct {
	Err      error
	Table    string           // an id, or "" if the entry belongs to no table
	Versions manifest.SpanSet // empty if the entry concerns no particular versions
	// IsLookup means that RebuildLookups repairs the entry.
	IsLookup bool
}

// Problem returns the description of the damage in an error, without the advice.
func Problem(err error) string { return strings.TrimPrefix(err.Error(), string(errDamaged)+": ") }

var lookupKinds = []byte{kindFile, kindNewest, kindSmall}

// BadEntries visits every entry of the lake that fails its checksum. Inline objects are verified as files are.
func (db *DB) BadEntries(ctx context.Context, visit func(BadEntry)) error {
	return Walk{DB: db}.eachEntry(ctx, key{}, nil, func(k key, stored []byte) error {
		if _, err := DecodeEntry[json.RawMessage](k, stored); err != nil && k[0] != kindInline {
			visit(describeBad(k, err))
		}
		return nil
	})
}

func describeBad(k key, err error) BadEntry {
	const idEnd = 1 + 32
	bad := BadEntry{Err: err}
	if len(k) < idEnd || !slices.Contains(tableKinds, k[0]) {
		return bad
	}
	bad.Table, bad.IsLookup = string(k[1:idEnd]), slices.Contains(lookupKinds, k[0])
	var numbers []int64
	for rest := k[idEnd:]; len(rest) >= 8; rest = rest[8:] {
		numbers = append(numbers, int64(binary.BigEndian.Uint64(rest)%manifest.Forever))
	}
	switch kind := k[0]; {
	case len(numbers) == 0:
	case kind == kindCommit || kind == kindChange:
		bad.Versions.Add(manifest.SpanOf(numbers[0]))
	case kind == kindLive || kind == kindDefinition:
		bad.Versions.Add(manifest.Span{First: numbers[0], Last: manifest.Forever})
	case kind == kindRetired && len(numbers) == 4:
		bad.Versions.Add(manifest.Span{First: numbers[1], Last: numbers[3] - 1})
	}
	return bad
}

// HasLookups reports whether the lookup entries lead to a stored manifest entry.
func (tx *Tx) HasLookups(t Table, r manifest.Entry) bool {
	found, _, err := tx.ManifestEntrySince(t, r.File.Seq, r.File.Revised)
	if err == nil && found.From == r.From && r.To == 0 {
		found, _, err = tx.ManifestEntryIn(t, r.File.Seq, t.Head)
	}
	return err == nil && found.From == r.From && found.File.Seq == r.File.Seq
}

// RebuildLookups derives all of a table's lookup entries again from its manifest entries.
func (tx *Tx) RebuildLookups(table string) error {
	live, liveErr := collectAll[manifest.Entry](tx, tableKey(kindLive, table))
	retired, retiredErr := collectAll[manifest.Entry](tx, tableKey(kindRetired, table))
	entries, err := slices.Concat(live, retired), cmp.Or(liveErr, retiredErr)
	for _, kind := range lookupKinds {
		err = errors.Join(err, tx.deleteAll(tableKey(kind, table)))
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		err = tx.PutManifestEntry(table, entries[i])
	}
	return err
}
