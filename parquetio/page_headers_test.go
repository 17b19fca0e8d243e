package parquetio

import (
	"bytes"
	"testing"
)

func TestOnlyTheLastByteCompletesAFile(t *testing.T) {
	for _, n := range []int{0, 40} {
		rows, _ := sampleRows(n)
		for i, data := range otherWritersFiles(t, rows) {
			twice := bytes.Repeat(data, 2)
			for size := range len(data) + 10 {
				if IsComplete(bytes.NewReader(twice), int64(size)) != (size == len(data)) {
					t.Fatalf("file %d of %d rows and %d bytes is misjudged at %d", i, n, len(data), size)
				}
			}
		}
	}
}
