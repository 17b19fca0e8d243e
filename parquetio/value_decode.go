package parquetio

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go/format"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/parquetio/internal/pagecodec"
)

// maxValuesAtOnce limits the values in a dictionary, and in a page whose encoding must be decoded all at once.
const maxValuesAtOnce = 16 << 20

// valueDecoder decodes the values of a page, a slice at a time.
type valueDecoder struct {
	leaf                *batch.Leaf
	physical            physical
	dictionary          batch.Column
	largestInDictionary int
	checked             bool // the values were checked before they were stored

	encoding format.Encoding
	src      []byte
	done     int            // how many of the page's values have been returned
	runs     pagecodec.Runs // the position in RLE indexes or bools
	page     batch.Column   // all the page's values in their physical type, from onePassDecoders

	indexes    []uint32 // the current slice, if its values are in the dictionary
	raw        []byte
	spans      []batch.Span
	normalized []byte
}

func (d *valueDecoder) memory() int {
	spans := cap(d.dictionary.Spans) + cap(d.page.Spans) + cap(d.spans)
	return 8*spans + 4*cap(d.indexes) + cap(d.dictionary.Data) + cap(d.page.Data) + cap(d.raw) + cap(d.normalized)
}

// close recycles the decoder's buffers.
func (d *valueDecoder) close() {
	base.PutBuffer(d.raw)
	base.PutBuffer(unsafecast.Slice[byte](d.indexes))
	base.PutBuffer(unsafecast.Slice[byte](d.spans))
	base.PutBuffer(unsafecast.Slice[byte](d.dictionary.Spans))
	d.raw, d.indexes, d.spans, d.dictionary.Spans = nil, nil, nil, nil
}

// resize is base.ResizeBuffer for the elements of a slice. Each chunk has a new decoder, so its buffers are worth recycling.
func resize[T uint32 | batch.Span](buffer []T, n int) []T {
	return unsafecast.Slice[T](base.ResizeBuffer(unsafecast.Slice[byte](buffer), n*int(unsafe.Sizeof(*new(T)))))
}

func tooManyValues(n int) error {
	return fmt.Errorf("a page has %d values and the limit for its encoding is %d; write the file with smaller pages", n, maxValuesAtOnce)
}

func (d *valueDecoder) readDictionary(plain []byte, n int) error {
	if n > maxValuesAtOnce {
		return tooManyValues(n)
	}
	own := valueDecoder{leaf: d.leaf, physical: d.physical, checked: d.checked} // separate, as the dictionary keeps the decoder's buffers
	own.start(format.Plain, plain)
	err := own.next(&d.dictionary, n, 0)
	d.largestInDictionary = d.dictionary.LargestValueBytes()
	return err
}

func (d *valueDecoder) start(encoding format.Encoding, src []byte) {
	d.encoding, d.src, d.done = encoding, src, 0
}

func (d *valueDecoder) usesDictionary() bool {
	return d.encoding == plainDictionary || d.encoding == format.RLEDictionary
}

// next decodes n values into out, or their indexes into d.indexes. later is an upper bound on the page's remaining values.
func (d *valueDecoder) next(out *batch.Column, n, later int) error {
	out.Data, out.Spans, d.indexes = nil, nil, d.indexes[:0]
	if n == 0 {
		return nil
	}
	defer func() { d.done += n }()
	if d.usesDictionary() {
		return d.nextIndexes(n)
	}
	values, err := d.nextPhysical(n, later)
	if err != nil {
		return err
	}
	out.Data, out.Spans = values.Data, values.Spans
	if d.physical.normalize != nil {
		d.normalized = d.normalized[:0]
		for i := range n {
			if d.normalized, err = d.physical.normalize(d.normalized, values.Value(i)); err != nil {
				return err
			}
		}
		out.Data, out.Spans = d.normalized, nil
	}
	if d.checked {
		return nil
	}
	return checkValues(&d.leaf.Field.Type, out)
}

func (d *valueDecoder) nextIndexes(n int) (err error) {
	if d.dictionary.Values() == 0 || len(d.src) == 0 {
		return invalid("a page refers to a dictionary that is missing")
	}
	if d.done == 0 {
		d.runs = pagecodec.NewRuns(d.src[1:], int(d.src[0]))
	}
	d.indexes, err = pagecodec.NextRuns(&d.runs, resize(d.indexes, n), n, uint32(d.dictionary.Values()-1))
	return corrupt(err)
}

