package versions

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/storage"
	"lakefs-mount/meta/kv"
)

// fault is how a disk fails.
type fault string

const (
	oneError fault = "an error"    // of one step
	fullDisk fault = "a full disk" // every step that takes room, from one on
	doubt    fault = "doubt"       // one Update takes effect, but fails and is not durable
)

// disk is a lake's objects and metadata in memory. It fails at a chosen step, and knows what a crash would leave.
type disk struct {
	storage.Store // nil; a lake does not call its other methods

	mutex   sync.Mutex
	objects map[string]*simulatedObject
	meta    simulatedMeta
	saved   map[string][]byte // the metadata that is durable

	inlining inlining // of the lakes on the disk

	syncs syncs

	fault         fault
	steps, failAt int
	afterChange   func() // called with the mutex
}

// syncs counts what a real disk would be waited for.
type syncs struct{ files, folders, transactions int }

type simulatedObject struct {
	data                            []byte
	isCommitted, isNamed, isDeleted bool // it is named once its folder has been synced; so does a deleted one go
}

func newDisk(objects map[string]*simulatedObject, entries map[string][]byte) *disk {
	d := &disk{objects: objects, saved: entries, inlining: allFiles}
	d.meta.disk = d
	must(0, d.meta.Memory.Update(context.Background(), func(tx kv.Tx) (err error) {
		for key, value := range entries {
			err = errors.Join(err, tx.Put([]byte(key), value))
		}
		return err
	}))
	return d
}

// crash returns what survives one. If it is gentle, names and deletions do, and half of each object that was not committed.
func (d *disk) crash(isGentle bool) *disk {
	objects := map[string]*simulatedObject{}
	for name, o := range d.objects {
		data := slices.Clip(o.data)
		if !o.isCommitted {
			data = data[: len(data)/2 : len(data)/2]
		}
		if isGentle && !o.isDeleted || !isGentle && o.isNamed {
			objects[name] = &simulatedObject{data: data, isCommitted: true, isNamed: true}
		}
	}
	after := newDisk(objects, d.saved)
	after.inlining = d.inlining
	return after
}

// step does something unless it is to fail.
func (d *disk) step(takesRoom bool, do func() error) error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.fault == oneError || d.fault == fullDisk && takesRoom {
		if d.steps++; d.steps == d.failAt && d.fault == oneError {
			return syscall.EIO
		} else if d.steps >= d.failAt && d.fault == fullDisk {
			return syscall.ENOSPC
		}
	}
	return do()
}

func (d *disk) change(takesRoom bool, do func()) error {
	return d.step(takesRoom, func() error {
		if do(); d.afterChange != nil {
			d.afterChange()
		}
		return nil
	})
}

func (d *disk) Create(_ context.Context, name string, _ storage.WriteOptions) (storage.Writer, error) {
	o := new(simulatedObject)
	return simulatedWriter{d, o}, d.change(true, func() { d.objects[name] = o })
}

func (d *disk) Sync(_ context.Context, folder string) error {
	return d.change(false, func() {
		d.syncs.folders++
		for name, o := range d.objects {
			if o.isNamed = o.isNamed || path.Dir(name) == folder; o.isDeleted && path.Dir(name) == folder {
				delete(d.objects, name)
			}
		}
	})
}

func (d *disk) Delete(_ context.Context, name string) error {
	return d.change(false, func() {
		if o := d.objects[name]; o != nil {
			o.isDeleted = true
		}
	})
}

// Rename gives the new name to a file of its own, so that a crash before the next Sync leaves neither name or the old one.
func (d *disk) Rename(_ context.Context, from, to string) error {
	return d.change(false, func() {
		moved := *d.objects[from]
		moved.isNamed = false
		d.objects[to], d.objects[from].isDeleted = &moved, true
	})
}

func (d *disk) Stat(ctx context.Context, name string) (storage.Info, error) {
	size, err := storage.SizeOf(ctx, d, name)
	return storage.Info{Size: size}, err
}

