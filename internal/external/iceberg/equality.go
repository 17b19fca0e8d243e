package iceberg

import (
	"context"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
)

// keyBudget limits the memory for the keys of equality deletes. If there are more, the data file is scanned once for each share of them.
const keyBudget = 24 << 20

// addEqualRows adds the positions of the rows that some equality delete files delete. They all have the same equality columns.
func (f *tableFile) addEqualRows(ctx context.Context, deletes []*file, deleted *roaring.Bitmap) error {
	k, err := f.definition.newKeyReader(deletes[0].equalityIDs)
	if err != nil {
		return explain(f.definition.folder, deletes[0].path, err)
	}
	const overhead = 48
	keys, size := map[string]struct{}{}, 0
	match := func() error {
		defer clear(keys)
		size = 0
		return k.scan(ctx, f.file, func(key []byte, position uint32) error {
			if _, has := keys[string(key)]; has {
				deleted.Add(position)
			}
			return nil
		})
	}
	for _, d := range deletes {
		err := k.scanDeletes(ctx, d, func(key []byte) error {
			if keys[string(key)], size = struct{}{}, size+len(key)+overhead; size < keyBudget {
				return nil
			}
			return match()
		})
		if err != nil {
			return err
		}
	}
	return match()
}

// keyReader reads the values of some equality columns. A row's key has equal bytes exactly when those values are equal or both null.
type keyReader struct {
	*definition
	projection *view.Projection
	name       string // tells its keys from those of other columns or types
}

// newKeyReader takes the types from the table's last schema with the columns, as a delete still applies after one of them is dropped.
func (d *definition) newKeyReader(ids []int32) (*keyReader, error) {
	keyed, err := d.define(&spec.Schema{Fields: keepFields(d.schemaWith(ids...).Fields, ids)})
	if err != nil {
		return nil, err
	}
	name, _ := keyed.source.MarshalJSON() // it was read from JSON
	k := &keyReader{definition: keyed, name: string(name)}
	k.projection, err = view.NewProjection(view.Table{Schema: keyed.Schema, Naming: keyed.Naming, Cache: d.Cache}, view.VersionFolder)
	if err == nil && len(k.projection.Layout.Leaves) != len(ids) {
		err = fmt.Errorf("it deletes by the fields %v, which are not all single values", ids)
	}
	return k, err
}

// keepFields returns the scalar fields with some ids, inside their structs, and all optional.
func keepFields(fields []spec.Field, ids []int32) (kept []spec.Field) {
	for _, f := range fields {
		isKept := f.Type.Fields == nil && slices.Contains(ids, f.ID)
		if f.Required = false; f.Type.Kind == spec.Struct {
			f.Type.Fields = keepFields(f.Type.Fields, ids)
			isKept = f.Type.Fields != nil
		}
		if isKept {
			kept = append(kept, f)
		}
	}
	return kept
}

// scan visits the key and the position of each row of a file. The key is valid during the call.
func (k *keyReader) scan(ctx context.Context, f *file, visit func(key []byte, position uint32) error) error {
	var key []byte
	whole := (&tableFile{file: f, definition: k.definition}).describe()
	return k.projection.RelationOfFiles([]manifest.File{whole}).ScanAll(ctx).EachWithIDs(func(b *batch.Batch, ids []view.RowID) error {
		values := make([]int, len(b.Columns))
		for row, id := range ids {
			key = key[:0]
			for i := range b.Columns {
				if c := &b.Columns[i]; c.Def[row] == c.MaxDef {
					key = batch.AppendSized(append(key, 1), c.Comparable(values[i]))
					values[i]++
				} else {
					key = append(key, 0)
				}
			}
			if err := visit(key, id.Position()); err != nil {
				return err
			}
		}
		return nil
	})
}

// packedKeys is the keys of an equality delete file, each with its size.
type packedKeys []byte

func (p packedKeys) Bytes() int { return 256 + cap(p) }

// scanDeletes visits the keys of an equality delete file. A streaming writer leaves many small files, each of which applies to many data
// files, so the keys of a small file are cached.
func (k *keyReader) scanDeletes(ctx context.Context, f *file, visit func(key []byte) error) error {
	const mostCachedBytes = 2 << 20
	name := f.path + "\x00" + k.name
	packed, isCached := k.keys.Find(k.epoch, name)
	if !isCached {
		err := k.scan(ctx, f, func(key []byte, _ uint32) error {
			if len(packed) <= mostCachedBytes {
				packed = batch.AppendSized(packed, key)
			}
			return visit(key)
		})
		if err == nil && len(packed) <= mostCachedBytes {
			k.keys.Put(k.epoch, name, packed)
		}
		return err
	}
	for rest := []byte(packed); len(rest) > 0; {
		var key []byte
		key, rest = batch.CutSized(rest)
		if err := visit(key); err != nil {
			return err
		}
	}
	return nil
}
