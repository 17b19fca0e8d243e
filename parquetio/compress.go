package parquetio

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
	"github.com/zeebo/xxh3"

	"lakefs-mount/parquetio/internal/pagecodec"
)

var zstdEncoder = sync.OnceValue(func() *zstd.Encoder {
	w, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(pageBytes), zstd.WithZeroFrames(true))
	return w // the options are valid
})

var gzipWriters = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // the level is valid
	return w
}}

// writtenCodec returns the codec in which to rewrite a chunk. It keeps the chunk's own codec where possible, because some
// readers need a column to have one codec in all row groups.
func writtenCodec(of format.CompressionCodec) format.CompressionCodec {
	if of == format.Zstd || of == format.Gzip || of == format.Uncompressed {
		return of
	}
	return format.Snappy
}

// compress compresses src with a codec from writtenCodec, reusing the memory of dst.
func compress(codec format.CompressionCodec, dst, src []byte) ([]byte, error) {
	switch codec {
	case format.Snappy:
		return s2.EncodeSnappy(dst[:cap(dst)], src), nil
	case format.Uncompressed:
		return append(dst[:0], src...), nil
	case format.Gzip:
		out, w := bytes.NewBuffer(dst[:0]), gzipWriters.Get().(*gzip.Writer)
		defer gzipWriters.Put(w)
		w.Reset(out)
		_, err := w.Write(src)
		err = errors.Join(err, w.Close())
		return out.Bytes(), err
	}
	return zstdEncoder().EncodeAll(src, dst[:0]), nil
}

// encoderRevision must be raised whenever a change to this package encodes the same values as different bytes.
const encoderRevision = 4

// EncoderFingerprint hashes a sample of the encoders' output. The compressors produce different bytes on different processors
// and in different releases, so the names of served files and cache entries must include this hash.
var EncoderFingerprint = sync.OnceValue(func() uint64 {
	const samples, bitWidth = 18 << 10, 9
	var sample []byte
	indexes := make([]int32, samples)
	for i := range indexes {
		indexes[i] = int32(i * i / 100_000 % (1 << bitWidth))
		sample = binary.LittleEndian.AppendUint32(sample, uint32(i*i%2039))
	}
	// Errors can be ignored here: they change the hash, and are reported where the encoders do real work.
	encoded, _ := (&rle.Encoding{BitWidth: bitWidth}).EncodeInt32(nil, indexes)
	for _, codec := range []format.CompressionCodec{format.Snappy, format.Zstd} {
		for _, size := range []int{1 << 10, 12 << 10, len(sample)} { // the compressors have a separate code path for each size
			compressed, _ := compress(codec, nil, sample[:size])
			encoded = append(encoded, compressed...)
		}
	}
	return xxh3.HashSeed(append(encoded, runtime.GOARCH...), encoderRevision)
})

// savesEnough reports whether snappy shrinks data by at least an eighth. A page that shrinks less, as hashes and tokens do, is
// stored as one snappy literal, even if the input had compressed it. Decompressing such pages would take most of every read,
// while a literal is used where it was read, with no copy.
func savesEnough(compressed, plain int64) bool { return compressed <= plain-plain/8 }

func isBarelyCompressed(m *format.ColumnMetaData) bool {
	return m.Codec == format.Snappy && !savesEnough(m.TotalCompressedSize, m.TotalUncompressedSize)
}

// isIncompressible compresses a few samples of a large page, and reports whether snappy saves too little on all of them.
func (e *encoder) isIncompressible(values []byte) bool {
	const samples, sampleBytes = 3, 16 << 10
	if len(values) < 4*samples*sampleBytes {
		return false
	}
	for i := range samples {
		e.compressed = s2.EncodeSnappy(e.compressed[:cap(e.compressed)], values[i*(len(values)-sampleBytes)/(samples-1):][:sampleBytes])
		if savesEnough(int64(len(e.compressed)), sampleBytes) {
			return false
		}
	}
	return true
}

// startLiteral appends the header of a snappy block that holds size bytes as a single literal.
func startLiteral(dst []byte, size int) []byte {
	const lengthInFourBytes = 63 << 2
	if dst = binary.AppendUvarint(dst, uint64(size)); size == 0 {
		return dst
	}
	return binary.LittleEndian.AppendUint32(append(dst, lengthInFourBytes), uint32(size-1))
}

// cutLiteral returns the contents of a block from startLiteral without copying them, and false for any other block.
func cutLiteral(block []byte, size int) (plain []byte, isLiteral bool) {
	var start [binary.MaxVarintLen64 + 5]byte
	plain, isLiteral = bytes.CutPrefix(block, startLiteral(start[:0], size))
	return plain, isLiteral && len(plain) == size
}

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
		n, err = len(dst), pagecodec.DecodeSnappy(dst, src)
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
