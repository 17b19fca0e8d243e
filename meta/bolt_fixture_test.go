package meta

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"lakefs-mount/meta/kv"
)

func newStore(t testing.TB) *BoltStore {
	t.Helper()
	dir := t.TempDir()
	if err := Create(t.Context(), dir); err != nil {
		t.Fatal(err)
	}
	return newBoltStore(dir)
}

// longKey makes a tall tree of few entries.
func longKey(i int) string { return fmt.Sprintf("%04d%s", i, strings.Repeat("k", 400)) }

const tallEntries = 60

// tallStore has a tree of height 3, a leaf of several pages, and free pages that hold older versions of live ones.
func tallStore(t *testing.T) (store *BoltStore, whole []byte) {
	store = newStore(t)
	for _, step := range []int{1, 17} {
		check(t, store.Update(t.Context(), func(tx kv.Tx) (err error) {
			for i := 0; i < tallEntries; i += step {
				err = errors.Join(err, put(tx, longKey(i), fmt.Sprint("value ", i, step)))
			}
			return errors.Join(err, put(tx, longKey(25), strings.Repeat("large", 2000)))
		}))
	}
	whole, err := os.ReadFile(store.path)
	check(t, err)
	return store, whole
}

// layout says where things are in a sound file. It shares no code with what it tests.
type layout struct {
	headers  []int         // offsets of the bytes that are not keys, values or slack
	links    map[int][]int // for the offset of each page id in a branch, the pages from the root to that branch
	live     []int
	free     []int
	freelist int // its offset
	height   int
}

func layoutOf(whole []byte) *layout {
	number := func(at int) int { return int(binary.NativeEndian.Uint64(whole[at:])) }
	count := func(at int) int { return int(binary.NativeEndian.Uint16(whole[at+10:])) }
	l := &layout{links: map[int][]int{}}
	header := func(at, size int) {
		for i := range size {
			l.headers = append(l.headers, at+i)
		}
	}
	var walk func(path []int)
	walk = func(path []int) {
		id := path[len(path)-1]
		at := id * pageBytes
		for i := range 1 + int(binary.NativeEndian.Uint32(whole[at+12:])) {
			l.live = append(l.live, id+i)
		}
		l.height = max(l.height, len(path))
		header(at, 16+16*count(at))
		for i := 0; whole[at+8] == 1 && i < count(at); i++ {
			l.links[at+24+16*i] = path
			walk(append(slices.Clip(path), number(at+24+16*i)))
		}
	}
	root := 0
	if number(pageBytes+64) > number(64) {
		root = pageBytes
	}
	header(0, 16)
	header(pageBytes, 16)
	buckets := number(root+32) * pageBytes
	header(buckets, 55)
	walk([]int{number(buckets + 39)})
	l.freelist = number(root+48) * pageBytes
	header(l.freelist, 16+8*count(l.freelist))
	for i := range count(l.freelist) {
		l.free = append(l.free, number(l.freelist+16+8*i))
	}
	return l
}
