package parquetio

import (
	"bytes"
	"testing"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/schema"
)

func TestBoundsOfUUIDsNeverCrossASign(t *testing.T) {
	uuid := func(high, low byte) []byte { return []byte{0: high, 8: low, 15: 0} }
	uuids, _ := schema.Parse("u uuid")
	fixed, _ := schema.Parse("u binary(16)") // whose chunks are like the uuids of earlier releases
	for _, c := range []struct {
		lower, upper []byte
		crosses      bool
	}{
		{uuid(0x00, 0x80), uuid(0x7f, 0x00), false},
		{uuid(0x80, 0x00), uuid(0xff, 0x80), false},
		{uuid(0x7f, 0x80), uuid(0x80, 0x80), true},
		{uuid(0x01, 0x7f), uuid(0x01, 0x80), true},
	} {
		for _, drops := range []bool{false, true} {
			for _, encodedAs := range []schema.Schema{uuids, fixed} {
				layout := batch.NewLayout(encodedAs)
				values := layout.Leaves[0].NewColumn()
				for _, value := range [][]byte{c.upper, c.lower} {
					values.AppendEntry(0, 1)
					values.AppendValue(value)
				}
				var out bytes.Buffer
				w := NewWriter(&out)
				if err := w.WriteBatch(layout, &batch.Batch{Rows: 2, Columns: []batch.Column{values}}); err != nil {
					t.Fatal(err)
				} else if drops {
					w.DropCrossingBounds(uuids)
				}
				checksum, _ := w.Close(uuids)
				f, err := OpenStored(bytes.NewReader(out.Bytes()), w.Size(), checksum)
				if err != nil {
					t.Fatal(err)
				}
				isOld := encodedAs.Fields[0].Type.Kind != schema.UUID && !drops
				hasBounds := f.Bounds(0, &uuids.Fields[0].Type).Min != nil
				if hasBounds != (isOld || !c.crosses) || f.HasCrossingBounds() != (isOld && c.crosses) {
					t.Errorf("%x and %x as %v, dropped %t: the bounds are %+v", c.lower, c.upper, encodedAs, drops, f.Bounds(0, &uuids.Fields[0].Type))
				}
			}
		}
	}
}
