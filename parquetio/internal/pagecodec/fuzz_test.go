package pagecodec

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"testing"

	"lakefs-mount/internal/base/testutil"
	"lakefs-mount/internal/column/batch"
)

// slowRuns reads the hybrid encoding a bit at a time. It returns fewer than n values if src holds no more.
func slowRuns(src []byte, width, n int) (values []uint64) {
	read := func(first, count int) (value uint64) {
		for i := range count {
			value |= uint64(src[(first+i)/8]>>((first+i)%8)&1) << i
		}
		return value
	}
	for len(values) < n && width <= 32 {
		header, size := binary.Uvarint(src)
		if size <= 0 || header > 1<<40 {
			break
		}
		src = src[size:]
		count := int(header / 2)
		if header%2 == 1 {
			for i := 0; i < 8*count && len(values) < n; i++ {
				if (i+1)*width > 8*len(src) {
					return values
				}
				values = append(values, read(i*width, width))
			}
			src = src[min(count*width, len(src)):]
			continue
		}
		if size = (width + 7) / 8; size > len(src) {
			break
		}
		values = append(values, slices.Repeat([]uint64{read(0, 8*size)}, min(count, n-len(values)))...)
		src = src[size:]
	}
	return values
}

func slowLegacyLevels(src []byte, width, n int) (values []uint64) {
	for i := 0; i < n && (i+1)*width <= 8*len(src); i++ {
		var value uint64
		for bit := i * width; bit < (i+1)*width; bit++ {
			value = 2*value + uint64(bits.Reverse8(src[bit/8])>>(bit%8)&1)
		}
		values = append(values, value)
	}
	return values
}

// checkSteps expects next to give want in steps, and to fail if and only if want is short or passes the limit.
func checkSteps[T uint8 | uint32](t *testing.T, want []uint64, n, step int, limit T, next func([]T, int) ([]T, error)) {
	t.Helper()
	var got []uint64
	var slice []T
	var err error
	for len(got) < n && err == nil {
		slice, err = next(slice, min(step, n-len(got)))
		for _, value := range slice {
			got = append(got, uint64(value))
		}
	}
	isValid := len(want) == n && slices.Max(want) <= uint64(limit)
	if isValid != (err == nil) || isValid && !slices.Equal(got, want) {
		t.Fatalf("got %v, %v; want %d of %v, up to %d", got, err, n, want, limit)
	}
}

func FuzzRuns(f *testing.F) {
	f.Add([]byte{10, 1, 3, 0b10110100}, uint8(1), uint32(1), uint8(12), uint8(3))
	f.Add([]byte{3, 0x88, 0xc6, 0xfa, 0, 0, 8, 5}, uint8(3), uint32(7), uint8(11), uint8(4))
	f.Add(append([]byte{5}, bytes.Repeat([]byte{0xfe}, 60)...), uint8(32), uint32(1<<32-1), uint8(14), uint8(255))
	f.Add([]byte{0xff, 0xff, 0xff, 0xff, 0x0f}, uint8(0), uint32(0), uint8(200), uint8(0))
	f.Fuzz(func(t *testing.T, src []byte, width uint8, limit uint32, last, stride uint8) {
		n, step, runs := int(last)+1, int(stride)+1, NewRuns(src, int(width))
		checkSteps(t, slowRuns(src, int(width), n), n, step, limit, func(dst []uint32, n int) ([]uint32, error) {
			return NextRuns(&runs, dst, n, limit)
		})

		var levels Levels
		deepest := max(uint8(limit), 1)
		levels.Start(src, deepest, false)
		checkSteps(t, slowRuns(src, bits.Len8(deepest), n), n, step, deepest, levels.Next)
		levels.Start(src, deepest, true)
		checkSteps(t, slowLegacyLevels(src, bits.Len8(deepest), n), n, step, deepest, levels.Next)

		done, asOneRun := 0, append(binary.AppendUvarint(nil, uint64(2*len(src)+1)), src...)
		checkSteps(t, slowRuns(asOneRun, 1, n), n, step, 1, func(dst []uint8, n int) ([]uint8, error) {
			done += n
			return Bools(dst, src, done-n, n)
		})
	})
}

// appendDeltas writes blocks of 128 values in four miniblocks, each as narrow as it can be.
func appendDeltas(dst []byte, values []int64) []byte {
	dst = binary.AppendUvarint(append(dst, 128, 1, 4), uint64(len(values)))
	if len(values) == 0 {
		return append(dst, 0)
	}
	dst = binary.AppendVarint(dst, values[0])
	steps := make([]int64, len(values)-1)
	for i := range steps {
		steps[i] = values[i+1] - values[i]
	}
	for block := range slices.Chunk(steps, 128) {
		least := slices.Min(block)
		dst = append(binary.AppendVarint(dst, least), 0, 0, 0, 0)
		widthAt := len(dst) - 4
		for mini := range slices.Chunk(block, 32) {
			width := bits.Len64(uint64(slices.Max(mini) - least))
			packed := make([]byte, 4*width)
			for bit := range len(mini) * width {
				packed[bit/8] |= byte(uint64(mini[bit/width]-least)>>(bit%width)&1) << (bit % 8)
			}
			dst[widthAt] = byte(width)
			dst, widthAt = append(dst, packed...), widthAt+1
		}
	}
	return dst
}

