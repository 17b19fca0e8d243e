// Package variant turns Parquet's variant values into JSON text. It follows VariantEncoding.md and VariantShredding.md of parquet-format.
//
// The text depends only on the value, never on how it was encoded or shredded: keys are sorted, and a decimal has no trailing
// zeros. No input is trusted. Time and memory are bounded by the input's size and by a limit of 64 MiB on the text.
package variant

import (
	"bytes"
	"fmt"
	"slices"
)

// Limits on one value.
const (
	maxBytes = 64 << 20 // of JSON text; a key is stored once but may be used any number of times
	maxDepth = 1000     // nested objects and arrays, as in Spark's JSON parser
)

// The basic types, which are the low bits of a value's first byte.
const (
	basicPrimitive = iota
	basicShortString
	basicObject
	basicArray
)

func damaged(format string, args ...any) error {
	return fmt.Errorf("a variant is damaged: "+format, args...)
}

var (
	errShort    = damaged("it is cut short")
	errTooLarge = fmt.Errorf("a variant takes more than the limit of %d bytes as JSON", maxBytes)
	errTooDeep  = fmt.Errorf("a variant is nested more than %d deep, which is the limit", maxDepth)
)

// AppendJSON appends the text of a variant that is not shredded.
func AppendJSON(dst, metadata, value []byte) ([]byte, error) {
	d := decoder{out: dst}
	err := d.start(metadata)
	if err == nil {
		err = d.value(d.addInput(value), 0)
	}
	return d.out, err
}

// decoder writes variants as JSON text, one after another.
type decoder struct {
	out   []byte
	limit int // the greatest length that out may reach

	keyOffsets numbers
	keyText    []byte

	// unread counts the input bytes that no value has consumed. Overlapping values could expand exponentially. They consume bytes
	// twice, which makes the count negative.
	unread   int
	keyBytes int      // the text that the keys so far will take
	members  []member // a stack of the members of each open object
	scratch  [16]byte
}

// member is a field of an object: an encoded value, or else a shredded one.
type member struct {
	key, value []byte
	shredded   *shredding
}

// numbers is an array of unsigned little-endian integers of one width.
type numbers struct {
	data  []byte
	width int
}

func (n numbers) len() int { return len(n.data) / n.width }

func (n numbers) at(i int) (number int) {
	for shift, b := range n.data[i*n.width:][:n.width] {
		number |= int(b) << (8 * shift)
	}
	return number
}

// cursor takes bytes from the front of its input. Once the input is too short, isShort is set and every take returns nil.
type cursor struct {
	rest    []byte
	isShort bool
}

func (c *cursor) take(size int) (taken []byte) {
	if c.isShort = c.isShort || size > len(c.rest); !c.isShort {
		taken, c.rest = c.rest[:size], c.rest[size:]
	}
	return taken
}

func (c *cursor) numbers(count, width int) numbers { return numbers{c.take(count * width), width} }

func (c *cursor) number(width int) int {
	if n := c.numbers(1, width); !c.isShort {
		return n.at(0)
	}
	return 0
}

// start begins a variant, whose keys are in its metadata.
func (d *decoder) start(metadata []byte) error {
	d.limit, d.unread, d.keyBytes, d.members = len(d.out)+maxBytes, 0, 0, d.members[:0]
	c := cursor{rest: metadata}
	header := c.number(1)
	if version := header & 0x0f; version != 1 && !c.isShort {
		return fmt.Errorf("a variant has version %d of the encoding, and only version 1 is supported", version)
	}
	width := header>>6 + 1
	count := c.number(width)
	if count == 0 && !c.isShort { // some writers leave out the lone offset
		d.keyOffsets = numbers{width: width}
		return nil
	}
	if d.keyOffsets = c.numbers(count+1, width); c.isShort {
		return damaged("its metadata is cut short")
	}
	d.keyText = c.rest
	return nil
}

func (d *decoder) key(id int) ([]byte, error) {
	if id+1 >= d.keyOffsets.len() {
		return nil, damaged("its metadata lacks key %d", id)
	}
	start, end := d.keyOffsets.at(id), d.keyOffsets.at(id+1)
	if start > end || end > len(d.keyText) {
		return nil, damaged("key %d lies outside its metadata", id)
	}
	return d.keyText[start:end], nil
}

