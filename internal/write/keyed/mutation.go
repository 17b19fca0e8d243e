package keyed

import (
	"encoding/binary"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/write/stage"
)

// action is what one row of input asks for.
type action byte

const (
	put   action = iota // a complete row, which has been staged
	patch               // some cells
	blank               // a soft delete: a patch if the key has a row, and otherwise a remove
	remove
	before // a row as it was before an update, which changes nothing
	ignore // leaves no mutation
)

// mutation is what the reducer needs of one input row.
type mutation struct {
	action action
	// explicit means that the row has a _change_type, and so wins whatever its precombine values.
	explicit bool
	isUpdate bool // the op column says so
	ordinal  int64
	order    []byte // the precombine values, with a placeholder for each that the row lacks

	ref    stage.RowRef // of a put
	digest uint32
	cells  []byte // of a patch or blank, in the form of batch.RowFormat
}

// appendSequence appends to a key what orders the key's mutations: their commit version, with deletes first within a
// commit, and then their order in the input. version is nil if the row has none.
func (m *mutation) appendSequence(key, version []byte) []byte {
	start := len(key)
	switch {
	case version == nil:
		key = append(key, scalar.KeyNull)
	case m.action == remove:
		key = append(scalar.AppendIntKey(key, batch.Int(version)), 0)
	default:
		key = append(scalar.AppendIntKey(key, batch.Int(version)), 1)
	}
	sequenceBytes := len(key) - start + tailBytes
	return binary.BigEndian.AppendUint64(key, uint64(m.ordinal)<<16|uint64(sequenceBytes)<<8)[:len(key)+tailBytes]
}

// tailBytes is the end of a sequence: the ordinal in six bytes, and then the length of the whole sequence.
const tailBytes = 7

func withoutSequence(sortKey []byte) (key []byte) {
	return sortKey[:len(sortKey)-int(sortKey[len(sortKey)-1])]
}

const explicitFlag, updateFlag = 0x80, 0x40

// appendTo appends the record of a mutation, which is all but its key and ordinal.
func (m *mutation) appendTo(dst []byte) []byte {
	head := byte(m.action)
	if m.explicit {
		head |= explicitFlag
	}
	if m.isUpdate {
		head |= updateFlag
	}
	if dst = append(dst, head); m.action != put {
		return append(batch.AppendSized(dst, m.order), m.cells...)
	}
	// Without partitions, a staged row's number is close to its ordinal, so the difference is short.
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(m.ref.Partition)), uint64(m.ordinal-m.ref.Row))
	if dst = binary.LittleEndian.AppendUint32(dst, m.digest); len(m.order) > 0 {
		dst = append(dst, m.order...)
	}
	return dst
}

func (m *mutation) parse(sortKey, record []byte) {
	m.ordinal = int64(binary.BigEndian.Uint64(sortKey[len(sortKey)-8:]) << 8 >> 16)
	m.action, m.explicit, m.isUpdate = action(record[0]&^(explicitFlag|updateFlag)), record[0]&explicitFlag != 0, record[0]&updateFlag != 0
	if m.action != put {
		m.order, m.cells = batch.CutSized(record[1:])
		return
	}
	partition, rest := batch.CutNumber(record[1:])
	behind, rest := batch.CutNumber(rest)
	m.ref, m.digest, m.order = stage.RowRef{Partition: int(partition), Row: m.ordinal - behind}, binary.LittleEndian.Uint32(rest), rest[4:]
}
