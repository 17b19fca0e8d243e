package parquetio

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/zeebo/xxh3"
)

func rangesOf(t *testing.T, f *File, err error) []*ChecksumRange {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	ranges, err := f.ChecksumRanges()
	if err != nil {
		t.Fatal(err)
	}
	return ranges
}

func TestChecksumRangesCoverEveryByteOfAStoredFile(t *testing.T) {
	_, text := sampleRows(12)
	layout, rows := parseRows(rowColumns, text)
	data, checksum := writeFile(t, layout.Schema, rows.Rows, encodeAll(layout, rows))
	f, err := OpenStored(bytes.NewReader(data), int64(len(data)), checksum)
	var at int64
	for _, r := range rangesOf(t, f, err) {
		if r.Offset != at {
			t.Fatalf("a range starts at %d, not %d", r.Offset, at)
		}
		for ; at < r.End(); at++ {
			data[at] ^= 4
			r.VerifyBytes(data[r.Offset:r.End()])
			if err := r.Verify(bytes.NewReader(data)); !errors.Is(err, ErrInvalid) {
				t.Errorf("a flip at byte %d gives %v", at, err)
			}
			data[at] ^= 4
		}
		if err := r.Verify(bytes.NewReader(data)); err != nil {
			t.Error(err)
		}
		unread := &ChecksumRange{checksum: r.checksum}
		if unread.VerifyBytes(data[r.Offset:r.End()]); !unread.IsVerified() {
			t.Errorf("the range at %d does not take its own bytes", r.Offset)
		}
	}
	if at != int64(len(data)) {
		t.Errorf("the ranges end at %d of %d", at, len(data))
	}
}

// download has a flipped byte until it has been fetched again often enough.
type download struct {
	data                  []byte
	flipped               int64
	badFetches, refetches int
}

func (d *download) Refetch() { d.refetches++ }

func (d *download) ReadAt(buffer []byte, offset int64) (int, error) {
	n, err := bytes.NewReader(d.data).ReadAt(buffer, offset)
	if at := d.flipped - offset; d.refetches < d.badFetches && at >= 0 && at < int64(n) {
		buffer[at] ^= 1
	}
	return n, err
}

func TestARangeGivesOnlyTheBytesThatWereVerified(t *testing.T) {
	const start = 7
	data, rng := make([]byte, 5*blockBytes+100), rand.New(rand.NewPCG(1, 1))
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	var r *ChecksumRange
	for i := range 300 {
		if i%3 == 0 { // the others meet a byte that has changed since the range was verified
			r = &ChecksumRange{Offset: start, Size: int64(len(data) - start), checksum: xxh3.Hash(data[start:])}
		}
		offset := start + rng.Int64N(r.Size)
		buffer := make([]byte, 1+rng.Int64N(r.End()-offset))
		file := &download{data: data, flipped: offset + rng.Int64N(int64(len(buffer))), badFetches: rng.IntN(3)}
		err := r.ReadAt(file, buffer, offset)
		isRight := err == nil && bytes.Equal(buffer, data[offset:][:len(buffer)])
		if file.refetches != file.badFetches || file.badFetches < 2 && !isRight || file.badFetches == 2 && !errors.Is(err, ErrInvalid) {
			t.Fatalf("%d bad fetches give %v after %d more", file.badFetches, err, file.refetches)
		}
	}
}

func fileWithPageCRCs(t testing.TB) []byte {
	var data bytes.Buffer
	if err := parquet.Write(&data, []struct{ ID, Other int64 }{{0x1122334455, 2}, {3, 4}}); err != nil {
		t.Fatal(err)
	}
	return data.Bytes()
}

func TestPageCRCsVerifyAnExternalFile(t *testing.T) {
	data := fileWithPageCRCs(t)
	f, _, err := OpenExternal(bytes.NewReader(data), int64(len(data)))
	ranges := rangesOf(t, f, err)
	data[ranges[0].End()-1] ^= 1
	for i, r := range ranges {
		read, verified := r.ReadAt(bytes.NewReader(data), make([]byte, 1), r.Offset), r.Verify(bytes.NewReader(data))
		if errors.Is(read, ErrInvalid) != (i == 0) || errors.Is(verified, ErrInvalid) != (i == 0) {
			t.Errorf("chunk %d gives %v and %v", i, read, verified)
		}
	}
}

func FuzzPageCRCs(f *testing.F) {
	f.Add(fileWithPageCRCs(f)[len(magic):])
	f.Fuzz(func(t *testing.T, chunk []byte) {
		r, file, read := &ChecksumRange{Size: int64(len(chunk)), hasPageCRCs: true}, bytes.NewReader(chunk), make([]byte, len(chunk))
		verified, err := r.Verify(file), r.ReadAt(file, read, 0)
		if (verified == nil) != (err == nil) || err == nil && !bytes.Equal(read, chunk) {
			t.Errorf("verifying gives %v, and reading %v", verified, err)
		}
	})
}
