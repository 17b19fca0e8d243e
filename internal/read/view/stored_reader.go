package view

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/parquetio"
)

// storedReader reads the stored object of an open served file, and gives out only verified bytes.
//
// An open cannot know how much will be read, so a file is verified a column chunk at a time, and reading one column does not cost the whole file.
// Verifying all of a local file in the page cache costs about as much as a copy, and makes every later read cheaper, as it allows passthrough.
// So an open does that for a small file, for a reader that is likely to read everything, and once reads have cost about as much.
//
// What was verified of a local file stays trusted while the file's state is unchanged. Every
// read of a partial download, or of a file that has changed, is checked.
type storedReader struct {
	blob      *manifest.Blob
	extentMap *extentMap
	id        uint64          // of the served file
	ctx       context.Context // of the open
	store     storage.Store
	slot      localfs.Slot[storage.Object]

	// start sets these fields.
	state     fileState // of the local file that held the whole object then
	isTrusted bool      // all that the extent map takes from that file is verified
	pinned    storage.Object
	unpin     func()

	mutex     sync.Mutex
	checksums *checksums
	ahead     readAhead
}

// servedState identifies a served file and the state of the local file that holds its object. The state is zero if no local file does.
type servedState struct {
	id    uint64
	state fileState
}

const memoEntryBytes = 160

type verdict struct{}

func (verdict) Bytes() int { return memoEntryBytes }

var (
	knownChecksums base.Memo[servedState, *checksums]
	verified       base.Memo[servedState, verdict]
	started        = time.Now()
)

// trustEpoch changes every hour, and all files are then verified again. A decaying disk
// changes no file's state, which is also why verdicts are never stored.
func trustEpoch() uint64 { return uint64(time.Since(started) / time.Hour) }

func (s *storedReader) use() (localfs.Use[storage.Object], error) {
	return s.slot.Use(func() (storage.Object, *localfs.Pool, int64, error) {
		object, err := OpenBlob(s.ctx, s.blob, s.store)
		if err != nil {
			return nil, nil, 0, err
		}
		if err = s.checkNotReplaced(object); err != nil {
			_ = object.Close()
		}
		return object, descriptors(), 1, err
	})
}

// checkNotReplaced fails if an external file has changed since the extent map was built. The lake's own files have their checksums in the manifest.
func (s *storedReader) checkNotReplaced(object storage.Object) error {
	if s.blob.Foreign == nil {
		return nil
	}
	return BlobError(s.blob, storage.Reread(object, func() error {
		footer, err := parquetio.FooterChecksum(object, object.Size())
		if err == nil && footer != s.extentMap.footer {
			err = errors.New("it has been replaced since it was first read, which its format does not allow; mount the lake again")
		}
		return err
	}))
}

func wholeFile(object storage.Object) *os.File { return object.Local(0, object.Size()) }

// start opens the object, and fails for any damage that can be found without reading from a disk or a server.
func (s *storedReader) start() error {
	use, err := s.use()
	if err != nil {
		return err
	}
	defer use.Release()
	if s.unpin = use.Pin(); s.unpin != nil {
		s.pinned = use.File
	}
	if !s.extentMap.usesObject {
		return nil
	}
	local := wholeFile(use.File)
	if s.state = stateOf(local); !s.state.isKnown() || s.state.size != use.File.Size() {
		s.state = fileState{}
		_, err = s.loadChecksums(use.File)
		return err
	}
	_, err = verified.Get(trustEpoch(), servedState{s.id, s.state}, func() (verdict, error) { return verdict{}, s.verifyAll(use.File, local) })
	if s.isTrusted = err == nil; errors.Is(err, errDeferred) {
		return nil
	}
	return err
}

var errDeferred = errors.New("the file is verified as it is read")

// verifyAll verifies all that the extent map takes from an object's local file. It returns errDeferred if that would wait for a disk or a server.
func (s *storedReader) verifyAll(object storage.Object, local *os.File) error {
	c, err := s.loadChecksums(object)
	if err != nil {
		return err
	}
	ranges := slices.DeleteFunc(s.extentMap.rangesIn(c), (*parquetio.ChecksumRange).IsVerified)
	if wholeFile(object) != local || !s.isWorthVerifying(ranges) || !isMostlyInMemory(local, s.state.size, ranges) { // a damaged footer may have been fetched again
		return errDeferred
	}
	if err = verifyRanges(local, ranges); err != nil && storage.Refetch(object) {
		return errDeferred
	}
	return BlobError(s.blob, err)
}

type readsAllKey struct{}

// WithReadsAll returns a context in which Open may ask whether the file is likely to be read from start to end.
func WithReadsAll(ctx context.Context, readsAll func() bool) context.Context {
	return context.WithValue(ctx, readsAllKey{}, readsAll)
}

