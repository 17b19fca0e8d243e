package view

import (
	"context"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/base"
)

// Reader is an open Content, which gives out only verified bytes. It may be read from several goroutines. Its stored
// file comes from a pool that all readers share. A column chunk is fetched or merged when it is read.
type Reader struct {
	// OnClose, if set, is called at the end of Close.
	OnClose func()

	extentMap *extentMap
	stored    *storedReader // nil unless the content shows one stored file
	merged    mergedReader
	tail      tail
}

// tail holds the bytes from the start of the footer's first memory page, so that reading them cannot fail. It ends with the file, or where the extent
// map has the bytes in memory. polars maps a file to read its footer, and a mapped page that cannot be read is a SIGBUS, not an error.
type tail struct {
	start int64
	data  []byte
}

func (t tail) Bytes() int { return memoEntryBytes + len(t.data) }

func (t tail) has(offset int64) bool { return offset >= t.start && offset < t.start+int64(len(t.data)) }

var tails base.Memo[servedState, tail]

// Open opens the served file. Once it has succeeded, reading the footer needs neither a server nor the cache.
func (s *ServedFile) Open(ctx context.Context) (*Reader, error) {
	m, err := s.extentMap(ctx)
	if err != nil {
		return nil, err
	}
	r := &Reader{extentMap: m, merged: mergedReader{ctx: context.WithoutCancel(ctx), cache: s.projection.table.Cache, extentMap: m}}
	key := servedState{id: s.ID()}
	if len(s.rows) == 1 {
		r.stored = &storedReader{blob: &s.rows[0].File.Blob, extentMap: m, id: key.id, ctx: ctx, store: s.projection.table.Store}
		r.merged.stored, err = r.stored, r.stored.start()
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
	last := r.extentMap.at(r.Size() - 1)
	footerStart, end := last.start, last.start
	if last.isStored {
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

// PaysPerChunk reports whether a read is likely to verify, fetch or merge all of a column chunk that nobody wants.
// Reading even a byte more than is needed may then cost a chunk. That ends once most of the file has been read.
func (r *Reader) PaysPerChunk() bool {
	return r.stored != nil && (r.stored.verifiesReads() || r.extentMap.unreadBytes.Load() > r.Size()/4)
}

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
	if offset < 0 || offset >= r.Size() || r.tail.has(offset) {
		return nil, 0, nil
	}
	e := r.extentMap.at(offset)
	if !e.isStored || offset+size > e.start+e.size {
		return nil, 0, nil
	}
	at = e.offset + offset - e.start
	file, done = r.stored.lend(at, size)
	return file, at, done
}

// Lend is ReadAt without the copy of merged chunks. It returns the bytes in pieces, which are ranges of buffer or of such chunks, and
// stay valid until done is called. The pieces end with the content.
func (r *Reader) Lend(buffer []byte, offset int64) (pieces [][]byte, done func(), err error) {
	const leastLentBytes = 4 << 10 // a smaller piece is cheaper to copy
	var releases []func()
	done = func() {
		for _, release := range releases {
			release()
		}
	}
	buffer = buffer[:max(0, min(int64(len(buffer)), r.Size()-offset))]
	copied := 0 // the start of buffer has this many bytes that are not yet in a piece
	for err == nil && copied < len(buffer) {
		e := r.extentMap.at(offset)
		size := int(min(int64(len(buffer)-copied), e.start+e.size-offset))
		var lent []byte
		var release func()
		if e.merged != nil && size >= leastLentBytes && !r.tail.has(offset) {
			lent, release, err = r.merged.lend(e, offset-e.start, int64(size))
		}
		if lent != nil {
			pieces, releases = append(pieces, buffer[:copied], lent), append(releases, release)
			buffer, copied = buffer[copied+size:], 0
		} else if err == nil {
			size, err = r.readSome(buffer[copied:], offset)
			copied += size
		}
		offset += int64(size)
	}
	if err != nil {
		done()
		return nil, nil, err
	}
	return append(pieces, buffer), done, nil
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
	if r.tail.has(offset) {
		return copy(buffer, r.tail.data[offset-r.tail.start:]), nil
	}
	e := r.extentMap.at(offset)
	buffer, offset = buffer[:min(int64(len(buffer)), e.start+e.size-offset)], offset-e.start
	switch {
	case e.data != nil:
		copy(buffer, e.data[offset:])
	case e.isStored:
		return len(buffer), r.stored.read(buffer, e.offset+offset)
	case e.merged != nil:
		return len(buffer), r.merged.read(e, buffer, offset)
	default:
		clear(buffer)
	}
	return len(buffer), nil
}

// Close releases the stored object and any temporary file.
func (r *Reader) Close() error {
	if r.stored != nil {
		r.stored.close()
	}
	r.merged.close()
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
	// Copy writes the same rows as Open gives. Unlike Open, it compresses merged chunks, and it decodes all of an external file to find damage.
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
