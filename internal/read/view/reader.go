package view

import (
	"context"
	"io"
	"io/fs"
	"os"
	"sort"
	"time"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/storage/localfs"
)

// Reader is an open Content, which gives out only verified bytes. It may be read from several goroutines. Its files
// come from a pool that all readers share, and are opened, fetched or merged again on demand.
type Reader struct {
	// OnClose, if set, is called at the end of Close.
	OnClose func()

	extentMap *extentMap
	stored    *storedReader // nil unless the content shows one stored file
	entries   []localfs.Slot[*openedEntry]
	openEntry func(entryName) (*openedEntry, error)
	tail      tail
}

// tail holds the bytes from the start of the footer's first memory page, so that reading them cannot fail. It ends with the file, or where the extent
// map has the bytes in memory. polars maps a file to read its footer, and a mapped page that cannot be read is a SIGBUS, not an error.
type tail struct {
	start int64
	data  []byte
}

func (t tail) Bytes() int { return memoEntryBytes + len(t.data) }

var tails base.Memo[servedState, tail]

// Open opens the served file. Once it has succeeded, reading the footer needs neither a server nor the cache.
func (s *ServedFile) Open(ctx context.Context) (*Reader, error) {
	m, err := s.extentMap(ctx)
	if err != nil {
		return nil, err
	}
	r := &Reader{extentMap: m, entries: make([]localfs.Slot[*openedEntry], len(m.entries))}
	r.openEntry = func(name entryName) (*openedEntry, error) { return s.openEntry(context.WithoutCancel(ctx), name) }
	key := servedState{id: s.ID()}
	if len(s.rows) == 1 {
		r.stored = &storedReader{blob: &s.rows[0].File.Blob, extentMap: m, id: key.id, ctx: ctx, store: s.projection.table.Store}
		err = r.stored.start()
		key.state = r.stored.state
	}
	if err == nil && !r.isVerifiedObject() {
		r.tail, err = tails.Get(0, key, r.readTail)
	}
	if err != nil {
		_ = r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Reader) readTail() (tail, error) {
	last := r.extentAt(r.Size() - 1)
	footerStart, end := last.start, last.start
	if last.from == fromObject {
		footerStart, end = r.stored.checksums.footerStart, r.Size()
	}
	t := tail{start: footerStart - footerStart%int64(os.Getpagesize())}
	t.data = make([]byte, end-t.start)
	_, err := r.ReadAt(t.data, t.start)
	return t, err
}

// Size returns the length of the content.
func (r *Reader) Size() int64 { return r.extentMap.size }

// isObject reports whether the content is its stored object, byte for byte.
func (r *Reader) isObject() bool { return len(r.extentMap.extents) == 1 && r.extentMap.usesObject }

func (r *Reader) isVerifiedObject() bool { return r.isObject() && r.stored.isTrusted }

// VerifiesReads reports whether a read verifies, and perhaps fetches, all of each column chunk that it touches.
// Reading even a byte more than is needed may then cost a chunk.
func (r *Reader) VerifiesReads() bool { return r.stored != nil && r.stored.verifiesReads() }

// Whole returns a local file that holds all of the content and stays open until Close, or nil. The file may be unverified, so use Backing to read it.
func (r *Reader) Whole() *os.File {
	if !r.isObject() || r.stored.pinned == nil {
		return nil
	}
	return wholeFile(r.stored.pinned)
}

// Backing returns a verified local file that equals the content, or nil. The file stays open until done is called.
func (r *Reader) Backing() (file *os.File, inode uint64, done func()) {
	if !r.isVerifiedObject() {
		return nil, 0, nil
	}
	file, done = r.stored.lend(0, r.Size())
	return file, r.stored.state.inode, done
}

// Local returns a local file that holds a verified range of the content, and the range's offset there. The file
// stays open until done is called. If Local returns nil, use ReadAt, which reports any error.
func (r *Reader) Local(offset, size int64) (file *os.File, at int64, done func()) {
	if offset < 0 || offset >= r.Size() {
		return nil, 0, nil
	}
	e := r.extentAt(offset)
	switch at = e.offset + offset - e.start; {
	case e.from == fromMemory || offset+size > e.start+e.size || len(r.tail.data) > 0 && offset >= r.tail.start:
	case e.from == fromObject:
		file, done = r.stored.lend(at, size)
	default:
		if use, err := r.useEntry(e.from); err == nil {
			file, done = use.File.File, use.Release
		}
	}
	return file, at, done
}

func (r *Reader) extentAt(offset int64) *extent {
	extents := r.extentMap.extents
	return &extents[sort.Search(len(extents), func(i int) bool { return extents[i].start > offset })-1]
}

// ReadAt implements io.ReaderAt.
func (r *Reader) ReadAt(buffer []byte, offset int64) (n int, err error) {
	if offset < 0 {
		return 0, fs.ErrInvalid
	}
	for n < len(buffer) {
		if offset >= r.Size() {
			return n, io.EOF
		}
		size, err := r.readSome(buffer[n:], offset)
		if err != nil {
			return n, err
		}
		n, offset = n+size, offset+int64(size)
	}
	return n, nil
}

// readSome reads no further than the end of an extent.
func (r *Reader) readSome(buffer []byte, offset int64) (int, error) {
	if at := offset - r.tail.start; at >= 0 && at < int64(len(r.tail.data)) {
		return copy(buffer, r.tail.data[at:]), nil
	}
	e := r.extentAt(offset)
	buffer, offset = buffer[:min(int64(len(buffer)), e.start+e.size-offset)], offset-e.start
	switch e.from {
	case fromMemory:
		return copy(buffer, e.data[offset:]), nil
	case fromObject:
		return len(buffer), r.stored.read(buffer, e.offset+offset)
	}
	use, err := r.useEntry(e.from)
	if err != nil {
		return 0, err
	}
	defer use.Release()
	return len(buffer), readFull(use.File, buffer, e.offset+offset)
}

// Close releases the stored object and the cache entries.
func (r *Reader) Close() error {
	if r.stored != nil {
		r.stored.close()
	}
	for i := range r.entries {
		r.entries[i].Close()
	}
	if r.OnClose != nil {
		r.OnClose()
	}
	return nil
}

// Content is a file in the tree of paths. Its bytes never change.
type Content interface {
	// ID differs between contents whose bytes or times may differ.
	ID() uint64
	ModTime() time.Time
	Size(ctx context.Context) (int64, error)
	Open(ctx context.Context) (*Reader, error)
	// Copy writes the same bytes as Open gives. Unlike Open, it puts no merged rows in the cache, and it decodes all of an external file to find damage.
	Copy(ctx context.Context, w io.Writer) error
}

// Document is a small Content that is made in memory, such as table.json.
type Document struct {
	Path string
	Text []byte
	Time time.Time
}

// ID implements Content.
func (d Document) ID() uint64 {
	return xxh3.HashSeed(d.Text, xxh3.HashStringSeed(d.Path, uint64(d.Time.UnixMicro())))
}

// ModTime implements Content.
func (d Document) ModTime() time.Time { return d.Time }

// Size implements Content.
func (d Document) Size(context.Context) (int64, error) { return int64(len(d.Text)), nil }

// Open implements Content.
func (d Document) Open(context.Context) (*Reader, error) {
	r := &Reader{extentMap: new(extentMap)}
	_, err := r.extentMap.Write(d.Text)
	return r, err
}

// Copy implements Content.
func (d Document) Copy(_ context.Context, w io.Writer) error {
	_, err := w.Write(d.Text)
	return err
}