// isWorthVerifying reports whether an open should verify the ranges that no read has verified.
func (s *storedReader) isWorthVerifying(ranges []*parquetio.ChecksumRange) bool {
	const littleBytes = 4 << 20
	var unverified int64
	for _, r := range ranges {
		unverified += r.Size
	}
	readsAll, canTell := s.ctx.Value(readsAllKey{}).(func() bool)
	return unverified <= littleBytes+2*s.checksums.bytesRead.Load() || canTell && readsAll()
}

func (s *storedReader) loadChecksums(object storage.Object) (_ *checksums, err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.checksums == nil {
		s.checksums, err = knownChecksums.Get(trustEpoch(), servedState{s.id, s.state}, func() (*checksums, error) { return s.readChecksums(object) })
	}
	return s.checksums, err
}

func (s *storedReader) readChecksums(object storage.Object) (*checksums, error) {
	file, err := s.extentMap.stored, error(nil)
	if file == nil {
		if file, _, err = openParquet(s.blob, object); err != nil {
			return nil, err
		}
	}
	ranges, err := file.On(object).ChecksumRanges()
	if err != nil {
		return nil, BlobError(s.blob, err)
	}
	return &checksums{ranges: ranges, footerStart: file.FooterStart()}, nil
}

// verifiesReads reports whether start has left the verifying to the reads.
func (s *storedReader) verifiesReads() bool {
	return s.extentMap.usesObject && !s.isTrusted && len(s.checksums.ranges) > 0
}

// trustedFile returns a local file from which a range can be served without further checks, or nil.
func (s *storedReader) trustedFile(object storage.Object, offset, size int64) *os.File {
	if !s.state.isKnown() {
		if len(s.checksums.ranges) > 0 {
			return nil
		}
		return object.Local(offset, size)
	}
	if !s.isTrusted {
		s.checksums.bytesRead.Add(size)
	}
	file := wholeFile(object)
	if !s.state.matches(file) || !s.isTrusted && (s.checksums.verify(file, offset, size) != nil || !s.state.matches(file)) {
		return nil
	}
	return file
}

// lend is trustedFile for a file that stays open until done is called.
func (s *storedReader) lend(offset, size int64) (file *os.File, done func()) {
	use, err := s.use()
	if err != nil {
		return nil, nil // a later read reports the error
	}
	if file = s.trustedFile(use.File, offset, size); file == nil {
		use.Release()
		return nil, nil
	}
	if s.state.isKnown() && !s.isTrusted {
		s.verifyAhead(offset, size)
	}
	return file, use.Release
}

func (s *storedReader) read(buffer []byte, offset int64) error {
	use, err := s.use()
	if err != nil {
		return err
	}
	defer use.Release()
	if s.state.isKnown() {
		file := s.trustedFile(use.File, offset, int64(len(buffer)))
		if file != nil && readFull(file, buffer, offset) == nil && s.state.matches(file) {
			return nil
		} else if err := s.checkNotReplaced(use.File); err != nil {
			return err
		}
	}
	c, err := s.loadChecksums(use.File)
	if err != nil {
		return err
	}
	if err = c.read(use.File, buffer, offset); err != nil && (s.blob.Foreign == nil || errors.Is(err, parquetio.ErrInvalid)) {
		err = BlobError(s.blob, err)
	}
	return err
}

func (s *storedReader) close() {
	if s.unpin != nil {
		s.unpin()
	}
	s.slot.Close()
}

// readAhead is the progress of a reader that reads a local file from its start.
type readAhead struct {
	bytesRead atomic.Int64
	end       atomic.Int64 // of the range that was last given to a goroutine
	isRunning atomic.Bool
}

// The window ahead of a reader is as large as the reader's offset, within these bounds.
const leastAheadBytes, mostAheadBytes = 1 << 20, 16 << 20

// verifyAhead records a read. If the reader has read most of the file up to this offset, the next window
// is verified in the background, so that the disk works while the reader does.
func (s *storedReader) verifyAhead(offset, size int64) {
	a, window := &s.ahead, min(offset, mostAheadBytes)
	isSequential := a.bytesRead.Add(size) >= offset*3/4 && window >= leastAheadBytes
	if !isSequential || a.end.Load() > offset+window/2 || !a.isRunning.CompareAndSwap(false, true) {
		return
	}
	use, err := s.use() // not in the goroutine, which may run after the reader's close
	if err != nil {
		return
	}
	a.end.Store(offset + window)
	go func() {
		defer use.Release()
		// A failure ends the reading ahead. The read that reaches the damage reports it.
		if s.trustedFile(use.File, offset, window) != nil {
			a.isRunning.Store(false)
		}
	}()
}

// descriptors bounds the stored objects that all Readers hold open. It leaves most of the process's limit to other work.
var descriptors = sync.OnceValue(func() *localfs.Pool {
	limit := unix.Rlimit{Cur: 1024}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // the usual limit will do
	return &localfs.Pool{Capacity: int64(min(limit.Cur/4, 1024))}
})
