package hudi

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/external/avroio"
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
