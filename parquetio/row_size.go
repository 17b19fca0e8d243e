package parquetio

import (
	"fmt"

	"lakefs-mount/internal/column/batch"
)

// MaxRowBytes limits a decoded row of an input, because a few bytes of a file can expand to any size and a write holds several
// copies of a row. The size counts 1 or 2 more bytes for each value or null, and 8 more for each string. Stored rows are
// exempt.
const MaxRowBytes = 64 << 20

func (f *File) rowsBefore(group int) (rows int64) {
	for i := range group {
		rows += f.footer.RowGroups[i].NumRows
	}
	return rows
}

func (g *RowGroup) rowTooLarge(row int64) error {
	return fmt.Errorf("row %d takes more than the limit of %d bytes when decoded; split it into several rows", g.file.rowsBefore(g.index)+row+1, MaxRowBytes)
}

// measureRows refuses the current slice if this leaf alone makes a row too large. It also updates RowGroup.maxRowBytes.
func (r *pageReader) measureRows() error {
	if r.group.file.stored {
		return nil
	}
	slice, values, largest := &r.decoder.slice, &r.decoder.values, &r.group.maxRowBytes[r.leaf]
	levelBytes := 1
	if slice.Repeated {
		levelBytes++
	} else if most := levelBytes + max(slice.LargestValueBytes(), values.largestInDictionary); most <= MaxRowBytes {
		*largest = max(*largest, most) // a row is one entry, so the largest value bounds every row
		return nil
	}
	value, row := 0, r.rows-1
	for entry, def := range slice.Def {
		if !slice.Repeated || slice.Rep[entry] == 0 {
			r.rowBytes, row = 0, row+1
		}
		if r.rowBytes += levelBytes; def == slice.MaxDef {
			if values.usesDictionary() {
				r.rowBytes += values.dictionary.ValueBytes(int(values.indexes[value]))
			} else {
				r.rowBytes += slice.ValueBytes(value)
			}
			value++
		}
		if r.rowBytes > *largest {
			if *largest = r.rowBytes; r.rowBytes > MaxRowBytes {
				return r.group.rowTooLarge(row)
			}
		}
	}
	return nil
}

// CheckRowSizes refuses a row that is too large. Call it after reading the leaves one by one; Scan makes this check itself.
func (g *RowGroup) CheckRowSizes(scratchDir string) error {
	most := 0
	for _, share := range g.maxRowBytes {
		most += share
	}
	if most <= MaxRowBytes {
		return nil
	}
	return g.Scan(scratchDir, func(*batch.Batch) error { return nil })
}
