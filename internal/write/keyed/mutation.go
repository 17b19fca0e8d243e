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
	key = scalar.AppendIntKey(key, m.ordinal)
	return append(key, byte(len(key)-start))
}

func withoutSequence(sortKey []byte) (key []byte) {
	last := len(sortKey) - 1
	return sortKey[:last-int(sortKey[last])]
}

const explicitFlag, updateFlag = 0x80, 0x40

func (m *mutation) appendTo(dst []byte) []byte {
	head := byte(m.action)
	if m.explicit {
		head |= explicitFlag
	}
	if m.isUpdate {
		head |= updateFlag
	}
	dst = batch.AppendSized(binary.AppendUvarint(append(dst, head), uint64(m.ordinal)), m.order)
	if m.action != put {
		return append(dst, m.cells...)
	}
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(m.ref.Partition)), uint64(m.ref.Row))
	return binary.LittleEndian.AppendUint32(dst, m.digest)
}

func (m *mutation) parse(record []byte) {
	m.action, m.explicit, m.isUpdate = action(record[0]&^(explicitFlag|updateFlag)), record[0]&explicitFlag != 0, record[0]&updateFlag != 0
	m.ordinal, record = batch.CutNumber(record[1:])
	if m.order, m.cells = batch.CutSized(record); m.action == put {
		partition, rest := batch.CutNumber(m.cells)
		row, rest := batch.CutNumber(rest)
		m.ref, m.digest = stage.RowRef{Partition: int(partition), Row: row}, binary.LittleEndian.Uint32(rest)
	}
}
