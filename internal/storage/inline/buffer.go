// Package inline handles objects that are small enough to be stored in the metadata, by the transaction that commits them.
// A file needs a sync of its own and one of its folder before a commit may name it, and an inline object needs neither.
//
// An inline object has the name and the bytes that it would have as a file. A [Buffer] collects the objects of a write,
// a [Store] finds them again, and [WriteOut] turns them into files.
package inline

import (
	"bytes"
	"context"
	"fmt"
	"sync"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/storage"
)

// Buffer is a store for one write. It keeps the write's objects in memory while they are small together. Once they
// pass the limit, they all become files of the wrapped store, by the next Sync at the latest.
type Buffer struct {
	storage.Store
	limit int

	mutex   sync.Mutex
	objects map[string]*bufferedObject
	bytes   int  // of those objects
	isLarge bool // the write has passed the limit
}

// NewBuffer returns a buffer for objects of up to limit bytes in all.
func NewBuffer(store storage.Store, limit int) *Buffer {
	return &Buffer{Store: store, limit: limit, objects: map[string]*bufferedObject{}}
}

// Unwrap is for storage.As.
func (b *Buffer) Unwrap() storage.Backend { return b.Store }

// bufferedObject is an object in memory, and its writer. The buffer's mutex guards data and isCommitted.
type bufferedObject struct {
	buffer      *Buffer
	ctx         context.Context
	name        string
	data        []byte
	isCommitted bool
	file        storage.Writer // set once the writer has moved on to a file
}

// Create implements storage.Store, for the mode Unique.
func (b *Buffer) Create(ctx context.Context, name string, options storage.WriteOptions) (storage.Writer, error) {
	b.mutex.Lock()
	if b.isLarge {
		b.mutex.Unlock()
		return b.Store.Create(ctx, name, options)
	}
	defer b.mutex.Unlock()
	b.objects[name] = &bufferedObject{buffer: b, ctx: ctx, name: name}
	return b.objects[name], nil
}

func (o *bufferedObject) Write(data []byte) (int, error) {
	if o.file == nil && o.hold(data) {
		return len(data), nil
	}
	if err := o.moveToFile(); err != nil {
		return 0, err
	}
	return o.file.Write(data)
}

// hold appends to the object in memory, unless that makes the write large.
func (o *bufferedObject) hold(data []byte) bool {
	b := o.buffer
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.isLarge = b.isLarge || b.bytes+len(data) > b.limit; !b.isLarge {
		o.data, b.bytes = append(o.data, data...), b.bytes+len(data)
	}
	return !b.isLarge
}

func (o *bufferedObject) moveToFile() error {
	if o.file != nil {
		return nil
	}
	o.buffer.forget(o.name) // first, so that Delete goes to the store after a failure
	file, err := o.buffer.Store.Create(o.ctx, o.name, storage.WriteOptions{})
	if err != nil {
		return err
	}
	if _, err := file.Write(o.data); err != nil {
		file.Abort()
		return err
	}
	o.file = file
	return nil
}

func (o *bufferedObject) Commit() error {
	if o.file != nil {
		return o.file.Commit()
	}
	o.buffer.mutex.Lock()
	defer o.buffer.mutex.Unlock()
	if o.isCommitted = o.buffer.objects[o.name] == o; !o.isCommitted {
		return fmt.Errorf("%s was not written whole", o.name)
	}
	o.buffer.isLarge = o.buffer.isLarge || len(o.data) == 0 // the metadata has no empty values
	return nil
}

func (o *bufferedObject) Abort() {
	if o.file != nil {
		o.file.Abort()
	}
}

// forget drops an object from memory, and reports whether it was there.
func (b *Buffer) forget(name string) bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	o, isHeld := b.objects[name]
	if isHeld {
		b.bytes -= len(o.data)
		delete(b.objects, name)
	}
	return isHeld
}

// Open implements storage.Store.
func (b *Buffer) Open(ctx context.Context, name string) (storage.Object, error) {
	b.mutex.Lock()
	if o := b.objects[name]; o != nil {
		defer b.mutex.Unlock()
		return memoryObject{bytes.NewReader(o.data)}, nil
	}
	b.mutex.Unlock()
	return b.Store.Open(ctx, name)
}

// Delete implements storage.Store.
func (b *Buffer) Delete(ctx context.Context, name string) error {
	if b.forget(name) {
		return nil
	}
	return b.Store.Delete(ctx, name)
}

// Sync implements storage.Store. It leaves the objects of a small write to Objects. No writer may be open.
func (b *Buffer) Sync(ctx context.Context, folder string) error {
	b.mutex.Lock()
	isLarge := b.isLarge
	if b.mutex.Unlock(); !isLarge {
		return nil
	}
	held := b.Objects()
	err := base.Parallel(ctx, len(held), parallelFiles, func(ctx context.Context, i int) error {
		b.forget(held[i].Name)
		return writeFile(ctx, b.Store, held[i].Name, held[i].Data)
	})
	if err != nil {
		return err
	}
	return b.Store.Sync(ctx, folder)
}

// UseFiles makes durable files of the objects, as if the write had passed the limit. No writer may be open.
func (b *Buffer) UseFiles(ctx context.Context, folder string) error {
	b.mutex.Lock()
	b.isLarge = true
	isEmpty := len(b.objects) == 0
	if b.mutex.Unlock(); isEmpty {
		return nil
	}
	return b.Sync(ctx, folder)
}

// Objects returns the committed objects that are in memory. The caller must store them, as they are not durable.
func (b *Buffer) Objects() (objects []Object) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for name, o := range b.objects {
		if o.isCommitted {
			objects = append(objects, Object{name, o.data})
		}
	}
	return objects
}
