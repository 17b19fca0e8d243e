package meta

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"lakefs-mount/meta/kv"
)

func wantFiles(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	check(t, err)
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the folder holds %q; want %q", got, want)
	}
}

func statOf(t *testing.T, path string) (stat unix.Stat_t) {
	t.Helper()
	check(t, unix.Stat(path, &stat))
	return stat
}

const nobody = 65534

// asNobody calls fn with the access to files of a user who owns nothing.
func asNobody(t *testing.T, dir string, fn func()) {
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	check(t, os.Chmod(filepath.Dir(dir), 0o777))
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	check(t, unix.Setfsuid(nobody))
	defer func() { check(t, unix.Setfsuid(0)) }()
	fn()
}

func TestSharedLockOfSomeoneWhoMayOnlyRead(t *testing.T) {
	store := newStore(t)
	db, dir := New(store), store.beside("")
	check(t, os.Chmod(dir, 0o755))
	end, err := db.Lock(t.Context(), "private")
	check(t, err)
	end()
	check(t, os.Chmod(store.beside("private.lock"), 0o600))
	asNobody(t, dir, func() {
		end, err := db.SharedLock(t.Context(), "unused")
		check(t, err)
		end()
		_, lockErr := db.Lock(t.Context(), "unused")
		_, sharedErr := db.SharedLock(t.Context(), "private")
		if !errors.Is(lockErr, unix.EACCES) || !errors.Is(sharedErr, unix.EACCES) {
			t.Errorf("a lock gives %v, and one whose file is unreadable %v", lockErr, sharedErr)
		}
	})
	db.ForgetLock("private")
	wantFiles(t, dir, "gate.lock", "meta.db", "meta.lock", "reserve")
}

func TestScrubLeavesNoOldBytes(t *testing.T) {
	store := newStore(t)
	want := map[string]string{"replaced": "plain"}
	for i := range 40 { // more than one batch
		want[fmt.Sprint(i)] = strings.Repeat("v", batchBytes/30)
	}
	putAll(t, store, map[string]string{"secret key": "1", "replaced": strings.Repeat("secret", 9000)})
	putAll(t, store, want)
	check(t, store.Update(t.Context(), func(tx kv.Tx) error { return tx.Delete([]byte("secret key")) }))
	holdsSecret := func() bool {
		whole, err := os.ReadFile(store.path)
		check(t, err)
		return bytes.Contains(whole, []byte("secret"))
	}
	if !holdsSecret() {
		t.Fatal("there is nothing to scrub")
	}
	for _, suffix := range []string{rewriteSuffix, copySuffix} {
		check(t, os.WriteFile(store.path+suffix, []byte("a secret that a crash left"), 0o666))
	}
	dir := filepath.Dir(store.path)
	for path, mode := range map[string]os.FileMode{filepath.Dir(dir): 0o755, dir: 0o755, store.path: 0o640} {
		check(t, os.Chmod(path, mode))
		_ = os.Chown(path, 123, 456) // only root can
	}
	before := statOf(t, store.path)

	check(t, New(store).Scrub(t.Context()))
	if holdsSecret() {
		t.Error("the file holds old bytes")
	}
	if after := statOf(t, store.path); after.Mode != before.Mode || after.Uid != before.Uid || after.Gid != before.Gid {
		t.Errorf("the file has mode %o and owner %d:%d", after.Mode, after.Uid, after.Gid)
	}
	wantFiles(t, store.beside(""), "gate.lock", "meta.db", "meta.lock", "reserve")
	wantEntries(t, store, want)
	check(t, store.Verify(t.Context()))
}

func TestScrubDoesNotShutTheOwnerOut(t *testing.T) {
	store := newStore(t)
	dir := store.beside("")
	for path, mode := range map[string]os.FileMode{dir: 0o777, store.path: 0o644, store.lock.Gate: 0o644, store.lock.Path: 0o644} {
		check(t, os.Chmod(path, mode))
	}
	asNobody(t, dir, func() {
		if err := store.Scrub(t.Context()); !errors.Is(err, unix.EPERM) {
			t.Errorf("Scrub gives %v", err)
		}
	})
	wantFiles(t, dir, "gate.lock", "meta.db", "meta.lock", "reserve")
	check(t, os.Chmod(store.path, 0o666))
	asNobody(t, dir, func() { check(t, store.Scrub(t.Context())) })
}

func TestCopyIsInstalledOnlyIfAccepted(t *testing.T) {
	eachStore(t, func(t *testing.T, source kv.Store) {
		dir := filepath.Join(t.TempDir(), "lake", "_meta")
		target, first, second := newBoltStore(dir), map[string]string{"a": "1"}, map[string]string{"a": "2"}
		putAll(t, source, first)
		_, err := New(source).CopyTo(t.Context(), dir) // as if it had crashed
		check(t, err)
		installed, err := New(source).CopyTo(t.Context(), dir)
		check(t, err)
		putAll(t, source, second)
		refusal := errors.New("another lake")
		check(t, installed.Install(t.Context(), func(*Tx) error { return refusal }))
		wantEntries(t, target, first)
		before, err := target.Revision(t.Context())
		check(t, err)

		next, err := New(source).CopyTo(t.Context(), dir)
		check(t, err)
		installed.Discard()
		err = next.Install(t.Context(), func(old *Tx) error {
			if value, err := old.kv.Get([]byte("a")); string(value) != "1" {
				t.Errorf("accept sees %q, %v", value, err)
			}
			wantEntries(t, next.DB.store, second)
			return refusal
		})
		if !errors.Is(err, refusal) {
			t.Errorf("Install gives %v", err)
		}
		wantEntries(t, target, first)
		check(t, next.Install(t.Context(), func(*Tx) error { return nil }))
		wantEntries(t, target, second)
		if after, err := target.Revision(t.Context()); err != nil || after == before {
			t.Errorf("the revision stays %d, %v", after, err)
		}

		unwanted, err := New(source).CopyTo(t.Context(), dir)
		check(t, err)
		unwanted.Discard()
		if unwanted.Install(t.Context(), func(*Tx) error { return nil }) == nil {
			t.Error("a discarded copy is installed")
		}
		wantFiles(t, dir, "gate.lock", "meta.db", "meta.lock")
	})
}

func TestReserveTakesRealSpace(t *testing.T) {
	store := newStore(t)
	db, path := New(store), store.beside(reserveName)
	wantReserve := func() {
		t.Helper()
		if stat := statOf(t, path); stat.Blocks*512 < reserveBytes {
			t.Errorf("the reserve has %d blocks", stat.Blocks)
		}
	}
	wantReserve()
	check(t, errors.Join(os.Truncate(path, 0), os.Truncate(path, reserveBytes)))
	db.SetReserve(true)
	wantReserve()
	db.SetReserve(false)
	wantFiles(t, store.beside(""), "gate.lock", "meta.db", "meta.lock")
	db.SetReserve(true)
	wantReserve()
}

func TestAFullDiskShowsThroughBoltsText(t *testing.T) {
	flat := errors.New("file sync error: sync meta.db: " + unix.ENOSPC.Error())
	if err := withErrno(flat); !errors.Is(err, unix.ENOSPC) || err.Error() != flat.Error() {
		t.Errorf("got %v", err)
	}
}
