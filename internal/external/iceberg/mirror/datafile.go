package mirror

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"
	"golang.org/x/sync/semaphore"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// MisfitError says that a version has a value which Iceberg cannot hold exactly.
type MisfitError struct {
	Table, Column string
	Reason        string // it gives the value

	versions manifest.Span // those that have the value's file
}

func (e *MisfitError) Error() string {
	return fmt.Sprintf("column %q of %s cannot be held in an Iceberg table: %schange the value, or make the column a string with alter --type",
		e.Column, e.Table, e.Reason)
}

// shower turns stored files into Iceberg's data files and position delete files. It is safe for concurrent use.
type shower struct {
	folder
	schemas sync.Map // of stored files, by their fingerprints
	copying *semaphore.Weighted
}

// show returns a file's data file, and then its position delete files. It need not make those that are known, by their paths.
func (s *shower) show(ctx context.Context, in *form, f *manifest.File, known func(url string) *spec.DataFile) ([]spec.DataFile, error) {
	data, hasDeleted, err := s.dataFile(ctx, in, f, known)
	files := []spec.DataFile{data}
	for layer := f.Bitmap; layer != nil && hasDeleted && err == nil; layer = layer.Under {
		name := s.deletesName(f, layer.Object, data.Path, layer.Slice)
		if deletes := known(s.url(name)); deletes != nil {
			files = append(files, *deletes)
			continue
		}
		var rows *roaring.Bitmap
		if rows, err = s.rowsOf(ctx, f, layer); err == nil && !rows.IsEmpty() {
			var deletes spec.DataFile
			deletes, err = s.deleteFile(ctx, name, &data, rows)
			files = append(files, deletes)
		}
	}
	return files, err
}

// dataFile returns the stored file or a converted copy. hasDeleted is false if the copy has only the live rows.
func (s *shower) dataFile(ctx context.Context, in *form, f *manifest.File, known func(string) *spec.DataFile) (_ spec.DataFile, hasDeleted bool, _ error) {
	stored, err := s.storedSchema(ctx, in, f)
	if err != nil {
		return spec.DataFile{}, false, err
	}
	if !convert.AnyField(isForeign, stored.Fields...) && readsAs(stored.Fields, in.Schema.Fields, schema.Struct) {
		if file := known(s.url(f.Object)); file != nil {
			return *file, true, nil
		}
		if file, err := s.describeStored(ctx, in, f, stored); !errors.Is(err, errCrossingBounds) {
			return file, true, err
		}
	}
	c, err := s.newCopier(in, f, stored)
	if err != nil {
		return spec.DataFile{}, false, err
	}
	whole := c.name(nil)
	live := whole
	if f.Bitmap != nil {
		live = c.name(&f.Bitmap.Slice)
	}
	for _, name := range []string{whole, live} {
		if file := known(s.url(name)); file != nil {
			return *file, name == whole, nil
		}
	}
	if live == whole || !s.exists(ctx, live) {
		all := *f
		if all.Bitmap, all.Rows = nil, manifest.Uncounted; f.Bitmap == nil {
			all.Rows = f.Rows
		}
		file, err := c.copy(ctx, whole, c.projection.Serve(all))
		if f.Bitmap == nil || !errors.As(err, new(*MisfitError)) {
			return file, true, err
		}
	}
	file, err := c.copy(ctx, live, c.projection.Serve(*f)) // the value that does not fit may be that of a deleted row
	return file, false, err
}

func (s *shower) storedSchema(ctx context.Context, in *form, f *manifest.File) (schema.Schema, error) {
	if in.own.IsAsStored(&manifest.File{Fingerprint: f.Fingerprint}) {
		return in.own.Layout.Schema, nil
	} else if known, has := s.schemas.Load(f.Fingerprint); has {
		return known.(schema.Schema), nil
	}
	p, err := view.StoredProjection(ctx, s.store, f.Blob)
	if err != nil {
		return schema.Schema{}, err
	}
	s.schemas.Store(f.Fingerprint, p.Layout.Schema)
	return p.Layout.Schema, nil
}

// errCrossingBounds says that engines would skip some of a file's rows by its bounds of uuids, so that it needs a copy without them.
var errCrossingBounds = errors.New("the file's bounds would mislead engines")