func (d *valueDecoder) nextPhysical(n, later int) (values batch.Column, err error) {
	values = batch.Column{Width: d.physical.width, Spans: d.spans[:0]}
	switch isBool := d.physical.kind == format.Boolean; {
	case isBool && d.encoding == format.Plain:
		d.raw, err = pagecodec.Bools(d.raw, d.src, d.done, n)
		values.Data = d.raw
	case isBool && d.encoding == format.RLE:
		if d.done == 0 {
			if d.src, _, err = cutSized(d.src); err != nil {
				return values, err
			}
			d.runs = pagecodec.NewRuns(d.src, 1)
		}
		d.raw, err = pagecodec.NextRuns(&d.runs, d.raw, n, 1)
		values.Data = d.raw
	case d.encoding == format.Plain:
		if values.Width == 0 {
			values.Spans = resize(d.spans, min(n, len(d.src)/4)) // n may be damaged, and a string takes at least its length
		}
		d.src, err = pagecodec.Plain(&values, d.src, n)
		d.spans = values.Spans
	default:
		return d.nextOfDecodedPage(n, later)
	}
	return values, corrupt(err)
}

// onePassDecoders has the encodings that cannot be decoded in slices.
var onePassDecoders = map[format.Encoding]func(out *batch.Column, src []byte, maxValues int) error{
	format.DeltaBinaryPacked:    pagecodec.DeltaIntegers,
	format.DeltaLengthByteArray: pagecodec.DeltaLengths,
	format.ByteStreamSplit:      pagecodec.ByteStreamSplit,
	format.DeltaByteArray: func(out *batch.Column, src []byte, maxValues int) error {
		return pagecodec.DeltaStrings(out, src, maxValues, maxPageBytes)
	},
}

func (d *valueDecoder) nextOfDecodedPage(n, later int) (batch.Column, error) {
	if d.done == 0 {
		decode := onePassDecoders[d.encoding]
		if decode == nil || d.physical.kind == format.Boolean {
			return d.page, fmt.Errorf("encoding %d is not supported for %s values; write the file with the default encodings", d.encoding, d.physical.kind)
		}
		if n+later > maxValuesAtOnce && d.encoding != format.ByteStreamSplit { // BYTE_STREAM_SPLIT does not expand
			return d.page, tooManyValues(n + later)
		}
		d.page = batch.Column{Width: d.physical.width}
		if err := decode(&d.page, d.src, n+later); errors.Is(err, pagecodec.ErrExpands) {
			return d.page, fmt.Errorf("a page expands to more than the limit of %d bytes; write the file with smaller pages", maxPageBytes)
		} else if err != nil {
			return d.page, corrupt(err)
		}
	}
	values, end := d.page, d.done+n
	switch {
	case end > values.Values() || end+later < values.Values():
		return values, invalid("a page's values do not match its levels")
	case values.Width == 0:
		values.Spans = values.Spans[d.done:end]
	default:
		values.Data = values.Data[d.done*values.Width : end*values.Width]
	}
	return values, nil
}

// lookUp fills out with the dictionary values that next left as indexes.
func (d *valueDecoder) lookUp(out *batch.Column) {
	switch width, indexes := out.Width, d.indexes; {
	case len(indexes) == 0:
	case width == 0:
		d.spans = resize(d.spans, len(indexes))
		gather(d.spans, d.dictionary.Spans, indexes)
		out.Data, out.Spans = d.dictionary.Data, d.spans
	default:
		d.raw = base.ResizeBuffer(d.raw, width*len(indexes))
		switch out.Data = d.raw; width {
		case 4:
			gather(unsafecast.Slice[[4]byte](d.raw), unsafecast.Slice[[4]byte](d.dictionary.Data), indexes)
		case 8:
			gather(unsafecast.Slice[[8]byte](d.raw), unsafecast.Slice[[8]byte](d.dictionary.Data), indexes)
		default:
			for i, index := range indexes {
				copy(d.raw[i*width:], d.dictionary.Value(int(index)))
			}
		}
	}
}

func gather[T any](dst, dictionary []T, indexes []uint32) {
	dst = dst[:len(indexes)]
	for i, index := range indexes {
		dst[i] = dictionary[index]
	}
}
