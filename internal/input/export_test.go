package input

import "testing"

// SetPartSizes makes small row groups count as wide for the rest of a test.
func SetPartSizes(t *testing.T, held, weight int64) {
	oldHeld, oldWeight := maxHeldBytes, partWeight
	maxHeldBytes, partWeight = held, weight
	t.Cleanup(func() { maxHeldBytes, partWeight = oldHeld, oldWeight })
}

// ParquetOf returns a Parquet file with one row group of some CSV rows.
var ParquetOf = parquetOf