// addInput adds the length of a column's value to unread, and returns the value.
func (d *decoder) addInput(value []byte) []byte {
	d.unread += len(value)
	return value
}

// consume subtracts from unread the bytes that a cursor has taken from value.
func (d *decoder) consume(value []byte, c *cursor) error {
	if c.isShort {
		return errShort
	}
	if d.unread -= len(value) - len(c.rest); d.unread < 0 {
		return damaged("its values overlap")
	}
	return nil
}

func (d *decoder) checkSize() error {
	if len(d.out) > d.limit {
		return errTooLarge
	}
	return nil
}

// value writes the encoded value at the start of the given bytes.
func (d *decoder) value(value []byte, depth int) (err error) {
	switch {
	case len(value) == 0:
		return errShort
	case value[0]&3 == basicObject:
		base := len(d.members)
		if err = d.pushMembers(value); err == nil {
			err = d.object(base, func(m member) error { return d.value(m.value, depth+1) }, depth)
		}
	case value[0]&3 == basicArray:
		err = d.array(value, depth)
	default:
		err = d.primitive(value)
	}
	if err != nil {
		return err
	}
	return d.checkSize()
}

// container reads the field ids and offsets of an object or array, and returns the bytes of its values.
func (d *decoder) container(value []byte, isLarge bool, idWidth int) (ids, offsets numbers, values []byte, err error) {
	c, countWidth := cursor{rest: value[1:]}, 1
	if isLarge {
		countWidth = 4
	}
	count := c.number(countWidth)
	ids, offsets = c.numbers(count, idWidth), c.numbers(count+1, int(value[0]>>2&3)+1)
	if err = d.consume(value, &c); err != nil {
		return ids, offsets, nil, err
	}
	if values = c.take(offsets.at(count)); c.isShort {
		err = errShort
	}
	return ids, offsets, values, err
}

func (d *decoder) array(value []byte, depth int) error {
	if depth >= maxDepth {
		return errTooDeep
	}
	_, offsets, values, err := d.container(value, value[0]&0x10 != 0, 0)
	if err != nil {
		return err
	}
	d.out = append(d.out, '[')
	for i := range offsets.len() - 1 {
		if i > 0 {
			d.out = append(d.out, ',')
		}
		if err := d.value(values[min(offsets.at(i), len(values)):], depth+1); err != nil {
			return err
		}
	}
	d.out = append(d.out, ']')
	return nil
}

// pushMembers puts the fields of an encoded object on the stack.
func (d *decoder) pushMembers(value []byte) error {
	ids, offsets, values, err := d.container(value, value[0]&0x40 != 0, int(value[0]>>4&3)+1)
	if err != nil {
		return err
	}
	for i := range ids.len() {
		key, err := d.key(ids.at(i))
		if err != nil {
			return err
		}
		// Check the limit before the keys are sorted, as sorting takes time in proportion to their length.
		if d.keyBytes += len(key) + len(`"":0,`); d.keyBytes > maxBytes {
			return errTooLarge
		}
		d.members = append(d.members, member{key: key, value: values[min(offsets.at(i), len(values)):]})
	}
	return nil
}

// object writes the members from index base on as a JSON object, and pops them off the stack.
func (d *decoder) object(base int, writeValue func(member) error, depth int) error {
	if depth >= maxDepth {
		return errTooDeep
	}
	// Spark orders keys by UTF-16, and shredded keys come in any order.
	end := len(d.members)
	slices.SortFunc(d.members[base:], func(a, b member) int { return bytes.Compare(a.key, b.key) })
	d.out = append(d.out, '{')
	for i := base; i < end; i++ {
		m := d.members[i]
		if i > base {
			if d.out = append(d.out, ','); bytes.Equal(m.key, d.members[i-1].key) {
				return damaged("an object has the key %.80q twice", m.key)
			}
		}
		if err := d.quote(m.key); err != nil {
			return err
		}
		d.out = append(d.out, ':')
		if err := writeValue(m); err != nil {
			return err
		}
	}
	d.out, d.members = append(d.out, '}'), d.members[:base]
	return nil
}
