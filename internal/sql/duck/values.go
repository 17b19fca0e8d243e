//go:build cgo

package duck

import (
	"encoding/binary"
	"errors"
	"math"
	"math/big"
	"slices"
	"unsafe"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

// vectorRows is the most rows that a chunk holds.
const vectorRows = 2048

const nanosPerMicro = int64(schema.Nano / schema.Micro)

// A string's slot in a vector holds its length, and then either all its bytes, or the first four bytes and their address.
const (
	stringBytes  = 16
	inlineBytes  = 12
	inlineOffset = 4
	addressAt    = 8
)

// listEntry locates one list in the vector that holds the elements of all lists.
type listEntry struct{ offset, length uint64 }

var le = binary.LittleEndian

// widthOf returns the size of a vector's slot for the QueryType of a scalar type.
func widthOf(t *schema.Type) int {
	bits, _ := t.Kind.IntegerBits()
	switch {
	case bits > 0:
		return bits / 8
	case scalar.IsBytes(t.Kind), t.Kind == schema.Duration:
		return 16
	case t.Kind == schema.Decimal && t.Precision <= 4:
		return 2
	}
	seen := QueryType(*t)
	return batch.Width(&seen)
}

func bytesAt(address unsafe.Pointer, size int) []byte { return unsafe.Slice((*byte)(address), size) }

// putter writes a stored value into its slot of a vector.
type putter func(slot, value []byte) error

// putterFor returns the putter for a scalar type other than text or bytes. It returns nil if copying a value's first bytes is enough.
func putterFor(t *schema.Type, lostDigits func()) putter {
	switch seen := QueryType(*t); {
	case t.Kind == schema.Float16:
		return func(slot, value []byte) error {
			scalar.AppendFloat(slot[:0], scalar.Float(value), len(slot))
			return nil
		}
	case t.Kind == schema.UUID, t.Precision > 18:
		return func(slot, value []byte) error {
			copy(slot, value)
			flipSign(t, slot)
			slices.Reverse(slot)
			return nil
		}
	case t.Kind == schema.Duration || t.Unit != seen.Unit:
		return func(slot, value []byte) (err error) {
			ticks := batch.Int(value)
			if t.Unit != schema.Nano {
				ticks, err = scalar.Rescale(ticks, t.Unit, schema.Micro)
			} else if rest := ticks % nanosPerMicro; rest == 0 {
				ticks /= nanosPerMicro
			} else {
				lostDigits()
				ticks = ticks/nanosPerMicro + rest>>63 // rounded down
			}
			clear(slot) // an interval starts with months and days
			le.PutUint64(slot[len(slot)-8:], uint64(ticks))
			return err
		}
	}
	return nil
}

// flipSign flips the top bit of a UUID, as DuckDB does so that UUIDs sort like signed numbers.
func flipSign(t *schema.Type, bigEndian []byte) {
	if t.Kind == schema.UUID {
		bigEndian[0] ^= 0x80
	}
}

// getter returns the value in a slot as a table stores it. It may use scratch, which has room for any fixed-width value.
type getter func(scratch, slot []byte) ([]byte, error)

var (
	errMonths   = errors.New("an interval with months has no fixed length; give it in days, or cast it to VARCHAR")
	errInfinite = errors.New("a table has no infinity and no 24:00:00; use another value, or cast it to VARCHAR")
	errTooLarge = errors.New("it is out of range; cast it to DOUBLE or VARCHAR")

	decimalLimit = new(big.Int).Exp(big.NewInt(10), big.NewInt(schema.MaxPrecision), nil)
)

// getterFor returns the getter for a scalar type that is its own QueryType.
func getterFor(t *schema.Type) getter {
	_, isSigned := t.Kind.IntegerBits()
	switch width := widthOf(t); {
	case scalar.IsBytes(t.Kind):
		return getString
	case t.Kind == schema.Duration:
		return getInterval
	case width == 16:
		var number big.Int
		return func(scratch, slot []byte) ([]byte, error) {
			if high := int64(le.Uint64(slot[8:])); t.Kind == schema.Decimal && high>>62 != high>>63 && signed(&number, slot).CmpAbs(decimalLimit) >= 0 {
				return nil, errTooLarge // a HUGEINT can have more digits than a decimal
			}
			value := scratch[:copy(scratch[:width], slot)]
			slices.Reverse(value)
			flipSign(t, value)
			return value, nil
		}
	case width < batch.Width(t):
		return func(scratch, slot []byte) ([]byte, error) {
			var extension byte
			if (isSigned || t.Kind == schema.Decimal) && slot[width-1] >= 0x80 {
				extension = 0xff
			}
			return append(append(scratch, slot...), extension, extension, extension)[:4], nil
		}
	case t.Kind == schema.Date:
		return getBelow(math.MaxInt32)
	case t.Kind == schema.Timestamp:
		return getBelow(math.MaxInt64)
	case t.Kind == schema.Time:
		return getBelow(scalar.SecondsPerDay * int64(t.Unit))
	}
	return func(_, slot []byte) ([]byte, error) { return slot, nil }
}

// signed sets n to a number in little-endian two's complement.
func signed(n *big.Int, value []byte) *big.Int {
	bigEndian := slices.Clone(value)
	slices.Reverse(bigEndian)
	if n.SetBytes(bigEndian); bigEndian[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(value))))
	}
	return n
}

func getString(_, slot []byte) ([]byte, error) {
	size := int(le.Uint32(slot))
	if size <= inlineBytes {
		return slot[inlineOffset:][:size], nil
	}
	return bytesAt(*(*unsafe.Pointer)(unsafe.Pointer(&slot[addressAt])), size), nil
}

func getBelow(limit int64) getter {
	return func(_, slot []byte) ([]byte, error) {
		if n := batch.Int(slot); n == limit || n == -limit {
			return nil, errInfinite
		}
		return slot, nil
	}
}

func getInterval(scratch, slot []byte) ([]byte, error) {
	if le.Uint32(slot) != 0 {
		return nil, errMonths
	}
	ofDays, err := scalar.Rescale(batch.Int(slot[4:8])*scalar.SecondsPerDay, schema.Second, schema.Micro)
	rest := batch.Int(slot[8:])
	sum := ofDays + rest
	if err != nil || (ofDays < 0) == (rest < 0) && (sum < 0) != (rest < 0) {
		return nil, errTooLarge
	}
	return le.AppendUint64(scratch, uint64(sum)), nil
}
