package storage

import (
	"context"
	"crypto/rand"
	"path"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

// Draft is the new objects of one write, in one folder of a store. Their writers
// commit in the background, so that a write waits for the disk once. It reads
// like the store, may be used from several goroutines, and ends with Keep or Discard.
type Draft struct {
	Store
	folder  string
	commits errgroup.Group

	mutex   sync.Mutex
	objects map[string]*draftWriter
}

// NewDraft starts a draft with no objects.
func NewDraft(store Store, folder string) *Draft {
	const parallelCommits = 16
	d := &Draft{Store: store, folder: folder, objects: map[string]*draftWriter{}}
	d.commits.SetLimit(parallelCommits)
	return d
}

type draftWriter struct {
	Writer
	draft      *Draft
	end        sync.Once
	committing sync.WaitGroup
}

func (w *draftWriter) Commit() error {
	w.end.Do(func() {
		w.committing.Add(1)
		w.draft.commits.Go(func() error {
			defer w.committing.Done()
			return w.Writer.Commit()
		})
	})
	return nil
}

func (w *draftWriter) Abort() { w.end.Do(w.Writer.Abort) }

// New starts an object under a random name. The draft aborts it if nobody else ends it.
func (d *Draft) New(ctx context.Context, extension string) (name string, _ Writer, err error) {
	name = path.Join(d.folder, strings.ToLower(rand.Text())+"."+extension)
	w := &draftWriter{draft: d}
	if w.Writer, err = d.Create(ctx, name); err != nil {
		_ = d.Delete(context.WithoutCancel(ctx), name) // it may exist all the same
		return "", nil, err
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.objects[name] = w
	return name, w, nil
}

// Open implements Store. One of the draft's own objects must have been committed.
func (d *Draft) Open(ctx context.Context, name string) (Object, error) {
	d.mutex.Lock()
	w := d.objects[name]
	d.mutex.Unlock()
	if w != nil {
		w.committing.Wait()
	}
	return d.Store.Open(ctx, name)
}

// Keep deletes the objects that are not named, and makes the others durable.
func (d *Draft) Keep(ctx context.Context, names map[string]bool) error {
	if err := d.commits.Wait(); err != nil {
		return err
	}
	if d.deleteAllBut(ctx, names); len(d.objects) == 0 {
		return nil
	}
	return d.Sync(ctx, d.folder)
}

// Discard deletes all the objects, also after Keep.
func (d *Draft) Discard(ctx context.Context) {
	_ = d.commits.Wait()
	d.deleteAllBut(ctx, nil)
}

// deleteAllBut does its best: an object that stays behind is named by no version, and only takes space.
func (d *Draft) deleteAllBut(ctx context.Context, names map[string]bool) {
	for name, w := range d.objects {
		if !names[name] {
			w.Abort()
			_ = d.Delete(context.WithoutCancel(ctx), name)
			delete(d.objects, name)
		}
	}
}