func (d *disk) Open(_ context.Context, name string) (object storage.Object, err error) {
	err = d.step(false, func() error {
		o := d.objects[name]
		if o == nil || o.isDeleted {
			return fs.ErrNotExist
		}
		object = simulatedReader{bytes.NewReader(o.data)}
		return nil
	})
	return object, err
}

// List takes every object to be old.
func (d *disk) List(_ context.Context, folder string) (entries []storage.Entry, err error) {
	err = d.step(false, func() error {
		for _, name := range slices.Sorted(maps.Keys(d.objects)) {
			switch {
			case d.objects[name].isDeleted:
			case folder == "":
				entries = append(entries, storage.Entry{Name: path.Dir(name), Info: storage.Info{IsFolder: true}})
			case folder == path.Dir(name):
				entries = append(entries, storage.Entry{Name: path.Base(name), Info: storage.Info{Modified: time.Unix(0, 0)}})
			}
		}
		return nil
	})
	return slices.Compact(entries), err
}

// state is equal for disks that hold the same.
func (d *disk) state() (sum uint64) {
	for name, o := range d.objects {
		if !o.isDeleted {
			sum += xxh3.HashSeed(o.data, xxh3.HashString(name))
		}
	}
	must(0, d.meta.Memory.View(context.Background(), func(tx kv.Tx) error {
		return tx.Scan(nil, nil, func(key, value []byte) error {
			sum += xxh3.HashSeed(value, xxh3.Hash(key))
			return nil
		})
	}))
	return sum
}

// count returns the number of objects. One that is both a file and inline counts once.
func (d *disk) count() int {
	names := d.inlineObjects()
	for name, o := range d.objects {
		if !o.isDeleted {
			names[name] = nil
		}
	}
	return len(names)
}

// inlineObjects returns the bytes of the inline objects by their names. Changing them damages the objects.
func (d *disk) inlineObjects() map[string][]byte {
	objects := map[string][]byte{}
	must(0, d.meta.Memory.View(context.Background(), func(tx kv.Tx) error {
		return tx.Scan([]byte("O"), []byte("P"), func(key, value []byte) error {
			objects[string(key[1:])] = value
			return nil
		})
	}))
	return objects
}

type simulatedReader struct{ *bytes.Reader }

func (simulatedReader) Close() error                { return nil }
func (simulatedReader) Local(int64, int64) *os.File { return nil }

type simulatedWriter struct {
	disk   *disk
	object *simulatedObject
}

func (w simulatedWriter) Write(data []byte) (int, error) {
	if err := w.disk.step(true, func() error { w.object.data = append(w.object.data, data...); return nil }); err != nil {
		return 0, err
	}
	return len(data), nil
}

func (w simulatedWriter) Commit() error {
	return w.disk.change(true, func() { w.object.isCommitted, w.disk.syncs.files = true, w.disk.syncs.files+1 })
}
func (simulatedWriter) Abort() {}

type simulatedMeta struct {
	kv.Memory
	disk *disk
}

func proceed() error { return nil }

func (m *simulatedMeta) View(ctx context.Context, fn func(kv.Tx) error) error {
	if err := m.disk.step(false, proceed); err != nil {
		return err
	}
	return m.Memory.View(ctx, fn)
}

func (m *simulatedMeta) Scrub(context.Context) error { return m.disk.step(true, proceed) }

func (m *simulatedMeta) Update(ctx context.Context, fn func(kv.Tx) error) error {
	d, entries := m.disk, map[string][]byte{}
	err := m.Memory.Update(ctx, func(tx kv.Tx) error {
		if err := fn(tx); err != nil {
			return err
		}
		return errors.Join(d.step(true, proceed), tx.Scan(nil, nil, func(key, value []byte) error {
			entries[string(key)] = value
			return nil
		}))
	})
	if err != nil {
		return err
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.syncs.transactions++; d.fault == doubt {
		if d.steps++; d.steps == d.failAt {
			return kv.ErrInDoubt
		}
	}
	if d.saved = entries; d.afterChange != nil {
		d.afterChange()
	}
	return nil
}
