package storage

import (
	"context"
	"crypto/rand"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"path"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

// Pending holds the new objects of one write, in one folder of a store, until a commit names them. Their writers commit in
// the background, so that a write waits for the disk only once. Pending reads like its store, and is safe for concurrent use.
// It ends with Keep or Discard.
type Pending struct {
	Store
	ctx     context.Context // for the writers, which outlast the call that started them
	folder  string
	prefix  string // starts the name of each object
	commits errgroup.Group

	mutex   sync.Mutex
	objects map[string]*pendingWriter
	isKept  bool // no object has been started since Keep
}

const prefixLength = 8

// Number identifies the write, so that a lease can protect its objects from vacuum. Another write is unlikely to have the same number.
func (p *Pending) Number() int64 { return PendingNumberOf(p.prefix) }

// ShareNumber gives a write that has no objects yet the Number of another, so that one lease protects both.
func (p *Pending) ShareNumber(other *Pending) { p.prefix = other.prefix }

// Folder returns the folder of the objects.
func (p *Pending) Folder() string { return p.folder }

// PendingNumberOf returns the Number of the write that created an object.
func PendingNumberOf(name string) int64 {
	name = path.Base(name)
	return int64(crc32.ChecksumIEEE([]byte(name[:min(len(name), prefixLength)])))
}

func randomName() string { return strings.ToLower(rand.Text()) }

// NewPending starts a write with no objects.
func NewPending(ctx context.Context, store Store, folder string) *Pending {
	const parallelCommits = 16
	p := &Pending{Store: store, ctx: ctx, folder: folder, prefix: randomName()[:prefixLength], objects: map[string]*pendingWriter{}}
	p.commits.SetLimit(parallelCommits)
	return p
}

// Unwrap is for As.
func (p *Pending) Unwrap() Backend { return p.Store }

type pendingWriter struct {
	Writer
	pending    *Pending
	end        sync.Once
	committing sync.WaitGroup
	err        error // of the commit
}

func (w *pendingWriter) Commit() error {
	w.end.Do(func() {
		w.committing.Add(1)
		w.pending.commits.Go(func() error {
			defer w.committing.Done()
			w.err = w.Writer.Commit()
			return w.err
		})
	})
	return nil
}

func (w *pendingWriter) Abort() { w.end.Do(w.Writer.Abort) }

// NewName returns a random name that the write's lease protects.
func (p *Pending) NewName(extension string) string {
	return path.Join(p.folder, p.prefix+randomName()[prefixLength:]+"."+extension)
}

// New starts an object under a random name. Keep or Discard aborts the writer if the caller has not ended it.
func (p *Pending) New(ctx context.Context, extension string) (name string, _ Writer, err error) {
	name = p.NewName(extension)
	w := &pendingWriter{pending: p}
	if w.Writer, err = p.Create(p.ctx, name, WriteOptions{}); err != nil {
		_ = p.Delete(CleanupContext(ctx), name) // it may exist all the same
		return "", nil, err
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.objects[name], p.isKept = w, false
	return name, w, nil
}

// Open implements Store. A pending object must have been committed, and Open waits for that commit.
func (p *Pending) Open(ctx context.Context, name string) (Object, error) {
	p.mutex.Lock()
	w := p.objects[name]
	p.mutex.Unlock()
	if w != nil {
		if w.committing.Wait(); w.err != nil {
			return nil, w.err
		}
	}
	return p.Store.Open(ctx, name)
}

// Wait returns once the contents of the objects committed so far are durable. Their names are durable after Keep.
func (p *Pending) Wait() error { return p.commits.Wait() }

// Keep makes the objects in names durable, and deletes the others.
func (p *Pending) Keep(ctx context.Context, names map[string]bool) error {
	if err := p.commits.Wait(); err != nil {
		return err
	}
	if p.deleteAllBut(ctx, names); len(p.objects) == 0 || p.isKept {
		return nil
	}
	err := p.Sync(ctx, p.folder)
	p.isKept = err == nil
	return err
}

// Discard deletes all the objects, also after Keep.
func (p *Pending) Discard(ctx context.Context) {
	_ = p.commits.Wait()
	p.deleteAllBut(ctx, nil)
}

// deleteAllBut ignores errors: no version names an object that stays behind, and vacuum removes it.
func (p *Pending) deleteAllBut(ctx context.Context, names map[string]bool) {
	var err error
	for name, w := range p.objects {
		if !names[name] {
			if w.Abort(); !IsUnreachable(err) {
				err = p.Delete(CleanupContext(ctx), name)
			}
			delete(p.objects, name)
		}
	}
}

// Appender fills one pending object with small pieces. The object is created with the first piece.
type Appender struct {
	Pending   *Pending
	Extension string

	name   string
	size   int64
	object Writer
	buffer []byte // grows with the object, since most objects are tiny
	err    error  // of a failed write, after which the object has a hole
}

// Append adds a piece, and returns the object's name and where in it the piece starts.
func (a *Appender) Append(ctx context.Context, piece []byte) (name string, offset int64, err error) {
	if a.object == nil {
		if a.name, a.object, err = a.Pending.New(ctx, a.Extension); err != nil {
			return "", 0, err
		}
	}
	offset, a.size = a.size, a.size+int64(len(piece))
	if a.buffer = append(a.buffer, piece...); len(a.buffer) >= flushBytes {
		err = a.flush()
	}
	return a.name, offset, err
}

const flushBytes = 256 << 10

func (a *Appender) flush() error {
	if len(a.buffer) > 0 && a.err == nil {
		_, a.err = a.object.Write(a.buffer)
	}
	a.buffer = a.buffer[:0]
	return a.err
}

// Close commits the object, if there is one.
func (a *Appender) Close() error {
	if a.object == nil {
		return nil
	}
	if err := a.flush(); err != nil {
		return err
	}
	return a.object.Commit()
}

// Overlay is a store for a dry run. It writes only to its own Store, and opens the objects of Real too.
type Overlay struct {
	Store
	Real Store
}

// Unwrap is for As. It returns the store whose objects the dry run reads.
func (o Overlay) Unwrap() Backend { return o.Real }

// Open implements Store.
func (o Overlay) Open(ctx context.Context, name string) (Object, error) {
	object, err := o.Store.Open(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return o.Real.Open(ctx, name)
	}
	return object, err
}

// Discard is a store for a dry run that reads nothing back. It reads its Store, and drops all changes.
type Discard struct{ Store }

// Unwrap is for As.
func (d Discard) Unwrap() Backend { return d.Store }

type discardWriter struct{ io.Writer }

func (discardWriter) Commit() error { return nil }
func (discardWriter) Abort()        {}

// Create implements Store.
func (Discard) Create(context.Context, string, WriteOptions) (Writer, error) {
	return discardWriter{io.Discard}, nil
}

// Sync implements Store.
func (Discard) Sync(context.Context, string) error { return nil }

// Delete implements Store.
func (Discard) Delete(context.Context, string) error { return nil }
