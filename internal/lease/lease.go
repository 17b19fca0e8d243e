// Package lease lets the processes of one machine tell each other what they are using.
//
// A lease is on a range of numbers under a name. It is a lock on a range of a folder's bytes, so it
// needs no right to write and no room on the disk, and the kernel ends it with its process. Leases
// never wait for each other. Two names may share their ranges, so a lease can be seen where there is none, but never missed.
package lease

import (
	"errors"
	"os"
	"sync"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"lakefs-mount/internal/spans"
)

// Board is the folder on which leases are taken.
type Board string

const (
	numberBits = 36
	// Most is the greatest number that can be leased.
	Most = 1<<numberBits - 1
)

func start(name string) int64 { return int64(xxh3.HashString(name)>>(numberBits+1)) << numberBits }

func (b Board) lock(folder *os.File, command int, lock *unix.Flock_t) error {
	if err := unix.FcntlFlock(folder.Fd(), command, lock); err != nil {
		return &os.PathError{Op: "lease", Path: string(b), Err: err}
	}
	return nil
}

// Taken returns the numbers of a name that anyone has leased.
func (b Board) Taken(name string) (taken spans.Set, err error) {
	folder, err := os.Open(string(b))
	if err != nil {
		return nil, err
	}
	defer func() { _ = folder.Close() }()
	for unknown := []spans.Span{{Last: Most}}; len(unknown) > 0; unknown = unknown[1:] {
		asked := unknown[0]
		lock := unix.Flock_t{Type: unix.F_WRLCK, Start: start(name) + asked.First, Len: asked.Last - asked.First + 1}
		if err := b.lock(folder, unix.F_OFD_GETLK, &lock); err != nil {
			return nil, err
		}
		if lock.Type == unix.F_UNLCK {
			continue
		}
		found := spans.Span{First: max(lock.Start-start(name), asked.First), Last: asked.Last}
		if lock.Len > 0 {
			found.Last = min(lock.Start-start(name)+(lock.Len-1), asked.Last)
		}
		taken.Add(found)
		unknown = append(unknown, spans.Set{found}.Missing(asked)...)
	}
	return taken, nil
}

// Holder has some leases, which end together. Its zero value has none, and it may be used from several goroutines.
type Holder struct {
	mutex   sync.Mutex
	folders map[Board]*heldFolder
}

type heldFolder struct {
	*os.File
	taken map[string]spans.Set
}

// Take adds a lease. Someone who may not even list the folder goes without.
func (h *Holder) Take(b Board, name string, span spans.Span) error {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	folder := h.folders[b]
	if folder == nil {
		file, err := os.Open(string(b))
		if errors.Is(err, os.ErrPermission) {
			return nil
		} else if err != nil {
			return err
		}
		if folder = (&heldFolder{file, map[string]spans.Set{}}); h.folders == nil {
			h.folders = map[Board]*heldFolder{}
		}
		h.folders[b] = folder
	}
	err := b.lock(folder.File, unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_RDLCK, Start: start(name) + span.First, Len: span.Last - span.First + 1})
	if taken := folder.taken[name]; err == nil {
		taken.Add(span)
		folder.taken[name] = taken
	}
	return err
}

// Has reports whether the holder has leased all of a span.
func (h *Holder) Has(b Board, name string, span spans.Span) bool {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return h.folders[b] != nil && h.folders[b].taken[name].Covers(span)
}

// Release ends the leases. The holder may take others.
func (h *Holder) Release() {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for b, folder := range h.folders {
		_ = b.lock(folder.File, unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK}) // a child that is being started shares it until its exec
		_ = folder.Close()
	}
	h.folders = nil
}
