package view

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"syscall"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// ExternalFileError says that a file of an attached table is missing or damaged. It does not wrap its
// cause, so that a missing file is not taken for a path that does not exist.
type ExternalFileError struct {
	Path  string
	Cause error
}

// IsMissing reports whether the file does not exist.
func (e *ExternalFileError) IsMissing() bool {
	return errors.Is(e.Cause, fs.ErrNotExist) || errors.Is(e.Cause, syscall.ENOTDIR)
}

func (e *ExternalFileError) Error() string {
	if e.IsMissing() {
		return fmt.Sprintf("the source's file %s is missing; if it has been vacuumed or cleaned, read a later version, or else restore it", e.Path)
	}
	return fmt.Sprintf("the source's file %s cannot be read: %v", e.Path, e.Cause)
}

// CountRows sets the Rows of an external file whose rows are Uncounted, from the file's footer.
func CountRows(ctx context.Context, f *manifest.File) error {
	if f.Rows != manifest.Uncounted {
		return nil
	}
	deleted, err := ReadBitmap(ctx, f.Bitmap, nil)
	if err != nil {
		return err
	}
	return withParquet(ctx, &f.Blob, nil, func(file *parquetio.File) error {
		held := file.NumRows()
		f.Rows = held - int64(deleted.CardinalityInRange(0, uint64(held)))
		return nil
	})
}

// GivenBitmap returns a bitmap that the lake does not store. The name must differ from that of any other
// bitmap of the same file. read must return a set that its caller may change.
func GivenBitmap(name string, read func(context.Context) (*roaring.Bitmap, error)) *manifest.Bitmap {
	return &manifest.Bitmap{Slice: manifest.Slice{Blob: manifest.Blob{Object: name}}, Given: read}
}

// BitmapOf is GivenBitmap for positions that are in memory. Nobody may change them afterwards.
func BitmapOf(positions *roaring.Bitmap) *manifest.Bitmap {
	var digest xxh3.Hasher
	positions.RunOptimize()
	size, _ := positions.WriteTo(&digest) // a hash cannot fail
	b := GivenBitmap(fmt.Sprintf("%x", digest.Sum128().Bytes()), func(context.Context) (*roaring.Bitmap, error) { return positions.Clone(), nil })
	b.Size = size
	return b
}

func (p *Projection) namingOf(f *manifest.File) *manifest.Naming {
	return cmp.Or(f.Naming, p.table.Naming)
}

func withoutIDs(fields []schema.Field) []schema.Field {
	return convert.MapFields(fields, func(_ int, f *schema.Field) { f.ID = 0 })
}

// identify gives an external file's fields the ids of the projection. It also returns the column values that come from the file's partition.
func (p *Projection) identify(f *manifest.File, stored schema.Schema) (_ schema.Schema, constants map[int][]byte, err error) {
	naming, shown := p.namingOf(f), p.stored.Schema.Fields
	stored = renamed(f, stored)
	wantsIDs := slices.ContainsFunc(shown, func(f schema.Field) bool { return naming.Of(&f).ID != 0 })
	if wantsIDs && !slices.ContainsFunc(stored.Fields, func(f schema.Field) bool { return f.ID != 0 }) {
		return stored, nil, errors.New("it has no field ids, but the table maps its columns by id")
	}
	fields, constants := identified(naming, stored.Fields, shown), map[int][]byte{}
	for column := range shown {
		value, isGiven, err := f.Foreign.Partition(naming.Of(&shown[column]).Name, &shown[column].Type)
		if !isGiven {
			continue
		}
		own := slices.IndexFunc(fields, func(f schema.Field) bool { return f.ID == shown[column].ID })
		if own >= 0 && naming.PartitionsInFiles {
			continue
		} else if err != nil {
			return stored, nil, fmt.Errorf("its partition, column %q: %w", shown[column].Name, err)
		}
		if constants[column] = value; own >= 0 {
			fields[own].ID = 0
		}
	}
	return schema.Schema{Fields: fields}, constants, nil
}

// Identify returns a stored schema in which each field has the id of the field that shows it, or 0 if none does.
func Identify(n *manifest.Naming, stored, shown schema.Schema) schema.Schema {
	return schema.Schema{Fields: identified(n, stored.Fields, shown.Fields)}
}

