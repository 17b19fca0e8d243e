package avroio

import (
	"encoding/binary"
	"errors"
	"math"

	"lakefs-mount/parquetio"
)

// ErrCorrupt means that bytes do not fit their schema.
var ErrCorrupt = errors.New("an Avro record is cut short or corrupt")

// Input reads Avro values from the front of Rest. After an error, it returns zeros.
type Input struct {
	Rest []byte
	Err  error // the first error
}

// Fail records an error, unless there is an earlier one, and ends the input.
func (in *Input) Fail(err error) {
	if in.Rest = nil; in.Err == nil {
		in.Err = err
	}
}

// End returns the first error. Bytes that are left over are ErrCorrupt.
func (in *Input) End() error {
	if len(in.Rest) > 0 {
		in.Fail(ErrCorrupt)
	}
	return in.Err
}

// Long reads a long, or the branch of a union.
func (in *Input) Long() int64 {
	n, size := binary.Varint(in.Rest)
	if size <= 0 {
		in.Fail(ErrCorrupt)
		return 0
	}
	in.Rest = in.Rest[size:]
	return n
}

// Within reads a long that must be in a range. Otherwise it fails, and returns least.
func (in *Input) Within(least, most int64) int64 {
	n := in.Long()
	if n < least || n > most {
		in.Fail(ErrCorrupt)
		return least
	}
	return n
}

// Int reads an int.
func (in *Input) Int() int64 { return in.Within(math.MinInt32, math.MaxInt32) }

// Fixed reads size bytes, and returns nil after an error.
func (in *Input) Fixed(size int64) []byte {
	if size < 0 || size > int64(len(in.Rest)) {
		in.Fail(ErrCorrupt)
		return nil
	}
	value := in.Rest[:size:size]
	in.Rest = in.Rest[size:]
	return value
}

// Bytes reads bytes or a string.
func (in *Input) Bytes() []byte { return in.Fixed(in.Long()) }

// Items calls read for each item of an array or a map. An item must take at least one byte.
func (in *Input) Items(read func()) {
	for count := in.Long(); count != 0; count = in.Long() {
		if count < 0 {
			count = -count
			in.Long() // the size of these items
		}
		if count < 0 || count > int64(len(in.Rest)) {
			in.Fail(ErrCorrupt)
		}
		for ; count > 0 && in.Err == nil; count-- {
			read()
		}
	}
}

// Decimal converts the bytes of a decimal, which have just been read, to a value of the given width.
func (in *Input) Decimal(dst, number []byte, width int) []byte {
	dst, err := parquetio.AppendDecimal(dst, number, width)
	if err != nil || len(number) == 0 {
		in.Fail(ErrCorrupt)
	}
	return dst
}
