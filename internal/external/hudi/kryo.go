package hudi

import (
	"encoding/binary"
	"errors"
	"slices"
	"unicode/utf16"
	"unicode/utf8"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/external/avroio"
	"lakefs-mount/schema"
)

// Before Hudi 0.14, a delete block is a Java array as Kryo 4 writes it. It holds keys or, from 0.11, delete records.
//
// A value is its class and then, unless it is a number, a reference: 0 for null, 1 for an object that follows, or else 2 plus the position
// of an earlier object. An object's fields are in the order of their names.
const (
	keyClass    = "org.apache.hudi.common.model.HoodieKey"
	deleteClass = "org.apache.hudi.common.model.DeleteRecord"
	utf8Class   = "org.apache.avro.util.Utf8"
	// registeredUtf8 is utf8Class as its bytes alone, which Hudi writes from 0.12.
	registeredUtf8 = "Utf8"
)

// kryoClasses are the classes that Kryo identifies by number. Utf8 has two numbers, as Hudi 0.13 registers other classes before it.
var kryoClasses = map[uint64]string{2: "int", 3: "string", 4: "float", 5: "boolean", 9: "long", 10: "double", 12: registeredUtf8, 29: registeredUtf8}

// javaValue is what a merge needs of an object: the text of a string or a key, and an ordering value.
type javaValue struct {
	text     []byte
	ordering deleteOrdering
}

type kryoReader struct {
	avroio.Input
	classes []string // the classes that were identified by name, in order
	objects []javaValue
}

// eachKryoDelete is eachDelete for the older blocks.
func eachKryoDelete(content []byte, visit func(key []byte, ordering []deleteOrdering) error) error {
	k := &kryoReader{Input: avroio.Input{Rest: content}}
	element, isArray := map[string]string{"[L" + keyClass + ";": keyClass, "[L" + deleteClass + ";": deleteClass}[k.class()]
	if !isArray {
		return errContent
	}
	k.object(func() javaValue {
		for count := k.unsigned(); count > 1 && k.Err == nil; count-- {
			if v := k.valueOf(element); k.Err == nil {
				if err := visit(v.text, []deleteOrdering{v.ordering}); err != nil {
					k.Fail(err)
				}
			}
		}
		return javaValue{}
	})
	if err := k.End(); !errors.Is(err, avroio.ErrCorrupt) {
		return err
	}
	return errContent
}

func (k *kryoReader) corrupt() { k.Fail(avroio.ErrCorrupt) }

func (k *kryoReader) byte() byte {
	if b := k.Fixed(1); b != nil {
		return b[0]
	}
	return 0
}

// unsigned reads a varint: seven bits from each byte, but all eight from the ninth.
func (k *kryoReader) unsigned() (n uint64) {
	for shift := 0; ; shift += 7 {
		b := uint64(k.byte())
		if b < 0x80 || shift == 56 {
			return n | b<<shift
		}
		n |= b & 0x7f << shift
	}
}

func (k *kryoReader) signed() int64 {
	n := k.unsigned()
	return int64(n>>1) ^ -int64(n&1)
}

// bytes reads an array, whose length is written plus one.
func (k *kryoReader) bytes() []byte { return k.Fixed(int64(k.unsigned() - 1)) }

// text reads ASCII whose last byte has its top bit set, or else a count plus one, and that many UTF-16 units, each encoded like UTF-8.
func (k *kryoReader) text() []byte {
	if len(k.Rest) > 0 && k.Rest[0] < 0x80 {
		text := slices.Clone(k.Fixed(int64(slices.IndexFunc(k.Rest, func(b byte) bool { return b >= 0x80 }) + 1)))
		if len(text) == 0 {
			k.corrupt()
			return nil
		}
		text[len(text)-1] &= 0x7f
		return text
	}
	first := k.byte()
	count := uint64(first & 0x3f)
	if first&0x40 != 0 {
		count |= k.unsigned() << 6
	}
	var units []uint16
	for ; count > 1 && k.Err == nil; count-- {
		unit := uint16(k.byte())
		if unit >= 0xe0 {
			unit = unit&0x0f<<12 | uint16(k.byte()&0x3f)<<6 | uint16(k.byte()&0x3f)
		} else if unit >= utf8.RuneSelf {
			unit = unit&0x1f<<6 | uint16(k.byte()&0x3f)
		}
		units = append(units, unit)
	}
	return []byte(string(utf16.Decode(units)))
}

