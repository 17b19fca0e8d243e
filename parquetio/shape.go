package parquetio

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/parquet-go/parquet-go/format"
)

// shape is what a stored chunk's metadata records beyond Parquet's own fields. It lets a Slot be sized and given bounds
// without reading the chunk. Older and external chunks have no shape, and get looser sizes and no bounds.
type shape struct {
	pages int64 // including the dictionary page; 0 if the chunk has no shape
	// leastRow and greatestRow are rows that have the values behind the bounds, in a flat chunk without nulls.
	leastRow, greatestRow int64
	shortest, longest     int64 // the lengths of the byte arrays
	rowEntries            int64 // in a repeated chunk, the entries of each row, or 0 if rows differ
}

// shapeKey names the entry of a chunk's metadata that holds its shape: the numbers in order, with commas, less any last zeros.
const shapeKey = "shape"

func (s *shape) numbers() [6]*int64 {
	return [...]*int64{&s.pages, &s.leastRow, &s.greatestRow, &s.shortest, &s.longest, &s.rowEntries}
}

func (s *statistics) shapeEntry() format.KeyValue {
	recorded := s.shape
	if recorded.rowEntries = s.rows.common(); s.nulls > 0 || s.rows.current > 0 {
		recorded.leastRow, recorded.greatestRow = 0, 0
	}
	var text []byte
	for _, n := range recorded.numbers() {
		text = strconv.AppendInt(append(text, ','), *n, 10)
	}
	for bytes.HasSuffix(text[1:], []byte(",0")) {
		text = text[:len(text)-2]
	}
	return format.KeyValue{Key: shapeKey, Value: string(text[1:])}
}

// shapeOf returns the shape of a chunk that this package wrote. The footer's checksum has vouched for the text.
func shapeOf(m *format.ColumnMetaData) (s shape) {
	rest := chunkEntry(m, shapeKey)
	for _, n := range s.numbers() {
		var number string
		if number, rest, _ = strings.Cut(rest, ","); number != "" {
			*n, _ = strconv.ParseInt(number, 10, 64)
		}
	}
	return s
}

func chunkEntry(m *format.ColumnMetaData, key string) string {
	for _, entry := range m.KeyValueMetadata {
		if entry.Key == key {
			return entry.Value
		}
	}
	return ""
}

// rowLengths finds out whether all rows of a repeated leaf have the same number of entries, as embeddings do.
type rowLengths struct {
	first, current int64 // the entries of the first row once it has ended, and of the row at hand
	differ         bool
}

func (r *rowLengths) add(repetitions []uint8) {
	for i := 0; i < len(repetitions) && !r.differ; i++ {
		if repetitions[i] == 0 {
			r.differ = r.first > 0 && r.first != r.current
			r.first, r.current = r.current, 0
		}
		r.current++
	}
}

func (r *rowLengths) common() int64 {
	if r.differ || r.first > 0 && r.first != r.current {
		return 0
	}
	return r.current
}
