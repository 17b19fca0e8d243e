package inline

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/storage"
)

// Object is an inline object.
type Object struct {
	Name string
	Data []byte
}

type memoryObject struct{ *bytes.Reader }

func (memoryObject) Close() error                { return nil }
func (memoryObject) Local(int64, int64) *os.File { return nil }

// Store opens both files and inline objects. Its other methods see only the files.
type Store struct {
	storage.Store
	// Find returns the bytes of an inline object, or nil if there is none with the name.
	Find func(ctx context.Context, name string) ([]byte, error)
}

// Unwrap is for storage.As.
func (s Store) Unwrap() storage.Backend { return s.Store }

// Open implements storage.Store. It looks for a file first, which costs far less than a transaction.
func (s Store) Open(ctx context.Context, name string) (storage.Object, error) {
	object, missing := s.Store.Open(ctx, name)
	if !errors.Is(missing, fs.ErrNotExist) {
		return object, missing
	}
	switch data, err := s.Find(ctx, name); {
	case err != nil:
		return nil, err
	case data != nil:
		return memoryObject{bytes.NewReader(data)}, nil
	}
	return s.Store.Open(ctx, name) // it may have been written out meanwhile
}

// parallelFiles is how many files are written at once, so that their syncs overlap.
const parallelFiles = 16

// WriteOut makes durable files of some inline objects of a write's folder. A reader prefers the file, so each
// is written as a pending object, and gets its name only when it is whole. The caller then removes the inline objects.
func WriteOut(ctx context.Context, store storage.Store, pending *storage.Pending, objects []Object) error {
	renamer, ok := storage.As[storage.Renamer](store)
	if !ok {
		return fmt.Errorf("%s cannot take the objects that are in the metadata", store.Locate(""))
	}
	err := base.Parallel(ctx, len(objects), parallelFiles, func(ctx context.Context, i int) error {
		if _, err := store.Stat(ctx, objects[i].Name); !errors.Is(err, fs.ErrNotExist) {
			return err // a file that is there already may be a backup's sound copy of a damaged object
		}
		temporary := pending.NewName("parquet") // vacuum deletes it after a crash, whatever it holds
		err := writeFile(ctx, store, temporary, objects[i].Data)
		if err == nil {
			err = renamer.Rename(ctx, temporary, objects[i].Name)
		}
		if err != nil {
			_ = store.Delete(storage.CleanupContext(ctx), temporary)
		}
		return err
	})
	if err != nil {
		return err
	}
	return store.Sync(ctx, path.Dir(objects[0].Name))
}

// writeFile writes a whole file in the mode Unique.
func writeFile(ctx context.Context, store storage.Store, name string, data []byte) error {
	w, err := store.Create(ctx, name, storage.WriteOptions{})
	if err != nil {
		return err
	}
	if _, err := w.Write(data); err != nil {
		w.Abort()
		return err
	}
	return w.Commit()
}
