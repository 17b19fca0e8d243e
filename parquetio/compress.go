package parquetio

import (
	"bytes"
	"encoding/binary"
	"errors"
	"runtime"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"
	"github.com/zeebo/xxh3"
)

var zstdEncoder = sync.OnceValues(func() (*zstd.Encoder, error) {
	return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(pageBytes), zstd.WithZeroFrames(true))
})

var gzipWriters = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // the level is valid
	return w
}}

// writtenCodec returns the codec for the rows that are taken from a chunk. Some readers need a column to keep its own.
func writtenCodec(of format.CompressionCodec) format.CompressionCodec {
	if of == format.Zstd || of == format.Gzip || of == format.Uncompressed {
		return of
	}
	return format.Snappy
}

// compress takes a writtenCodec, and reuses the memory of dst.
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
	encoder, err := zstdEncoder()
	if err != nil {
		return dst, err
	}
	return encoder.EncodeAll(src, dst[:0]), nil
}

// encoderRevision must change whenever this package comes to encode the same values in other bytes.
const encoderRevision = 2

// EncoderFingerprint differs between programs that may encode the same values in
// other bytes, as the compressors do from one processor or release to another.
func EncoderFingerprint() uint64 { return encoderFingerprint() }

var encoderFingerprint = sync.OnceValue(func() uint64 {
	const samples, bitWidth = 18 << 10, 9
	var sample []byte
	indexes := make([]int32, samples)
	for i := range indexes {
		indexes[i] = int32(i * i / 100_000 % (1 << bitWidth))
		sample = binary.LittleEndian.AppendUint32(sample, uint32(i*i%2039))
	}
	// An error shows in the bytes, and again where the encoder is used.
	encoded, _ := (&rle.Encoding{BitWidth: bitWidth}).EncodeInt32(nil, indexes)
	for _, codec := range []format.CompressionCodec{format.Snappy, format.Zstd} {
		for _, size := range []int{1 << 10, 12 << 10, len(sample)} { // each has code of its own
			compressed, _ := compress(codec, nil, sample[:size])
			encoded = append(encoded, compressed...)
		}
	}
	return xxh3.HashSeed(append(encoded, runtime.GOARCH...), encoderRevision)
})
