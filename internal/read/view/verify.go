package view

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/parquetio"
)

// storedReader reads the stored object of an open part, and gives out only verified bytes.
//
// A local file that the kernel has in memory is verified at once, which is quick. Any other file is verified a column chunk
// at a time as it is read, so that a read costs what it reads. What has been verified of a local file is trusted for as long
// as the file's state stays the same. Of a partial download, or a file that has changed, every read is checked.
type storedReader struct {
	blob      *manifest.Blob
	extentMap *extentMap
	id        uint64 // the part's
	open      func() (storage.Object, error)
	slot      localfs.Slot[storage.Object]

	// These are set by start.
	state     fileState // of the local file that held all of the object then
	isTrusted bool      // what the layout takes from that file has been verified
	pinned    storage.Object
	unpin     func()

	mutex     sync.Mutex
	checksums *checksums
	ahead     readAhead
}

// servedState is a part, as a local file in one state holds it. The state is zero if none does.
type servedState struct {
	id    uint64
	state fileState
}

const memoEntryBytes = 160

type verdict struct{}

// Bytes implements memo.Heavy.
func (verdict) Bytes() int { return memoEntryBytes }

var (
	knownChecksums base.Memo[servedState, *checksums]
	verified       base.Memo[servedState, verdict]
	started        = time.Now()
)

// trustEpoch changes every hour, and all is then verified again: a disk that decays changes no file's state.
func trustEpoch() uint64 { return uint64(time.Since(started) / time.Hour) }

func (p *ServedFile) newStoredReader(ctx context.Context, l *extentMap) *storedReader {
	blob := &p.rows[0].File.Blob
	open := func() (storage.Object, error) { return OpenBlob(ctx, blob, p.shape.table.Store) }
	return &storedReader{blob: blob, extentMap: l, id: p.ID(), open: open}
}

func (s *storedReader) use() (localfs.Use[storage.Object], error) {
	return s.slot.Use(func() (storage.Object, *localfs.Pool, int64, error) {
		object, err := s.open()
		if err != nil {
			return nil, nil, 0, err
		}
		if err = s.checkNotReplaced(object); err != nil {
			_ = object.Close()
		}
		return object, descriptors(), 1, err
	})
}

// checkNotReplaced fails if a foreign file is not the one that the layout was made from. The lake's own files have their checksums on record.
func (s *storedReader) checkNotReplaced(object storage.Object) error {
	if s.blob.Foreign == nil {
		return nil
	}
	err := storage.Reread(object, func() error {
		footer, err := parquetio.FooterChecksum(object, object.Size())
		if err == nil && footer != s.extentMap.footer {
			err = errors.New("it has been replaced since it was first read, which its format does not allow; mount the lake again")
		}
		return err
	})
	if err != nil {
		return BlobError(s.blob, err)
	}
	return nil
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

// verifyAll verifies all that the layout takes from an object's local file, or returns errDeferred.
func (s *storedReader) verifyAll(object storage.Object, local *os.File) error {
	c, err := s.loadChecksums(object)
	if err != nil {
		return err
	}
	regions := slices.DeleteFunc(s.extentMap.rangesIn(c), (*parquetio.ChecksumRange).IsVerified)
	if wholeFile(object) != local || !isMostlyInMemory(local, s.state.size, regions) { // a damaged footer may have been fetched again
		return errDeferred
	}
	if err = verifyRanges(local, regions); err == nil {
		return nil
	} else if storage.Refetch(object) {
		return errDeferred
	}
	return BlobError(s.blob, err)
}

func (s *storedReader) loadChecksums(object storage.Object) (_ *checksums, err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.checksums == nil {
		s.checksums, err = knownChecksums.Get(trustEpoch(), servedState{s.id, s.state}, func() (*checksums, error) { return s.readChecksums(object) })
	}
	return s.checksums, err
}

func (s *storedReader) readChecksums(object storage.Object) (_ *checksums, err error) {
	var file *parquetio.File
	if s.blob.Foreign == nil {
		file, err = parquetio.OpenStored(object, s.blob.Size, s.blob.Checksum)
	} else {
		file, _, err = openForeign(object)
	}
	if err != nil {
		return nil, BlobError(s.blob, err)
	}
	c := &checksums{footerStart: file.FooterStart()}
	if c.ranges, err = file.ChecksumRanges(); err != nil {
		return nil, BlobError(s.blob, err)
	}
	return c, nil
}

// verifiesReads reports whether start has left the verifying to the reads.
func (s *storedReader) verifiesReads() bool {
	return s.extentMap.usesObject && !s.isTrusted && len(s.checksums.ranges) > 0
}

// trustedFile returns a local file from which a range can be given out as it is, or nil.
func (s *storedReader) trustedFile(object storage.Object, offset, size int64) *os.File {
	if !s.state.isKnown() {
		if len(s.checksums.ranges) > 0 {
			return nil
		}
		return object.Local(offset, size)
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
		return nil, nil // read reports it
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
