package hudi

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/external/avroio"
	"lakefs-mount/schema"
)

const (
	// contentVersion is the block content version of Hudi 0.14 and later. Older delete blocks hold Java objects.
	contentVersion = 3
	maxSchemaBytes = 16 << 20
)

var errContent = errors.New("its content is cut short or corrupt")

func (b *block) readSchema(file io.ReaderAt) (string, error) {
	if size := b.schema.end - b.schema.start; size == 0 || size > maxSchemaBytes {
		return "", errors.New("it has no schema of a usable size")
	}
	text, err := b.schema.read(file)
	return string(text), err
}

// eachRecord calls visit with each record of an Avro block. A record is valid only during the call.
func (b *block) eachRecord(file io.ReaderAt, limit int64, visit func(record []byte) error) error {
	left := b.content.end - b.content.start
	r := bufio.NewReaderSize(b.content.in(file), int(min(left, 64<<10)))
	var data []byte
	var err error
	read := func(size int64) {
		if left -= size; err == nil && left < 0 {
			err = errContent
		} else if err == nil && size > limit {
			err = fmt.Errorf("a record has more than %d MiB, which is the limit", limit>>20)
		} else if err == nil {
			data = batch.Resize(data, int(size))
			_, err = io.ReadFull(r, data)
		}
	}
	number := func() int64 {
		if read(4); err != nil {
			return 0
		}
		return int64(binary.BigEndian.Uint32(data))
	}
	if version := number(); err == nil && (version < 1 || version > contentVersion) {
		return unsupported(fmt.Sprintf("Avro log blocks of version %d", version))
	}
	for count := number(); count > 0 && err == nil; count-- {
		if read(number()); err == nil {
			err = visit(data)
		}
	}
	if err == nil && left > 0 {
		return errContent
	}
	return err
}

// eachDelete calls visit with each key of a delete block, and its ordering values. It holds the whole block in memory.
func (b *block) eachDelete(file io.ReaderAt, visit func(key []byte, ordering []deleteOrdering) error) error {
	content, err := b.content.read(file)
	if err != nil {
		return err
	} else if len(content) < 8 || int(binary.BigEndian.Uint32(content[4:])) != len(content)-8 {
		return errContent
	} else if version := binary.BigEndian.Uint32(content); version == 1 || version == 2 {
		return eachKryoDelete(content[8:], visit)
	} else if version != contentVersion {
		return unsupported(fmt.Sprintf("delete blocks of version %d", version))
	}
	in := &avroio.Input{Rest: content[8:]}
	optionalText := func() []byte {
		if in.Within(0, 1) == 0 {
			return nil
		}
		return in.Bytes()
	}
	var ordering []deleteOrdering
	in.Items(func() {
		key := optionalText()
		optionalText() // the partition
		if ordering = appendDeleteOrdering(ordering[:0], in, false); in.Err != nil {
			return
		} else if err := visit(key, ordering); err != nil {
			in.Fail(err)
		}
	})
	return in.End()
}

// deleteOrdering is an ordering value in a delete block, with its own type. A null has no kind.
type deleteOrdering struct {
	schema.Type
	value []byte
	// isUtf8 marks text that Hudi 0.x reads into the same Java class as a record's strings.
	isUtf8 bool
}

// wrapperTypes are the branches of the union that holds such a value.
var wrapperTypes = [...]schema.Type{
	{}, {Kind: schema.Bool}, {Kind: schema.Int32}, {Kind: schema.Int64}, {Kind: schema.Float32}, {Kind: schema.Float64},
	{Kind: schema.Binary}, {Kind: schema.String}, {Kind: schema.Date}, {Kind: schema.Decimal, Precision: 30, Scale: 15},
	{Kind: schema.Time, Unit: schema.Micro}, {Kind: schema.Timestamp, Unit: schema.Micro}, {Kind: schema.Date},
}

// lastBranch is an array of values, for a table with several ordering fields. Inside that array, the same branch is a date.
const lastBranch = int64(len(wrapperTypes) - 1)

func appendDeleteOrdering(dst []deleteOrdering, in *avroio.Input, isInArray bool) []deleteOrdering {
	branch := in.Within(0, lastBranch)
	if branch == lastBranch && !isInArray {
		if in.Within(0, 1) == 1 {
			in.Items(func() {
				if dst = appendDeleteOrdering(dst, in, true); len(dst) > schema.MaxColumns {
					in.Fail(avroio.ErrCorrupt)
				}
			})
		}
		return dst
	}
	w := deleteOrdering{Type: wrapperTypes[branch]}
	switch width := batch.Width(&w.Type); w.Kind {
	case "":
	case schema.Bool, schema.Float32, schema.Float64:
		w.value = in.Fixed(int64(width))
	case schema.Binary, schema.String:
		w.value = in.Bytes()
	case schema.Decimal:
		w.value = in.Decimal(nil, in.Bytes(), width)
	case schema.Int32, schema.Date:
		w.value = batch.AppendInt(nil, in.Int(), width)
	default:
		w.value = batch.AppendInt(nil, in.Long(), width)
	}
	return append(dst, w)
}

// isDefault reports whether a delete has no ordering value. Hudi writes an int 0 for none.
func isDefault(ordering []deleteOrdering) bool {
	return len(ordering) == 0 || len(ordering) == 1 && (ordering[0].Kind == "" || ordering[0].Kind == schema.Int32 && batch.Int(ordering[0].value) == 0)
}

// isAvroInteger reports whether Avro stores a type as an int or a long.
func isAvroInteger(t *schema.Type) bool {
	return t.Kind.IsInteger() || t.Kind == schema.Date || t.Kind == schema.Time || t.Kind == schema.Timestamp
}

// hasClassOf reports whether the value has the same Java class as a field's values in an Avro record. Hudi 0.x compares no others.
func (w *deleteOrdering) hasClassOf(field *schema.Type) bool {
	switch w.Kind {
	case schema.Int32, schema.Int64:
		return isAvroInteger(field) && batch.Width(field) == len(w.value)
	case schema.Bool, schema.Float32, schema.Float64, schema.Binary:
		return w.Kind == field.Kind && field.Length == 0
	}
	return w.isUtf8 && field.Kind == schema.String
}

// appendAs appends the value as a sort key that compares with the sort keys of a field's values.
func (w *deleteOrdering) appendAs(dst []byte, field *schema.Type) ([]byte, error) {
	switch {
	case w.Kind == "":
		return append(dst, scalar.KeyNull), nil
	case w.Kind.IsInteger() && isAvroInteger(field), // a writer may pass a date or time as the number that Avro stores
		w.Kind.IsFloat() && field.Kind.IsFloat(),
		w.Kind == field.Kind && w.Unit == field.Unit && w.Scale == field.Scale:
		return scalar.NewKeyEncoder(&w.Type)(dst, w.value), nil
	case w.Kind == schema.Decimal && field.Kind == schema.Decimal:
		if value, err := scalar.Parse(nil, field, scalar.Format(nil, &w.Type, w.value)); err == nil {
			return scalar.NewKeyEncoder(field)(dst, value), nil
		}
	case w.Kind == field.Kind:
		if ticks, err := scalar.Rescale(batch.Int(w.value), w.Unit, field.Unit); err == nil {
			return scalar.AppendIntKey(dst, ticks), nil
		}
	}
	return nil, unsupported(fmt.Sprintf("a delete whose ordering value is a %s that its field of type %s cannot hold", w.Type, field))
}
