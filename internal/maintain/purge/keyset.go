package purge

import (
	"cmp"
	"hash/maphash"
	"slices"
)

// KeySet holds keys as 128 bits each, under seeds that nobody can know. Its zero value is empty.
type KeySet struct {
	digests  []digest
	isSorted bool
}

type digest [2]uint64

var seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func digestOf(key []byte) digest {
	return digest{maphash.Bytes(seeds[0], key), maphash.Bytes(seeds[1], key)}
}

func compare(a, b digest) int { return cmp.Or(cmp.Compare(a[0], b[0]), cmp.Compare(a[1], b[1])) }

// Add puts a key in the set.
func (s *KeySet) Add(key []byte) { s.digests, s.isSorted = append(s.digests, digestOf(key)), false }

// Has reports whether the set has a key.
func (s *KeySet) Has(key []byte) bool {
	if !s.isSorted {
		slices.SortFunc(s.digests, compare)
		s.digests, s.isSorted = slices.Compact(s.digests), true
	}
	_, found := slices.BinarySearchFunc(s.digests, digestOf(key), compare)
	return found
}
