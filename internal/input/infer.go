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

// Infer returns a schema that holds every input. Declared columns keep their
// types, and if they are all the columns, their order too. The types of a large
// file may come from its start alone: Feed then fails if they do not hold, and InferredTooSoon says so.
func (s *Reader) Infer(ctx context.Context, declared schema.Schema) (schema.Schema, error) {
	// The start of JSON may lack a declared column, which would get a wrong notice.
	found, err := s.columns(ctx, declared, len(s.files) == 1 && !textio.Format(s.files[0].format).IsJSON())
	if err != nil {
		return schema.Schema{}, err
	}
	result := schema.Schema{Fields: convert.Finalize(found)}
	inDeclared, inFound := declared.Index(), result.Index()
	for _, f := range declared.Fields {
		i := inFound.Find(f.Name)
		if i < 0 {
			if len(found) > 0 {
				s.notice("column %q is declared but is not in the input", f.Name)
			}
			result.Fields = append(result.Fields, f)
			continue
		}
		was := result.Fields[i]
		if f.Untyped { // it declares only its name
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

// Columns returns the columns of the Parquet files, then of the text files, then of the folders.
// Text takes the types of the known columns. A field that asks for no type, at any depth, is of kind Null or Untyped.
func (s *Reader) Columns(ctx context.Context, declared schema.Schema) ([]schema.Field, error) {
	return s.columns(ctx, declared, false)
}

func (s *Reader) columns(ctx context.Context, declared schema.Schema, mayGlance bool) (fields []schema.Field, err error) {
	merge := func(more []schema.Field) {
		if len(fields) == 0 {
			fields = more
		} else if len(more) > 0 {
			fields = convert.Unify(fields, more)
		}
	}
	text, folders := textio.NewInference(declared, s.text), textio.NewInference(declared, new(textio.Options))
	s.likely, s.hasColumns = declared, true
	var farYears [][]string
	for _, f := range s.files {
		if f.query != nil {
			continue
		}
		for _, folder := range f.folders {
			if k := declared.Find(folder.column); !folder.above || k >= 0 && declared.Fields[k].Untyped {
				folders.AddValue(folder.column, folder.text)
			}
		}
		err := f.with(ctx, func(r *io.SectionReader) error {
			if f.format != Parquet {
				return s.surveyText(f, r, text, mayGlance)
			}
			parquet, err := parquetio.Open(r, r.Size())
			if err != nil {
				return err
			}
			columns, err := s.parquetColumns(f, parquet, declared)
			merge(columns)
			farYears = append(farYears, parquet.Hints().FarYears...)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	merge(text.Fields())
	for _, notice := range text.Notices() {
		s.notice("%s", notice)
	}
	for _, path := range farYears {
		countMicroseconds(fields, path)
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