func appendLengths(dst []byte, values [][]byte) []byte {
	var lengths []int64
	for _, value := range values {
		lengths = append(lengths, int64(len(value)))
	}
	return append(appendDeltas(dst, lengths), slices.Concat(values...)...)
}

const maxStringsBytes = 1 << 20

// codecs pairs each decoder with an encoder, and the widths of the values that they take.
var codecs = []struct {
	widths []int
	decode func(out *batch.Column, src []byte, most int) error
	encode func(values [][]byte, width int) []byte
}{
	{
		[]int{0, 1, 12},
		func(out *batch.Column, src []byte, n int) error { _, err := Plain(out, src, n); return err },
		func(values [][]byte, width int) (page []byte) {
			for _, value := range values {
				if width == 0 {
					page = binary.LittleEndian.AppendUint32(page, uint32(len(value)))
				}
				page = append(page, value...)
			}
			return page
		},
	},
	{[]int{4, 8}, DeltaIntegers, func(values [][]byte, _ int) []byte {
		var numbers []int64
		for _, value := range values {
			numbers = append(numbers, batch.Int(value))
		}
		return appendDeltas(nil, numbers)
	}},
	{[]int{0}, DeltaLengths, func(values [][]byte, _ int) []byte { return appendLengths(nil, values) }},
	{
		[]int{0, 4},
		func(out *batch.Column, src []byte, most int) error {
			return DeltaStrings(out, src, most, maxStringsBytes)
		},
		func(values [][]byte, _ int) []byte {
			var prefixes []int64
			var suffixes [][]byte
			var last []byte
			for _, value := range values {
				shared := batch.SharedPrefix(last, value)
				prefixes, suffixes, last = append(prefixes, int64(shared)), append(suffixes, value[shared:]), value
			}
			return appendLengths(appendDeltas(nil, prefixes), suffixes)
		},
	},
	{[]int{1, 4, 8, 12}, ByteStreamSplit, func(values [][]byte, width int) (page []byte) {
		for stream := range width {
			for _, value := range values {
				page = append(page, value[stream])
			}
		}
		return page
	}},
}

// cutValues reads data as whole values, or if their width varies, as values with commas between.
func cutValues(data []byte, width int) [][]byte {
	if width == 0 {
		return bytes.Split(data, []byte(","))
	}
	return slices.Collect(slices.Chunk(data[:len(data)/width*width], width))
}

// FuzzValues takes its bytes first as a page, and then as values to encode and decode.
func FuzzValues(f *testing.F) {
	widths := []int{0, 1, 4, 8, 12}
	sample := bytes.Repeat([]byte("abc,abd,,\xff\xff\xff\x7f\x00\x00\x00\x80,"), 40)
	for c, codec := range codecs {
		for _, width := range codec.widths {
			values := cutValues(sample, width)
			f.Add(codec.encode(values, width), uint8(c), uint8(slices.Index(widths, width)), uint16(len(values)))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte, whichCodec, whichWidth uint8, most uint16) {
		codec, width := codecs[int(whichCodec)%len(codecs)], widths[int(whichWidth)%len(widths)]
		out := batch.Column{Width: width}
		var err error
		testutil.LimitAllocation(t, 8*maxStringsBytes+8*len(data)+128*int(most), func() { err = codec.decode(&out, data, int(most)) })
		outside := func(s batch.Span) bool { return s.Start > s.End || int(s.End) > len(out.Data) }
		if err == nil && (out.Values() > int(most) || slices.ContainsFunc(out.Spans, outside) || width > 0 && len(out.Data)%width != 0) {
			t.Fatalf("asked for at most %d values, it gives %+v", most, out)
		}

		if !slices.Contains(codec.widths, width) || len(data) > maxStringsBytes {
			return
		}
		values, out := cutValues(data, width), batch.Column{Width: width}
		if err := codec.decode(&out, codec.encode(values, width), len(values)); err != nil || out.Values() != len(values) {
			t.Fatalf("%d values read back as %d, %v", len(values), out.Values(), err)
		}
		for i, want := range values {
			if !bytes.Equal(out.Value(i), want) {
				t.Fatalf("value %d reads back as %q; want %q", i, out.Value(i), want)
			}
		}
	})
}
