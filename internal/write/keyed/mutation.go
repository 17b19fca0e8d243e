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
	blank               // a patch if the key has a row, and otherwise a remove
	remove
	before // a row as it was before an update, which changes nothing
	ignore // leaves no event
)

// mutation is a row of input, as the fold needs it.
type mutation struct {
	action action
	// explicit means that it wins whatever its precombine values.
	explicit bool
	isUpdate bool // the op column says so
	ordinal  int64
	order    []byte // its precombine values, some of which may be sortkey.Absent

	place  stage.RowRef // of a put
	digest uint32
	cells  []byte // of a patch or blank: each column's, sized, and empty if the row lacks it
}

// appendRank follows a key with what orders its events: their commit, in which
// deletes go first, and then the input's order. version is nil if there is none.
func (e *mutation) appendRank(key, version []byte) []byte {
	start := len(key)
	switch {
	case version == nil:
		key = append(key, scalar.KeyNull)
	case e.action == remove:
		key = append(scalar.AppendIntKey(key, batch.Int(version)), 0)
	default:
		key = append(scalar.AppendIntKey(key, batch.Int(version)), 1)
	}
	key = scalar.AppendIntKey(key, e.ordinal)
	return append(key, byte(len(key)-start))
}

func withoutRank(ranked []byte) (key []byte) {
	last := len(ranked) - 1
	return ranked[:last-int(ranked[last])]
}

const explicitFlag, updateFlag = 0x80, 0x40

func (e *mutation) appendTo(dst []byte) []byte {
	head := byte(e.action)
	if e.explicit {
		head |= explicitFlag
	}
	if e.isUpdate {
		head |= updateFlag
	}
	dst = batch.AppendSized(binary.AppendUvarint(append(dst, head), uint64(e.ordinal)), e.order)
	if e.action != put {
		return append(dst, e.cells...)
	}
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(e.place.Partition)), uint64(e.place.Row))
	return binary.LittleEndian.AppendUint32(dst, e.digest)
}

func (e *mutation) parse(record []byte) {
	e.action, e.explicit, e.isUpdate = action(record[0]&^(explicitFlag|updateFlag)), record[0]&explicitFlag != 0, record[0]&updateFlag != 0
	e.ordinal, record = batch.CutNumber(record[1:])
	if e.order, e.cells = batch.CutSized(record); e.action == put {
		partition, rest := batch.CutNumber(e.cells)
		row, rest := batch.CutNumber(rest)
		e.place, e.digest = stage.RowRef{Partition: int(partition), Row: row}, binary.LittleEndian.Uint32(rest)
	}
}
