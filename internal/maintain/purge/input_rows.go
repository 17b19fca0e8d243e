package purge

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/input"
	"lakefs-mount/internal/input/delimited"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/local"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/internal/write/stage"
	"lakefs-mount/schema"
)

// inputReader reads one file that has not been committed, as far as it fits the table.
type inputReader struct {
	job     *job
	member  *member
	pending *storage.Pending
	scratch localfs.SpillFolder
	text    *textio.Options
	// table is the columns that the file is read in. Untyped ones take the types of its values, as they would in a write.
	table schema.Schema
}

// newInputReader returns a reader with the default text options. A column that a restore has made untyped again is untyped
// there, although its history has values, because a file may still give it any type.
func (m *member) newInputReader(ctx context.Context) (*inputReader, error) {
	dir := m.job.txn.Table.Lake.ScratchDir() // on the inputs' filesystem, so that a cut file can replace one
	if m.job.purger.options.DryRun {
		dir = os.TempDir()
	}
	if err := localfs.MakeWritableFolder(dir); err != nil {
		return nil, err
	}
	scratch, err := localfs.NewSpillFolder(dir)
	if err != nil {
		return nil, err
	}
	fields := slices.Clone(m.spanning.Schema.Fields)
	for i, f := range fields {
		if at := m.newest.Schema.Find(f.Name); at >= 0 && convert.HasUntyped(m.newest.Schema.Fields[at]) {
			fields[i].Type, fields[i].Untyped = m.newest.Schema.Fields[at].Type, m.newest.Schema.Fields[at].Untyped
		}
	}
	pending := storage.NewPending(ctx, local.Store(filepath.Join(scratch.Name(), "rows")), "input")
	return &inputReader{job: m.job, member: m, pending: pending, scratch: scratch, text: new(textio.Options), table: schema.Schema{Fields: fields}}, nil
}

func (r *inputReader) close(ctx context.Context) {
	r.pending.Discard(ctx)
	r.scratch.Remove()
}

// inputRows is the rows of such a file, staged in one data file.
type inputRows struct {
	*inputReader
	files []manifest.File // none if there are no rows
	// fitting are the table's columns that the file has. others are the file's remaining columns, in their own types.
	fitting, others []schema.Field
	// isPartlyRead means that the reader gave a notice, such as of a sheet or of lines that it skipped.
	isPartlyRead bool
	leftOut      []delimited.NonDataRecord
}

// read stages a file's rows leniently. A column whose values do not fit the table's type counts as one that the table
// lacks, and a doubtful line counts as a row.
func (r *inputReader) read(ctx context.Context, spec input.Input) (*inputRows, error) {
	table, misfits := r.table, schema.Schema{}
	for {
		rows, err := r.readAs(ctx, spec, misfits)
		if text := r.text.KeepingAllRows(err); text != nil {
			r.text = text
			continue
		}
		fault, isOfValue := errors.AsType[*convert.RowError](err)
		if !isOfValue || table.Find(fault.Column) < 0 || misfits.Find(fault.Column) >= 0 {
			return rows, err
		}
		misfits.Fields = append(misfits.Fields, table.Fields[table.Find(fault.Column)])
	}
}

func (r *inputReader) readAs(ctx context.Context, spec input.Input, misfits schema.Schema) (*inputRows, error) {
	rows := &inputRows{inputReader: r}
	set, err := input.Open(ctx, []input.Input{spec}, input.Options{ScratchDir: r.scratch.Name(), NonData: &rows.leftOut, Notice: func(string) { rows.isPartlyRead = true }})
	if err != nil {
		return nil, err
	}
	defer set.Close()
	set.SetTextOptions(r.text)
	columns, err := set.Columns(ctx, without(r.table, misfits))
	if err != nil {
		return nil, err
	}
	r.adopt(columns, set.IsText())
	known := without(r.table, misfits)
	own := schema.Schema{Fields: convert.Finalize(columns)}
	folders := "/" + strings.ToLower(path.Dir(spec.Path))
	for _, f := range known.Fields {
		if own.Find(f.Name) >= 0 || strings.Contains(folders, "/"+strings.ToLower(f.Name)+"=") {
			rows.fitting = append(rows.fitting, f)
		}
	}
	lastID := int32(otherIDs)
	rows.others = evolve.Numbered(slices.DeleteFunc(own.Fields, func(f schema.Field) bool { return known.Find(f.Name) >= 0 }), &lastID)
	if len(rows.columns()) == 0 {
		return nil, errors.New("it has no columns")
	}
	return rows, rows.stage(ctx, set)
}

// readByID stages an engine's file as a commit would read it, by field ids. It fails unless the table has the ids of all the file's columns.
func (r *inputReader) readByID(ctx context.Context, object input.Object, own schema.Schema) (*inputRows, error) {
	rows := &inputRows{inputReader: r}
	rows.fitting = slices.DeleteFunc(slices.Clone(r.table.Fields), func(f schema.Field) bool { return lake.FieldWithID(own, f.ID) == nil })
	if len(rows.fitting) != len(own.Fields) {
		return nil, errors.New("its field ids are not the table's")
	}
	object.FieldIDs = input.NewFieldIDs(schema.Schema{}, r.table, r.member.newest.LastFieldID)
	set, err := input.Open(ctx, []input.Input{{Path: path.Base(object.Name), Object: &object}}, input.Options{ScratchDir: r.scratch.Name()})
	if err != nil {
		return nil, err
	}
	defer set.Close()
	return rows, rows.stage(ctx, set)
}

