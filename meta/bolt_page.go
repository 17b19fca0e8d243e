package meta

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"sort"
)

const (
	pageBytes    = 4096
	headerBytes  = 16
	elementBytes = 16
	idBytes      = 8
)

// The kinds of page.
const (
	branchPage   = 0x01
	leafPage     = 0x02
	metaPage     = 0x04
	freelistPage = 0x10
)

var native = binary.NativeEndian

func badPage(id uint64, problem string) error {
	return fmt.Errorf("%w: page %d of meta.db %s", errDamaged, id, problem)
}

// below reports whether key precedes limit. A nil limit is past all keys.
func below(key, limit []byte) bool { return limit == nil || bytes.Compare(key, limit) < 0 }

// page is the bytes of one of bbolt's pages, which has no checksum. In a branch or a leaf, the
// header is followed by an element for each entry, and then by the keys and values, with no gaps.
type page []byte

func (p page) id() uint64   { return native.Uint64(p) }
func (p page) kind() uint16 { return native.Uint16(p[8:]) }
func (p page) count() int   { return int(native.Uint16(p[10:])) }

// span returns how many pages of the file the page occupies.
func (p page) span() uint64 { return 1 + uint64(native.Uint32(p[12:])) }

// bounds gives the offsets of an entry's key, its value and its end.
func (p page) bounds(i int) (key, value, end uint64) {
	at := headerBytes + i*elementBytes
	element := p[at : at+elementBytes]
	if p.kind() == branchPage {
		key = uint64(at) + uint64(native.Uint32(element))
		value = key + uint64(native.Uint32(element[4:]))
		return key, value, value
	}
	key = uint64(at) + uint64(native.Uint32(element[4:]))
	value = key + uint64(native.Uint32(element[8:]))
	return key, value, value + uint64(native.Uint32(element[12:]))
}

func (p page) key(i int) []byte {
	key, value, _ := p.bounds(i)
	return p[key:value]
}

func (p page) lastKey() []byte { return p.key(p.count() - 1) }

// child returns the id of a branch page's child.
func (p page) child(i int) uint64 { return native.Uint64(p[headerBytes+i*elementBytes+8:]) }

// size returns how many bytes of the page are used.
func (p page) size() uint64 {
	if p.count() == 0 {
		return headerBytes
	}
	_, _, end := p.bounds(p.count() - 1)
	return end
}

// wellFormed reports whether p is a branch page, or a leaf whose entries have these flags, and whether its entries are in order
// and lie within it. It runs for every page that a transaction reads, so it avoids calling bounds.
func (p page) wellFormed(flags uint32) bool {
	leaf, keysAt := p.kind() == leafPage, headerBytes+p.count()*elementBytes
	if !leaf && p.kind() != branchPage || keysAt > len(p) {
		return false
	}
	var previous []byte
	next := uint64(keysAt)
	for at := headerBytes; at < keysAt; at += elementBytes {
		element := (*[elementBytes]byte)(p[at:])
		offset, keyBytes, valueBytes := native.Uint32(element[:]), native.Uint32(element[4:]), uint32(0)
		if leaf {
			if native.Uint32(element[:]) != flags {
				return false
			}
			offset, keyBytes, valueBytes = native.Uint32(element[4:]), native.Uint32(element[8:]), native.Uint32(element[12:])
		}
		value := next + uint64(keyBytes)
		end := value + uint64(valueBytes)
		if uint64(at)+uint64(offset) != next || end > uint64(len(p)) || bytes.Compare(previous, p[next:value]) >= 0 {
			return false
		}
		previous, next = p[next:value], end
	}
	return true
}

// search counts the entries whose keys are less than key. With orEqual, it also counts an equal key.
func (p page) search(key []byte, orEqual bool) int {
	return sort.Search(p.count(), func(i int) bool {
		order := bytes.Compare(p.key(i), key)
		return order > 0 || order == 0 && !orEqual
	})
}
