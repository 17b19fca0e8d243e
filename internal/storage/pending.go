package storage

import (
	"context"
	"crypto/rand"
	"hash/crc32"
	"path"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

// Pending is the new objects of one write, in one folder of a store. Their writers
// commit in the background, so that a write waits for the disk once. It reads
// like the store, may be used from several goroutines, and ends with Keep or Discard.
type Pending struct {
	Store
	ctx     context.Context // of the writers, which outlast the step that has started them
	folder  string
	prefix  string // of the names of its objects
	commits errgroup.Group

	mutex   sync.Mutex
	objects map[string]*draftWriter
	isKept  bool // no object has been started since Keep
}

const prefixLength = 8

// Number returns what NumberOf does for each of the draft's objects. Another draft is unlikely to have it.
func (d *Pending) Number() int64 { return PendingNumberOf(d.prefix) }

// PendingNumberOf returns the number of the draft that made an object.
func PendingNumberOf(name string) int64 {
	name = path.Base(name)
	return int64(crc32.ChecksumIEEE([]byte(name[:min(len(name), prefixLength)])))
}

func randomName() string { return strings.ToLower(rand.Text()) }

// NewPending starts a draft with no objects.
func NewPending(ctx context.Context, store Store, folder string) *Pending {
	const parallelCommits = 16
	d := &Pending{Store: store, ctx: ctx, folder: folder, prefix: randomName()[:prefixLength], objects: map[string]*draftWriter{}}
	d.commits.SetLimit(parallelCommits)
	return d
}

type draftWriter struct {
	Writer
	draft      *Pending
	end        sync.Once
	committing sync.WaitGroup
	err        error // of the commit
}

func (w *draftWriter) Commit() error {
	w.end.Do(func() {
		w.committing.Add(1)
		w.draft.commits.Go(func() error {
			defer w.committing.Done()
			w.err = w.Writer.Commit()
			return w.err
		})
	})
	return nil
}

func (w *draftWriter) Abort() { w.end.Do(w.Writer.Abort) }

// New starts an object under a random name. The draft aborts it if nobody else ends it.
func (d *Pending) New(ctx context.Context, extension string) (name string, _ Writer, err error) {
	name = path.Join(d.folder, d.prefix+randomName()[prefixLength:]+"."+extension)
	w := &draftWriter{draft: d}
	if w.Writer, err = d.Create(d.ctx, name); err != nil {
		_ = d.Delete(CleanupContext(ctx), name) // it may exist all the same
		return "", nil, err
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.objects[name], d.isKept = w, false
	return name, w, nil
}

// Open implements Store. One of the draft's own objects must have been committed.
func (d *Pending) Open(ctx context.Context, name string) (Object, error) {
	d.mutex.Lock()
	w := d.objects[name]
	d.mutex.Unlock()
	if w != nil {
		if w.committing.Wait(); w.err != nil {
			return nil, w.err
		}
	}
	return d.Store.Open(ctx, name)
}

// Wait returns once the objects that have been committed so far are durable, but for their names.
func (d *Pending) Wait() error { return d.commits.Wait() }

// Keep deletes the objects that are not named, and makes the others durable.
func (d *Pending) Keep(ctx context.Context, names map[string]bool) error {
	if err := d.commits.Wait(); err != nil {
		return err
	}
	if d.deleteAllBut(ctx, names); len(d.objects) == 0 || d.isKept {
		return nil
	}
	err := d.Sync(ctx, d.folder)
	d.isKept = err == nil
	return err
}

// Discard deletes all the objects, also after Keep.
func (d *Pending) Discard(ctx context.Context) {
	_ = d.commits.Wait()
	d.deleteAllBut(ctx, nil)
}

// deleteAllBut does its best: an object that stays behind is named by no version, and only takes space.
func (d *Pending) deleteAllBut(ctx context.Context, names map[string]bool) {
	var err error
	for name, w := range d.objects {
		if !names[name] {
			if w.Abort(); !IsUnreachable(err) {
				err = d.Delete(CleanupContext(ctx), name)
			}
			delete(d.objects, name)
		}
	}
}