// class reads a class, and returns "" for a null.
func (k *kryoReader) class() string {
	number := k.unsigned()
	if number != 1 {
		if number != 0 && kryoClasses[number] == "" {
			k.Fail(unsupported("a delete block from before Hudi 0.14 whose ordering value is no number, text, date or time"))
		}
		return kryoClasses[number]
	}
	position := k.unsigned()
	if position == uint64(len(k.classes)) {
		k.classes = append(k.classes, string(k.text()))
	} else if position > uint64(len(k.classes)) {
		k.corrupt()
		return ""
	}
	return k.classes[position]
}

// object follows a reference, and calls read if the object is new.
func (k *kryoReader) object(read func() javaValue) javaValue {
	switch reference, position := k.unsigned(), len(k.objects); {
	case reference == 1:
		k.objects = append(k.objects, javaValue{})
		v := read()
		k.objects[position] = v
		return v
	case reference >= 2+uint64(position):
		k.corrupt()
	case reference > 0:
		return k.objects[reference-2]
	}
	return javaValue{}
}

func (k *kryoReader) string() javaValue {
	return k.object(func() javaValue { return javaValue{text: k.text()} })
}

// valueOf reads a key or a delete record.
func (k *kryoReader) valueOf(class string) javaValue {
	if k.class() != class {
		k.corrupt()
	}
	return k.object(func() javaValue {
		if class == deleteClass {
			return javaValue{k.valueOf(keyClass).text, k.orderingValue()}
		}
		k.string() // the partition
		return k.string()
	})
}

// orderingValue reads an ordering value. It has no kind if no Avro record has its class, since Hudi 0.x never compares such a value.
func (k *kryoReader) orderingValue() deleteOrdering {
	of := func(kind schema.Kind, value []byte) deleteOrdering {
		return deleteOrdering{Type: schema.Type{Kind: kind}, value: value}
	}
	swapped := func(size int64) []byte {
		value := slices.Clone(k.Fixed(size))
		slices.Reverse(value)
		return value
	}
	switch class := k.class(); class {
	case "":
		return deleteOrdering{}
	case "int":
		return of(schema.Int32, batch.AppendInt(nil, k.signed(), 4))
	case "long":
		return of(schema.Int64, binary.LittleEndian.AppendUint64(nil, uint64(k.signed())))
	case "float":
		return of(schema.Float32, swapped(4))
	case "double":
		return of(schema.Float64, swapped(8))
	case "boolean":
		return of(schema.Bool, k.Fixed(1))
	default:
		return k.object(func() javaValue { return k.orderingObject(class) }).ordering
	}
}

func (k *kryoReader) orderingObject(class string) (v javaValue) {
	switch class {
	case "string":
		v.text = k.text()
	case registeredUtf8:
		v.ordering = deleteOrdering{schema.Type{Kind: schema.String}, k.bytes(), true}
	case utf8Class:
		v.ordering = deleteOrdering{schema.Type{Kind: schema.String}, k.utf8Fields(), true}
	case "java.math.BigDecimal":
		k.bytes()
		k.signed()
	case "java.time.LocalDate":
		k.unsigned()
		k.Fixed(2)
	case "java.sql.Timestamp", "java.sql.Date":
		k.unsigned()
	default:
		k.Fail(unsupported("a delete block from before Hudi 0.14 whose ordering value is a " + class))
	}
	return v
}

// utf8Fields reads a buffer, the length of the text in it, and a cached string.
// Depending on the writer's Avro, up to two fields of a cached hash come before the length.
func (k *kryoReader) utf8Fields() []byte {
	buffer := k.object(func() javaValue { return javaValue{text: k.bytes()} }).text
	for range 3 {
		if length := k.signed(); length > 0 && length <= int64(len(buffer)) {
			k.string()
			return buffer[:length]
		}
	}
	k.Fail(unsupported("a delete block of Hudi 0.11 whose ordering value is an empty string"))
	return nil
}
