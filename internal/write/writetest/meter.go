package writetest

import (
	"context"
	"os"
	"path"
	"sync/atomic"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/storage"
)

// Meter counts the bytes that a lake reads from now on of the objects with an extension, such as ".parquet".
func Meter(l *lake.Lake, extension string) *atomic.Int64 {
	store := meteredStore{l.Store, extension, new(atomic.Int64)}
	l.Store = store
	return store.bytes
}

type meteredStore struct {
	storage.Store
	extension string
	bytes     *atomic.Int64
}

type meteredObject struct {
	storage.Object
	bytes *atomic.Int64
}

func (s meteredStore) Open(ctx context.Context, name string) (storage.Object, error) {
	object, err := s.Store.Open(ctx, name)
	if err != nil || path.Ext(name) != s.extension {
		return object, err
	}
	return meteredObject{object, s.bytes}, nil
}

func (meteredObject) Local(int64, int64) *os.File { return nil }

func (o meteredObject) ReadAt(buffer []byte, offset int64) (int, error) {
	o.bytes.Add(int64(len(buffer)))
	return o.Object.ReadAt(buffer, offset)
}
