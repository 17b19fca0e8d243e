package parquetio

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/golang/snappy"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

var errPageSize = errors.New("it does not have its declared size")

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true))
})

// decompress fills dst exactly, and takes no memory beyond it whatever src claims.
func decompress(codec format.CompressionCodec, dst, src []byte) error {
	if len(dst) == 0 {
		return nil
	}
	var n int
	var err error
	switch codec {
	case format.Uncompressed:
		n = len(src)
		copy(dst, src)
	case format.Snappy:
		// Not the s2 decoder: it accepts streams that other readers of an adopted chunk would not.
		if n, err = snappy.DecodedLen(src); err == nil && n == len(dst) {
			_, err = snappy.Decode(dst, src)
		}
	case format.Zstd:
		n, err = decodeZstd(dst, src)
	case format.Gzip:
		var r io.Reader
		if r, err = gzip.NewReader(bytes.NewReader(src)); err == nil {
			n, err = readWhole(r, dst)
		}
	case format.Brotli:
		n, err = readWhole(brotli.NewReader(bytes.NewReader(src)), dst)
	case format.Lz4, format.Lz4Raw:
		if n = len(dst); codec == format.Lz4Raw || !decodeHadoopLZ4(dst, src) {
			n, err = lz4.UncompressBlock(src, dst)
		}
	default:
		return fmt.Errorf("its compression, %s, is not supported; write it with snappy or zstd", codec)
	}
	if err == nil && n != len(dst) {
		err = errPageSize
	}
	if err != nil {
		return invalid("a page does not decompress: %w", err)
	}
	return nil
}

func decodeZstd(dst, src []byte) (int, error) {
	decoder, err := zstdDecoder()
	if err != nil {
		return 0, err
	}
	decoded, err := decoder.DecodeAll(src, dst[:0:len(dst)])
	if len(decoded) == len(dst) && &decoded[0] != &dst[0] {
		copy(dst, decoded)
	}
	return len(decoded), err
}

// readWhole reads on to the end of the stream, where its checksum is verified.
func readWhole(r io.Reader, dst []byte) (int, error) {
	n, err := io.ReadFull(r, dst)
	if err != nil {
		return n, err
	}
	extra, err := io.Copy(io.Discard, io.LimitReader(r, 1))
	return n + int(extra), err
}

// decodeHadoopLZ4 reads blocks that each follow their two sizes. Writers use the
// legacy LZ4 codec both for these and for one bare block.
func decodeHadoopLZ4(dst, src []byte) bool {
	for len(src) >= 8 {
		plain, packed := int(binary.BigEndian.Uint32(src)), int(binary.BigEndian.Uint32(src[4:]))
		if src = src[8:]; plain > len(dst) || packed > len(src) {
			return false
		}
		if n, err := lz4.UncompressBlock(src[:packed], dst[:plain]); err != nil || n != plain {
			return false
		}
		dst, src = dst[plain:], src[packed:]
	}
	return len(dst) == 0 && len(src) == 0
}