func (r *inputRows) stage(ctx context.Context, set *input.Reader) (err error) {
	options := stage.Options{Pending: r.pending, ScratchDir: r.scratch.Name(), Table: batch.NewLayout(schema.Schema{Fields: r.columns()}), Sizes: r.job.txn.Table.Lake.Sizes}
	options.Sizes.FileBytes = math.MaxInt64 // so a row's position is its number in the input
	staged := stage.NewWriter(ctx, options)
	dest := input.Destination{Layout: options.Table, OnlyBatches: true, Advise: func(string) string { return "" }}
	if err := set.Feed(ctx, dest, staged); err != nil {
		return staged.Abandon(err)
	}
	r.files, _, err = staged.Finish()
	return err
}

// Fields that only a relative or an input has get ids from these on, far from the table's ids.
const absentIDs, adoptedIDs, otherIDs = math.MaxInt32 / 8, math.MaxInt32 / 4, math.MaxInt32 / 2

func without(s, left schema.Schema) schema.Schema {
	return schema.Schema{Fields: slices.DeleteFunc(slices.Clone(s.Fields), func(f schema.Field) bool { return left.Find(f.Name) >= 0 })}
}

// adopt types the untyped fields that a file has values for. While a key column is untyped, the keys to purge are text, so
// a text file's keys stay as written.
func (r *inputReader) adopt(columns []schema.Field, isText bool) {
	edit := evolve.NewEditor(r.table, adoptedIDs)
	for i := 0; isText && i < len(r.member.newest.Key); i++ {
		edit.GiveType(r.member.newest.Key[i], schema.Type{Kind: schema.String})
	}
	edit.AdoptTypes(columns)
	r.table = edit.Schema()
}

func (r *inputRows) columns() []schema.Field { return slices.Concat(r.fitting, r.others) }

func (r *inputRows) count() int64 { return manifest.RowsIn(r.files) }

// in returns the rows in some columns. A column that the file lacks is null.
func (r *inputRows) in(columns []schema.Field) (view.Relation, error) {
	projection, err := view.NewProjection(view.Table{Schema: schema.Schema{Fields: columns}, Store: r.pending}, view.VersionFolder)
	if err != nil {
		return view.Relation{}, err
	}
	return projection.RelationOfFiles(r.files), nil
}

// matching returns the numbers of the rows to purge. It fails if the file lacks a column that is needed to tell.
func (r *inputRows) matching(ctx context.Context) (*roaring.Bitmap, error) {
	switch {
	case r.count() == 0:
		return roaring.New(), nil
	case r.job.where == nil:
		return r.havingKeys(ctx)
	}
	found, err := r.selected(ctx, r.fitting, nil)
	if err == nil || len(r.others) > 0 { // one of the other columns may be the predicate's, misspelled or mistyped
		return found, err
	}
	// A column that is left out is null in an append, but keeps its stored value in an upsert.
	if found, err = r.selected(ctx, r.table.Fields, r.job.absent); err == nil && !found.IsEmpty() {
		err = errors.New("the predicate selects rows of it only if the columns that it lacks are taken for null")
	}
	return found, err
}

// selected returns the rows that the predicate selects by some of the member's columns, and by null columns for other names.
// If two columns have one name in the predicate, it tries each.
func (r *inputRows) selected(ctx context.Context, columns, absent []schema.Field) (*roaring.Bitmap, error) {
	if len(columns) == 0 {
		return nil, errors.New("it has none of the table's columns")
	}
	columns, shadowed := splitByName(r.member.renamed(columns))
	readings := [][]schema.Field{withAbsent(columns, absent, nil)}
	for _, f := range shadowed {
		readings = append(readings, replacing(readings[0], f))
	}
	found := roaring.New()
	for _, columns := range readings {
		rows, err := r.in(columns)
		if err == nil {
			err = r.job.selectRows(ctx, rows, func(id view.RowID) { found.Add(id.Position()) })
		}
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

func (r *inputRows) havingKeys(ctx context.Context) (*roaring.Bitmap, error) {
	var key []int
	columns := slices.Clone(r.fitting)
	for _, id := range r.member.newest.Key {
		f := lake.FieldWithID(r.member.spanning.Schema, id)
		if key = append(key, (schema.Schema{Fields: r.fitting}).Find(f.Name)); slices.Contains(key, -1) {
			return nil, fmt.Errorf("it lacks the key column %s, or has a bad value in it", f.Name)
		}
		columns[key[len(key)-1]].Type = f.Type // the type of the keys to purge
	}
	rows, err := r.in(columns)
	if err != nil {
		return nil, err
	}
	found := roaring.New()
	return found, keyed.EachKey(rows.NewScan(ctx, key), key, nil, func(id view.RowID, encoded, _ []byte) error {
		if r.job.keys.has(encoded) {
			found.Add(id.Position())
		}
		return nil
	})
}

// digest returns a digest of the table's columns in all rows but some, in order.
func (r *inputRows) digest(ctx context.Context, except *roaring.Bitmap) (xxh3.Uint128, error) {
	rows, err := r.in(r.fitting)
	if err != nil {
		return xxh3.Uint128{}, err
	}
	var picker batch.Picker
	var cells []byte
	hash, scan := xxh3.New(), rows.ScanAll(ctx)
	err = scan.EachWithIDs(func(b *batch.Batch, ids []view.RowID) error {
		picker.Index(b)
		for row, id := range ids {
			if !except.Contains(id.Position()) {
				cells = picker.AppendRow(cells[:0], scan.Layout.Columns, row)
				_, _ = hash.Write(cells)
			}
		}
		return nil
	})
	return hash.Sum128(), err
}
