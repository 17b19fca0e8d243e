package parquetio

import (
	"errors"
	"math/big"
	"testing"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"lakefs-mount/internal/column/scalar"
)

func TestADecimalReadsTheSameFromEveryStoredForm(t *testing.T) {
	for _, c := range []struct {
		kind   format.Type
		stored string
		want   int64
	}{
		{format.Int32, "\x7f\xff\xff\xff", -129},
		{format.Int64, "\x80\x00\x00\x00\x00\x00\x00\x00", 128},
		{format.ByteArray, "\x80", -128},
		{format.ByteArray, "\x00\x80", 128},
		{format.FixedLenByteArray, "\xff\xff\x7f", -129},
		{format.FixedLenByteArray, string(big.NewInt(128).FillBytes(make([]byte, 32))), 128},
	} {
		for _, digits := range []int32{3, 10, 19, 38} {
			e := format.SchemaElement{Type: thrift.New(c.kind), TypeLength: thrift.New(int32(len(c.stored)))}
			e.LogicalType.Value = &format.DecimalType{Precision: digits}
			kind, p, err := readScalar(element{SchemaElement: &e})
			value := []byte(c.stored)
			if err == nil && p.normalize != nil {
				value, err = p.normalize(nil, value)
			}
			if err != nil || string(scalar.Format(nil, &kind, value)) != big.NewInt(c.want).String() {
				t.Errorf("%s as %s %q reads as %q, %v; want %d", kind, c.kind, c.stored, value, err, c.want)
			}
		}
	}
	if _, err := resizeDecimal(true, 4)(nil, []byte("\x00\x80\x00\x00\x00")); !errors.Is(err, errDecimalRange) {
		t.Errorf("a number too large for four bytes gives %v", err)
	}
}
