package parquetio

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"github.com/parquet-go/parquet-go"
)

type failingReader struct {
	io.ReaderAt
	err error
}

func (r *failingReader) ReadAt(buffer []byte, offset int64) (int, error) {
	if r.err != nil {
		return 0, r.err
	}
	return r.ReaderAt.ReadAt(buffer, offset)
}

func TestAFailedReadOfAnExternalFileIsNotDamage(t *testing.T) {
	var data bytes.Buffer
	if err := parquet.Write(&data, []struct{ ID int64 }{{1}}); err != nil {
		t.Fatal(err)
	}
	r := &failingReader{ReaderAt: bytes.NewReader(data.Bytes())}
	file, _, err := OpenExternal(r, int64(data.Len()))
	if err != nil {
		t.Fatal(err)
	}
	r.err = errors.New("the server is down")
	if err := file.Verify(); !errors.Is(err, r.err) || errors.Is(err, ErrInvalid) {
		t.Errorf("got %v", err)
	}
}