// identified is Identify for the fields of one struct.
func identified(n *manifest.Naming, stored, shown []schema.Field) []schema.Field {
	fields, byName := withoutIDs(stored), schema.Schema{Fields: stored}.Index()
	for i := range shown {
		alias := n.Of(&shown[i])
		found := byName.Find(alias.Name)
		if alias.ID != 0 {
			found = slices.IndexFunc(stored, func(f schema.Field) bool { return f.ID == alias.ID })
		}
		if found >= 0 {
			fields[found] = identifiedAs(n, stored[found], &shown[i])
		}
	}
	return fields
}

func identifiedAs(n *manifest.Naming, f schema.Field, shown *schema.Field) schema.Field {
	f.ID = shown.ID
	switch t := &f.Type; {
	case t.Kind != shown.Type.Kind:
	case t.Kind == schema.Timestamp: // the table, not the file, says whether a timestamp has a zone
		t.Zone = shown.Type.Zone
	case t.Kind == schema.Struct:
		t.Fields = identified(n, t.Fields, shown.Type.Fields)
	case t.Kind.IsNested():
		t.Fields = slices.Clone(t.Fields)
		for i := range t.Fields {
			t.Fields[i] = identifiedAs(n, t.Fields[i], &shown.Type.Fields[i])
		}
	}
	return f
}

// foreignPartition returns an external file's partition values, or nil unless the file gives a value for every partition column.
func (p *Projection) foreignPartition(f *manifest.File) manifest.Partition {
	values := make(manifest.Partition, len(p.partitionBy))
	for i := range values {
		column := &p.partitionBy[i]
		value, isGiven, err := f.Foreign.Partition(p.namingOf(f).Of(column).Name, &column.Type)
		if !isGiven || err != nil { // reading the rows reports the error
			return nil
		}
		if value != nil {
			values[i] = new(string(scalar.Format(nil, &column.Type, value)))
		}
	}
	return values
}

// Coercer is an external file whose format has its own rules for a value that is not stored in its column's type.
type Coercer interface {
	// Coercion is called for each scalar leaf. It returns nil to use the usual lossless cast.
	Coercion(stored, shown *schema.Type) *convert.Coercion
}

// Renamer is an external file whose format records elsewhere which fields the names in the file stand for.
type Renamer interface {
	// Renamed returns the file's fields, at any depth, under the names or ids that the table's Naming has for them.
	Renamed(stored []schema.Field) []schema.Field
}

func renamed(f *manifest.File, stored schema.Schema) schema.Schema {
	if renamer, renames := f.Foreign.(Renamer); renames {
		stored.Fields = renamer.Renamed(stored.Fields)
	}
	return stored
}

// formatOf returns the rules of an external file's format. They become part of the file's plan, so merges, scans and bounds all follow them.
func (p *Projection) formatOf(f *manifest.File, opened *parquetio.File, stored *batch.Layout) convert.ExternalRules {
	format := convert.ExternalRules{Defaults: p.table.Naming.Defaults}
	if coercer, coerces := f.Foreign.(Coercer); coerces {
		format.Coercion = func(leaf int, shown *schema.Type) *convert.Coercion {
			if opened.IsInt96(leaf) { // the unit of an INT96 timestamp cannot be mistaken
				return nil
			}
			return coercer.Coercion(&stored.Leaves[leaf].Field.Type, shown)
		}
	}
	return format
}

// readVariants makes an external file read its variants as json. Older writers do not
// annotate variants, so only the table's schema tells them from structs.
func (p *Projection) readVariants(f *manifest.File, opened *parquetio.File) {
	isJSON := map[int32]bool{}
	for i := range p.stored.Leaves {
		if field := &p.stored.Leaves[i].Field; field.Type.Kind == schema.JSON {
			isJSON[field.ID] = true
		}
	}
	if len(isJSON) > 0 {
		identified := Identify(p.namingOf(f), renamed(f, opened.Schema()), p.stored.Schema)
		opened.ReadVariants(batch.NewLayout(identified), func(f *schema.Field) bool { return isJSON[f.ID] })
	}
}
