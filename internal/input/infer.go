package input

import (
	"context"
	"errors"
	"io"
	"slices"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// Infer returns a schema that holds every input. Declared columns keep their types, and also their order if they are all the columns. A
// large file's types may be inferred from its first rows. If later rows contradict those types, Feed fails and SampleWasWrong returns true.
func (r *Reader) Infer(ctx context.Context, declared schema.Schema) (schema.Schema, error) {
	found, err := r.columns(ctx, &inference{declared: declared, maySample: true, expectsDeclared: true})
	if err != nil {
		return schema.Schema{}, err
	}
	result := schema.Schema{Fields: convert.Finalize(found)}
	inDeclared, inFound := declared.Index(), result.Index()
	for _, f := range declared.Fields {
		i := inFound.Find(f.Name)
		if i < 0 {
			if len(found) > 0 {
				r.notice("column %q is declared but is not in the input", f.Name)
			}
			result.Fields = append(result.Fields, f)
			continue
		}
		was := result.Fields[i]
		if f.Untyped { // the declaration gives only a name
			f.Type, f.Untyped = was.Type, was.Untyped
		}
		f.Masked = f.Masked || was.Masked && was.Type.Kind == f.Type.Kind
		result.Fields[i] = f
	}
	if len(result.Fields) == len(declared.Fields) {
		slices.SortFunc(result.Fields, func(a, b schema.Field) int { return inDeclared.Find(a.Name) - inDeclared.Find(b.Name) })
	}
	if len(result.Fields) == 0 {
		return result, errors.New("a table needs columns; give a file that has some, or --schema")
	}
	return result, result.Validate()
}

// Columns returns the columns of the Parquet files, then of the text files, then of the partition folders. Text
// takes the types of the declared columns. A field that implies no type, at any depth, has kind Null or is Untyped.
func (r *Reader) Columns(ctx context.Context, declared schema.Schema) ([]schema.Field, error) {
	return r.columns(ctx, &inference{declared: declared})
}

// SampleColumns is like Columns, but may infer a large file's types from its first rows. isSampled reports whether it did.
func (r *Reader) SampleColumns(ctx context.Context, declared schema.Schema) (_ []schema.Field, isSampled bool, err error) {
	fields, err := r.columns(ctx, &inference{declared: declared, maySample: true})
	return fields, r.guess != nil, err
}

// inference collects the columns of all the files of a Reader.
type inference struct {
	declared  schema.Schema
	maySample bool                        // a large text file's types may come from its first rows
	check     func(*parquetio.File) error // if set, may refuse a Parquet file before its columns are read
	// expectsDeclared means that the user is told of a declared column that no row has, which a sample cannot show.
	expectsDeclared bool

	fields   []schema.Field // from formats that carry a schema
	text     *textio.Inference
	farYears [][]string // paths of INT96 timestamps with years that nanoseconds cannot hold
}

func (in *inference) merge(more []schema.Field) {
	if len(in.fields) == 0 {
		in.fields = more
	} else if len(more) > 0 {
		in.fields = convert.Unify(in.fields, more)
	}
}

func (r *Reader) columns(ctx context.Context, found *inference) ([]schema.Field, error) {
	declared := found.declared
	found.text = textio.NewInference(declared, r.text)
	folders := textio.NewInference(declared, new(textio.Options))
	found.maySample = found.maySample && r.guess == nil && !slices.ContainsFunc(r.files, func(f *file) bool { return !f.format.isText })
	r.expected, r.hasColumns, r.guess = declared, true, nil
	for _, f := range r.files {
		if f.sample = nil; f.query != nil {
			continue
		}
		if f.values != nil {
			spool, err := r.spoolValues(ctx, f.values, declared)
			if err != nil {
				return nil, f.wrapError(err)
			}
			found.merge(slices.Clone(spool.Schema.Fields))
			continue
		}
		for _, folder := range f.folders {
			if k := declared.Find(folder.column); !folder.isInArgument || k >= 0 && declared.Fields[k].Untyped {
				folders.AddValue(folder.column, folder.text)
			}
		}
		if err := f.with(ctx, func(data *io.SectionReader) error { return f.format.infer(r, f, data, found) }); err != nil {
			return nil, err
		}
	}
	if slices.ContainsFunc(r.files, func(f *file) bool { return f.sample != nil }) {
		r.guess = &guess{fields: found.text.Fields()}
		seen := schema.Schema{Fields: r.guess.fields}.Index()
		// The unread rows of a sampled file may have another file's fields too, and then decide their types and their order.
		lacksField := slices.ContainsFunc(r.files, func(f *file) bool { return f.sample != nil && found.text.HasFieldsBeyond(f.sample) })
		if lacksField || found.expectsDeclared && slices.ContainsFunc(declared.Fields, func(f schema.Field) bool { return seen.Find(f.Name) < 0 }) {
			return r.Columns(ctx, declared)
		}
	}
	found.merge(found.text.Fields())
	for _, notice := range found.text.Notices() {
		r.notice("%s", notice)
	}
	fields := found.fields
	for _, path := range found.farYears {
		if t := typeAt(&fields, path); t != nil && t.Kind == schema.Timestamp {
			t.Unit = schema.Micro // convert.Unify prefers nanoseconds
		}
	}
	for _, f := range folders.Fields() {
		if i := (schema.Schema{Fields: fields}).Find(f.Name); i < 0 {
			fields = append(fields, schema.Field{Name: f.Name, Type: f.Type})
		} else if fields[i].Type.Kind == schema.Null {
			fields[i].Type = f.Type
		}
	}
	return fields, nil
}
