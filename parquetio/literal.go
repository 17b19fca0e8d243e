package parquetio

import (
	"bytes"
	"encoding/binary"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go/format"
)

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
