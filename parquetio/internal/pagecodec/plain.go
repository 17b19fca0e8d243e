// Package pagecodec decodes the value encodings of Parquet pages.
//
// The caller tells each decoder how many values to produce, exactly or at most. The decoder takes memory only for that many,
// whatever the bytes declare. Malformed bytes are an error, never a panic. Decoders fill the Data and Spans of a column whose
// Width is set.
package pagecodec

import (
	"encoding/binary"
	"errors"

	"lakefs-mount/internal/column/batch"
)

var (
	errShort     = errors.New("a page holds fewer values than it declares")
	errMalformed = errors.New("a page's values are malformed")
)

// Plain decodes n PLAIN values other than bools, and returns the bytes after them. The result shares memory with src.
func Plain(out *batch.Column, src []byte, n int) (rest []byte, err error) {
	if out.Width > 0 {
		if len(src)/out.Width < n {
			return nil, errShort
		}
		out.Data = src[:n*out.Width]
		return src[n*out.Width:], nil
	}
	if len(src)/4 < n {
		return nil, errShort
	}
	out.Data, out.Spans = src, batch.Resize(out.Spans, n)
	found, at := sameLengthStrings(out.Spans, src)
	if at = anyStrings(out.Spans[found:], src, at); at > len(src) {
		return nil, errShort
	}
	return src[at:], nil
}

// sameLengthStrings finds the strings at the start of src that have one length, as hashes and codes do. It returns their number
// and their end. It is faster than anyStrings, which must wait for each length before it can load the next.
func sameLengthStrings(spans []batch.Span, src []byte) (found, at int) {
	if len(spans) == 0 {
		return 0, 0
	}
	length := binary.LittleEndian.Uint32(src)
	step := 4 + int(length)
	spans = spans[:min(len(spans), len(src)/step)]
	for ; found < len(spans) && binary.LittleEndian.Uint32(src[at:at+4:at+4]) == length; found, at = found+1, at+step {
		spans[found] = batch.Span{Start: uint32(at + 4), End: uint32(at + step)}
	}
	return found, at
}

// anyStrings finds the strings from an offset on, and returns their end, which is beyond src if that is too short.
func anyStrings(spans []batch.Span, src []byte, at int) int {
	for i := range spans {
		start := at + 4
		if start > len(src) {
			return start
		}
		at = start + int(binary.LittleEndian.Uint32(src[at:start:start]))
		spans[i] = batch.Span{Start: uint32(start), End: uint32(at)}
	}
	return at
}

// Bools decodes n PLAIN bools into one byte each, starting after the first skipped bools.
func Bools(dst, src []byte, skipped, n int) ([]byte, error) {
	if len(src)*8 < skipped+n {
		return dst, errShort
	}
	dst = batch.Resize(dst, n)
	for i := range dst {
		bit := skipped + i
		dst[i] = src[bit/8] >> (bit % 8) & 1
	}
	return dst, nil
}

// ByteStreamSplit decodes a page of BYTE_STREAM_SPLIT values.
func ByteStreamSplit(out *batch.Column, src []byte, maxValues int) error {
	if out.Width == 0 || len(src)%out.Width != 0 || len(src)/out.Width > maxValues {
		return errMalformed
	}
	n := len(src) / out.Width
	out.Data = make([]byte, len(src))
	for stream := range out.Width {
		for i, b := range src[stream*n : (stream+1)*n] {
			out.Data[i*out.Width+stream] = b
		}
	}
	return nil
}
