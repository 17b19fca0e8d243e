package parquetio

import (
	"encoding/binary"
	"runtime"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"
	"github.com/zeebo/xxh3"
)

var zstdEncoder = sync.OnceValues(func() (*zstd.Encoder, error) {
	return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(pageBytes), zstd.WithZeroFrames(true))
})

// compress takes the two codecs that stored files have, and reuses the memory of dst.
func compress(codec format.CompressionCodec, dst, src []byte) ([]byte, error) {
	if codec == format.Snappy {
		return s2.EncodeSnappy(dst[:cap(dst)], src), nil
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
