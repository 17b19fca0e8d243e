package meta

import (
	"errors"
	"path"
	"slices"

	"lakefs-mount/internal/storage/inline"
	"lakefs-mount/meta/kv"
)

// inlineKinds are the kinds of entry that concern inline objects.
var inlineKinds = []byte{kindInline, kindInlineBytes, kindInlineFreed}

// An inline object's entry holds the object's bytes and nothing else. It has no checksum of its own, since a reader verifies
// those bytes just as it would in a file. Its kind sorts before all others, so that a commit's other entries share no page with it.

func inlineKey(name string) key { return tableKey(kindInline, name) }

// InlineObject returns the bytes of an inline object, or nil if there is none with the name.
func (tx *Tx) InlineObject(name string) ([]byte, error) {
	data, err := tx.kv.Get(inlineKey(name))
	return slices.Clone(data), err
}

// InlineObjects returns some of the inline objects in a table's folder, up to a limit.
func (tx *Tx) InlineObjects(folder string, most int) (objects []inline.Object, err error) {
	all := inlineKey(folder + "/")
	err = tx.scanFirst(all, all.end(), most, func(k key, data []byte) error {
		if name := string(k[1:]); path.Dir(name) == folder { // a damaged key may be no name
			objects = append(objects, inline.Object{Name: name, Data: slices.Clone(data)})
		}
		return nil
	})
	return objects, err
}

// InlineNames returns the sorted names of the inline objects in a table's folder.
func (tx *Tx) InlineNames(folder string) (names []string, err error) {
	all := inlineKey(folder + "/")
	err = tx.kv.Scan(all, all.end(), func(k, _ []byte) error {
		names = append(names, string(k[1:]))
		return nil
	})
	return names, err
}

// InlineBytes returns the size of all the lake's inline objects. It is only a hint, and starts again from 0 if its entry is damaged.
func (tx *Tx) InlineBytes() (int64, error) {
	stored, err := tx.kv.Get(key{kindInlineBytes})
	if stored == nil || err != nil {
		return 0, err
	}
	size, _ := DecodeEntry[int64](key{kindInlineBytes}, stored) // check reports the damage
	return size, nil
}

func (tx *Tx) addInlineBytes(more int) error {
	if more == 0 {
		return nil
	}
	size, err := tx.InlineBytes()
	if err != nil {
		return err
	}
	return tx.put(key{kindInlineBytes}, max(size+int64(more), 0))
}

// PutInline stores new inline objects.
func (tx *Tx) PutInline(objects []inline.Object) error {
	added := 0
	for _, o := range objects {
		if err := tx.kv.Put(inlineKey(o.Name), o.Data); err != nil {
			return err
		}
		added += len(o.Data)
	}
	return tx.addInlineBytes(added)
}

// DeleteInline removes inline objects, and returns the names that had none.
func (tx *Tx) DeleteInline(names []string) (missing []string, _ error) {
	removed := 0
	for _, name := range names {
		data, err := tx.kv.Get(inlineKey(name))
		if removed += len(data); data != nil {
			err = tx.kv.Delete(inlineKey(name))
		} else {
			missing = append(missing, name)
		}
		if err != nil {
			return nil, err
		}
	}
	return missing, errors.Join(tx.addInlineBytes(-removed), tx.put(key{kindInlineFreed}, true))
}

// HasFreedInline reports whether inline objects were deleted since the last Scrub, so that free pages may hold their bytes.
func (tx *Tx) HasFreedInline() (bool, error) {
	stored, err := tx.kv.Get(key{kindInlineFreed})
	return stored != nil, err
}

// without hides some kinds of entry from a scan.
type without struct {
	kv.Tx
	kinds []byte
}

func (tx without) Scan(from, to []byte, visit func(key, value []byte) error) error {
	return tx.Tx.Scan(from, to, func(k, value []byte) error {
		if slices.Contains(tx.kinds, k[0]) {
			return nil
		}
		return visit(k, value)
	})
}
