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

var zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
	r, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true))
	return r // the options are valid
})

// decompress fills dst exactly. It allocates nothing beyond dst, whatever size src declares.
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
		// The s2 decoder is not used, as it accepts streams that other readers of a copied chunk would refuse.
		if n, err = snappy.DecodedLen(src); err == nil && n == len(dst) {
			_, err = snappy.Decode(dst, src)
		}
	case format.Zstd:
		var decoded []byte
		decoded, err = zstdDecoder().DecodeAll(src, dst[:0:len(dst)])
		if n = len(decoded); n == len(dst) && &decoded[0] != &dst[0] {
			copy(dst, decoded)
		}
	case format.Gzip:
		var r io.Reader
		if r, err = gzip.NewReader(bytes.NewReader(src)); err == nil {
			n, err = readToEOF(r, dst)
		}
	case format.Brotli:
		n, err = readToEOF(brotli.NewReader(bytes.NewReader(src)), dst)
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

// readToEOF fills dst and reads on to the end of the stream, where the decompressor verifies its checksum.
func readToEOF(r io.Reader, dst []byte) (int, error) {
	n, err := io.ReadFull(r, dst)
	if err != nil {
		return n, err
	}
	extra, err := io.Copy(io.Discard, io.LimitReader(r, 1))
	return n + int(extra), err
}

// decodeHadoopLZ4 reads Hadoop's framing, in which each block follows its two sizes. It returns false for other data, because
// writers also use the legacy LZ4 codec for one bare block.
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
