// Package unpack turns the bytes of a text file into UTF-8. It decompresses gzip and zstd, and decodes by the
// byte order mark, or else by the encoding that the user named, or else as UTF-8. It never guesses an encoding.
//
// It streams, and delivers only valid UTF-8. A truncated file, or one that expands past the limit, gives an error and never a shorter text.
package unpack

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// Any file may expand to freeBytes. Beyond that it may expand to maxRatio times its size.
const (
	freeBytes = 256 << 20
	maxRatio  = 250

	maxWindowBytes = 128 << 20
	readBytes      = 64 << 10
)

// Open returns the text of a file.
func Open(file io.Reader, charset Charset) (io.Reader, error) {
	plain, err := Decompress(file)
	if err != nil {
		return nil, err
	}
	r := bufio.NewReaderSize(plain, readBytes)
	return charset.decode(r), refuseOtherFormats(r)
}

var otherFormats = map[string]string{
	"PK\x03\x04": "a zip archive or xlsx", "BZh91AY": "bzip2", "\xfd7zXZ": "xz", "7z\xbc\xaf": "a 7z archive",
	"PAR1\x15": "Parquet", "\xd0\xcf\x11\xe0": "an old or encrypted Excel file", "\x1f\x8b": "gzip inside another compression",
}

// refuseOtherFormats names a binary format by its magic bytes. It waits for only four, as more may be slow to come in a Stream.
func refuseOtherFormats(r *bufio.Reader) error {
	if _, err := r.Peek(4); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	start, _ := r.Peek(r.Buffered())
	for magic, format := range otherFormats {
		if bytes.HasPrefix(start, []byte(magic)) {
			return fmt.Errorf("it is %s, not text; unpack or convert it, or give the right --format", format)
		}
	}
	return nil
}

// Decompress returns the contents of a gzip or zstd file, and any other file unchanged.
func Decompress(file io.Reader) (io.Reader, error) {
	packed := &counter{Reader: file}
	r := bufio.NewReader(packed)
	magic, _ := r.Peek(4) // an error shows again at the first read
	isSkippableFrame := len(magic) == 4 && magic[0]>>4 == 5 && string(magic[1:]) == "\x2a\x4d\x18"
	switch {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		unzipped, err := gzip.NewReader(r)
		return &limitedDecompressor{Reader: &gzipMembers{member: unzipped, source: r}, packed: packed}, damaged(err)
	case string(magic) == "\x28\xb5\x2f\xfd" || isSkippableFrame: // with a concurrency of 1, the decoder starts no goroutine and needs no Close
		decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(maxWindowBytes))
		return &limitedDecompressor{Reader: decoder, packed: packed}, err
	}
	return r, nil
}

type counter struct {
	io.Reader
	bytes int64
	err   error
}

func (c *counter) Read(buffer []byte) (n int, err error) {
	n, err = c.Reader.Read(buffer)
	if c.bytes += int64(n); !errors.Is(err, io.EOF) {
		c.err = err
	}
	return n, err
}

// limitedDecompressor enforces the limit on expansion, and explains the decompressor's errors.
type limitedDecompressor struct {
	io.Reader
	packed *counter
	bytes  int64
}

func (e *limitedDecompressor) Read(buffer []byte) (int, error) {
	n, err := e.Reader.Read(buffer)
	e.bytes += int64(n)
	switch {
	case e.packed.err != nil:
		return n, e.packed.err
	case ExpandsTooFar(e.packed.bytes, e.bytes):
		return n, fmt.Errorf("%w; if that is right, decompress it first", ErrExpansion)
	case errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return n, fmt.Errorf("its zstd window is over the limit of %d MiB; decompress it first", maxWindowBytes>>20)
	}
	return n, damaged(err)
}

// ErrExpansion is the error for a file for which ExpandsTooFar is true.
var ErrExpansion = fmt.Errorf("it expands to over %d MiB and over %d times its size, which is the limit", freeBytes>>20, maxRatio)

// ExpandsTooFar reports whether a decompressed size is over the limit.
func ExpandsTooFar(packed, unpacked int64) bool {
	return unpacked > freeBytes && unpacked/maxRatio > packed
}

// damaged explains a decompression error. It does not wrap it, since io.ErrUnexpectedEOF could be mistaken for the end of the text.
func damaged(err error) error {
	if err == nil || err == io.EOF { //nolint:errorlint // as io.Reader defines it
		return err
	}
	return errors.New("its compressed data is damaged or cut short (" + err.Error() + "); get the file again")
}
