package parquetio

import (
	"bytes"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
)

// keptBounds finds statistics for the slots of one leaf, without reading a page.
//
// A stored bound stays true when rows go, but it may be the value of a deleted row, and so must not be shown. It is shown, still
// exact, if the row that the chunk's shape names for it is kept. Otherwise a bound of another row group stands in, if one is
// far enough out. So every bound in the footer comes from a kept row, and the least and greatest of them are right for the
// file, even for a reader that ignores the marks of exactness.
type keptBounds struct {
	leaf    *batch.Leaf
	compare func(a, b []byte) int
	isKept  [][2]bool // by row group: whether its lower and its upper bound may be shown
	shown   [][]byte
	sorted  bool
}

// standInBytes bounds how much longer a chunk's metadata gets through bounds that stand in.
const standInBytes = 32

func newKeptBounds(leaf *batch.Leaf, groups int) *keptBounds {
	return &keptBounds{leaf: leaf, compare: Order(&leaf.Field.Type), isKept: make([][2]bool, 0, groups)}
}

// add notes the next row group's chunk, which has all rows in the file.
func (b *keptBounds) add(m *format.ColumnMetaData, s shape, kept KeptRows, all int64) {
	var isKept [2]bool
	switch stats := &m.Statistics; {
	case stats.MinValue == nil || stats.MaxValue == nil || kept.Count == 0:
	case kept.Count == all || stats.NullCount == 0 && bytes.Equal(stats.MinValue, stats.MaxValue):
		isKept = [2]bool{true, true}
	case stats.NullCount == 0 && s.pages > 0 && b.leaf.MaxRep == 0:
		isKept = [2]bool{kept.Has(s.leastRow), kept.Has(s.greatestRow)}
	}
	if isKept[0] && m.Statistics.IsMinValueExact.V {
		b.shown = append(b.shown, m.Statistics.MinValue)
	}
	if isKept[1] && m.Statistics.IsMaxValueExact.V {
		b.shown = append(b.shown, m.Statistics.MaxValue)
	}
	b.isKept = append(b.isKept, isKept)
}

// statistics returns what is known of a stored chunk that has some entries left. If the nulls cannot be counted it returns no
// bounds either, since some readers take a missing count for 0.
func (b *keptBounds) statistics(group int, m *format.ColumnMetaData, entries int64) format.Statistics {
	stats := m.Statistics
	switch {
	case stats.NullCount == m.NumValues:
		return format.Statistics{NullCount: entries}
	case stats.NullCount != 0:
		return format.Statistics{NullCount: unknownNulls}
	case stats.MinValue == nil || stats.MaxValue == nil:
		return format.Statistics{}
	}
	if !b.isKept[group][0] {
		stats.MinValue, stats.IsMinValueExact = b.standIn(stats.MinValue, -1), thrift.New(false)
	}
	if !b.isKept[group][1] {
		stats.MaxValue, stats.IsMaxValueExact = b.standIn(stats.MaxValue, 0), thrift.New(false)
	}
	if stats.MinValue == nil || stats.MaxValue == nil {
		return format.Statistics{}
	}
	return stats
}

// standIn returns the nearest shown value that equals a bound or lies beyond it, or nil. step is -1 for a lower bound, and 0 for an upper.
func (b *keptBounds) standIn(bound []byte, step int) []byte {
	if !b.sorted {
		slices.SortFunc(b.shown, b.compare)
		b.sorted = true
	}
	i, isEqual := slices.BinarySearchFunc(b.shown, bound, b.compare)
	if !isEqual {
		i += step
	}
	if i < 0 || i == len(b.shown) || len(b.shown[i]) > len(bound)+standInBytes/2-1 {
		return nil
	}
	if isZero := b.leaf.Field.Type.Kind.IsFloat() && scalar.Float(b.shown[i]) == 0; isZero { // a bound of zero must cover both signs
		return scalar.AppendFloat(nil, math.Copysign(0, float64(step)), len(bound))
	}
	return b.shown[i]
}