// describeStored reads the footer only if the manifest entry does not say enough.
func (s *shower) describeStored(ctx context.Context, in *form, f *manifest.File, stored schema.Schema) (spec.DataFile, error) {
	rows := f.Rows
	if f.Growth != nil {
		rows = f.Growth.Rows
	}
	hasUUID := convert.AnyField(func(f schema.Field) bool { return f.Type.Kind == schema.UUID }, stored.Fields...)
	if len(f.Bounds) > 0 && !hasUUID && f.Size < splitBytes && (f.Bitmap == nil || f.Growth != nil) {
		return in.describe(f, spec.DataFile{Path: s.url(f.Object), Size: f.Size, RecordCount: rows}, f.Bounds)
	}
	object, err := view.OpenBlob(ctx, &f.Blob, s.store)
	if err != nil {
		return spec.DataFile{}, err
	}
	defer func() { _ = object.Close() }()
	opened, err := parquetio.OpenStored(object, f.Size, f.Checksum)
	if err != nil {
		return spec.DataFile{}, view.BlobError(&f.Blob, err)
	} else if opened.HasCrossingBounds() {
		return spec.DataFile{}, errCrossingBounds
	}
	return in.describeOpened(f, s.url(f.Object), f.Size, opened)
}

// copier makes the converted copies of one stored file.
type copier struct {
	*shower
	in         *form
	file       *manifest.File
	projection *view.Projection
	footer     schema.Schema
}

func (s *shower) newCopier(in *form, f *manifest.File, stored schema.Schema) (c copier, err error) {
	values, footer := in.copySchemas(stored)
	c = copier{shower: s, in: in, file: f, footer: footer}
	own, has := leafTypes(in.own.Layout.Schema), leafTypes(stored)
	for _, leaf := range parquetio.LeafFields(nil, in.Schema.Fields) {
		if was := own[leaf.ID]; has[leaf.ID].Kind != "" && !convert.CanConvert(&was, &leaf.Type) { // it went through a third type
			return c, &MisfitError{Column: leaf.Name, Reason: fmt.Sprintf("it was %s; ", was)}
		}
	}
	table := view.Table{Schema: values, Store: s.store}
	if len(in.ofText.From.Fields) > 0 {
		table.History = convert.History{in.ofText}
	}
	c.projection, err = view.NewProjection(table, view.VersionFolder)
	return c, err
}

// name returns the name of the copy of all rows, or of those that a slice and some details select.
func (c copier) name(by *manifest.Slice, details ...any) string {
	shape := shapeOf(c.projection.Layout.Schema.Fields...) + c.in.textShape()
	if by == nil {
		return c.derivedName(c.file.Object, c.file.Object, digest(shape), copySuffix)
	}
	return c.derivedName(c.file.Object, by.Object, digest(shape, *by, details), partSuffix)
}

// copy writes some rows under a name, unless that has been done. Chunks that need no change keep their bytes.
func (c copier) copy(ctx context.Context, name string, rows *view.ServedFile) (spec.DataFile, error) {
	info, err := c.ensure(ctx, name, func(w io.Writer) error {
		if err := c.copying.Acquire(ctx, 1); err != nil {
			return err
		}
		defer c.copying.Release(1)
		return c.projection.WriteAs(ctx, w, c.footer, rows)
	})
	if misfit, is := errors.AsType[*view.ValueError](err); is {
		return spec.DataFile{}, &MisfitError{Column: misfit.Column, Reason: strings.TrimSuffix(misfit.Err.Error(), scalar.ValueErrorAdvice)}
	} else if err != nil {
		return spec.DataFile{}, err
	}
	object, err := c.store.OpenVersion(ctx, name, info)
	if err != nil {
		return spec.DataFile{}, err
	}
	defer func() { _ = object.Close() }()
	opened, _, err := parquetio.OpenExternal(object, info.Size)
	if err != nil {
		return spec.DataFile{}, fmt.Errorf("%s cannot be read: %w; delete %s, which the catalog makes again", c.url(name), err, lake.DerivedFolder)
	}
	return c.in.describeOpened(c.file, c.url(name), info.Size, opened)
}

// ensure writes a derived file unless it exists.
func (s *shower) ensure(ctx context.Context, name string, fill func(io.Writer) error) (storage.Info, error) {
	info, err := s.store.Stat(ctx, name)
	if !errors.Is(err, fs.ErrNotExist) {
		return info, err
	} else if err := s.put(ctx, name, fill); err != nil {
		return info, err
	}
	return s.store.Stat(ctx, name)
}
