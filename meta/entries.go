package meta

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"

	fastjson "github.com/go-json-experiment/json"

	"lakefs-mount/internal/manifest"
)

// key is a letter for the kind of entry, followed by parts that sort as their values do.
type key []byte

func tableKey(kind byte, id string) key { return append(key{kind}, id...) }

func (k key) with(numbers ...int64) key {
	k = k[:len(k):len(k)]
	for _, n := range numbers {
		k = binary.BigEndian.AppendUint64(k, uint64(n))
	}
	return k
}

func (k key) lastNumber() int64 { return int64(binary.BigEndian.Uint64(k[len(k)-8:])) }

// end returns the first key after all keys that start with k. The last byte of k must be text.
func (k key) end() key { return append(k[:len(k)-1:len(k)-1], k[len(k)-1]+1) }

func (k key) withText(text string) key { return append(k[:len(k):len(k)], text...) }

// checksum covers the key too, so one entry's value cannot pass for another's.
func checksum(k key, body []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(k), crc32.IEEETable, body)
}

func isIntact(k key, stored []byte) bool {
	end := len(stored) - crc32.Size
	return end >= 0 && binary.BigEndian.Uint32(stored[end:]) == checksum(k, stored[:end])
}

// EncodeEntry returns the bytes that are stored under a key: the value's JSON, and a checksum.
func EncodeEntry(k []byte, value any) ([]byte, error) {
	body, err := json.Marshal(value)
	return binary.BigEndian.AppendUint32(body, checksum(k, body)), err
}

func (tx *Tx) put(k key, value any) error {
	stored, err := EncodeEntry(k, value)
	if err != nil {
		return err
	}
	return tx.kv.Put(k, stored)
}

// DecodeEntry verifies and parses stored bytes. It refuses an entry that uses a feature which this release lacks.
func DecodeEntry[T any](k, stored []byte) (value T, err error) {
	err = decodeInto(&value, k, stored)
	return value, err
}

func decodeInto(value any, k, stored []byte) (err error) {
	end := len(stored) - crc32.Size
	if !isIntact(k, stored) {
		return fmt.Errorf("%w: entry %.60q does not match its checksum", errDamaged, k)
	}
	if entry, isManifestEntry := value.(*manifest.Entry); isManifestEntry {
		err = entry.DecodeJSON(stored[:end])
	} else {
		err = fastjson.Unmarshal(stored[:end], value)
	}
	if err != nil {
		return fmt.Errorf("%w: entry %.60q: %w", errDamaged, k, err)
	}
	if entry, isTable := value.(interface{ fillDefaults() }); isTable {
		entry.fillDefaults()
	}
	if entry, hasFeatures := value.(interface{ checkSupported() error }); hasFeatures {
		return entry.checkSupported()
	}
	return nil
}

func find[T any](tx *Tx, k key) (value T, found bool, err error) {
	stored, err := tx.kv.Get(k)
	if err != nil || stored == nil {
		return value, false, err
	}
	value, err = DecodeEntry[T](k, stored)
	return value, err == nil, err
}

// get reads an entry that another entry refers to. A missing entry is damage.
func get[T any](tx *Tx, k key) (T, error) {
	value, found, err := find[T](tx, k)
	if err == nil && !found {
		err = fmt.Errorf("%w: entry %.60q is missing", errDamaged, k)
	}
	return value, err
}

// collect appends the values in [from, to) whose keys pass keep. A nil keep passes all.
func collect[T any](tx *Tx, values []T, from, to key, keep func(key) bool) ([]T, error) {
	err := tx.kv.Scan(from, to, func(k, stored []byte) error {
		if keep != nil && !keep(k) {
			return nil
		}
		if len(values) == cap(values) {
			values = slices.Grow(values, len(values)) // append would copy a long manifest five times over
		}
		values = append(values, *new(T))
		return decodeInto(&values[len(values)-1], k, stored)
	})
	return values, err
}

// collectAll returns the values whose keys start with a prefix.
func collectAll[T any](tx *Tx, prefix key) ([]T, error) {
	return collect[T](tx, nil, prefix, prefix.end(), nil)
}

var errScanDone = errors.New("the scan has gone far enough")

// scanFirst visits the first entries in [from, to), up to a limit.
func (tx *Tx) scanFirst(from, to key, most int, visit func(k key, stored []byte) error) error {
	err := tx.kv.Scan(from, to, func(k, stored []byte) error {
		if most--; most == 0 {
			return cmp.Or(visit(k, stored), errScanDone)
		}
		return visit(k, stored)
	})
	if errors.Is(err, errScanDone) {
		return nil
	}
	return err
}

func collectFirst[T any](tx *Tx, from, to key, most int) (values []T, err error) {
	err = tx.scanFirst(from, to, most, func(k key, stored []byte) error {
		value, err := DecodeEntry[T](k, stored)
		values = append(values, value)
		return err
	})
	return values, err
}

// firstKeys returns the first keys in [from, to), up to a limit.
func (tx *Tx) firstKeys(from, to key, most int) (keys []key, err error) {
	err = tx.scanFirst(from, to, most, func(k key, _ []byte) error {
		keys = append(keys, slices.Clone(k))
		return nil
	})
	return keys, err
}

// deleteFirst removes the first entries in [from, to), up to a limit, and counts them.
func (tx *Tx) deleteFirst(from, to key, most int) (int, error) {
	keys, err := tx.firstKeys(from, to, most)
	for i := 0; i < len(keys) && err == nil; i++ {
		err = tx.kv.Delete(keys[i])
	}
	return len(keys), err
}

// deleteAll removes the entries whose keys start with a prefix.
func (tx *Tx) deleteAll(prefix key) error {
	_, err := tx.deleteFirst(prefix, prefix.end(), math.MaxInt)
	return err
}
