package parquetio

import (
	"bytes"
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

// paysOff reports whether snappy saves enough to be worth the time of every reader.
func paysOff(compressed, plain int64) bool { return compressed <= plain-plain/8 }

func isBarelyCompressed(m *format.ColumnMetaData) bool {
	return m.Codec == format.Snappy && !paysOff(m.TotalCompressedSize, m.TotalUncompressedSize)
}

// resistsSnappy tries a few parts of a large page.
func (e *encoder) resistsSnappy(values []byte) bool {
	const samples, sampleBytes = 3, 16 << 10
	if len(values) < 4*samples*sampleBytes {
		return false
	}
	for i := range samples {
		e.compressed = s2.EncodeSnappy(e.compressed[:cap(e.compressed)], values[i*(len(values)-sampleBytes)/(samples-1):][:sampleBytes])
		if paysOff(int64(len(e.compressed)), sampleBytes) {
			return false
		}
	}
	return true
}

// startLiteral starts a snappy block that holds size bytes as they are.
func startLiteral(dst []byte, size int) []byte {
	const lengthInFourBytes = 63 << 2
	if dst = binary.AppendUvarint(dst, uint64(size)); size == 0 {
		return dst
	}
	return binary.LittleEndian.AppendUint32(append(dst, lengthInFourBytes), uint32(size-1))
}

// cutLiteral returns the bytes of a block from startLiteral, where they lie.
func cutLiteral(block []byte, size int) (plain []byte, isLiteral bool) {
	var start [binary.MaxVarintLen64 + 5]byte
	plain, isLiteral = bytes.CutPrefix(block, startLiteral(start[:0], size))
	return plain, isLiteral && len(plain) == size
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
