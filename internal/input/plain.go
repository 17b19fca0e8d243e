package input

import (
	"context"
	"io"
	"slices"

	"lakefs-mount/parquetio"
)

// IsParquet reports whether all the files are.
func (s *Reader) IsParquet() bool {
	return !slices.ContainsFunc(s.files, func(f *file) bool { return f.format != Parquet })
}

// IsPlainParquet reports whether another reader can be trusted with the files. They must be Parquet of one schema, since it
// would cast the later ones to the first's, and have no value in Spark's old calendar, which it would show as it is stored.
func (s *Reader) IsPlainParquet(ctx context.Context) bool {
	var first string
	isPlain := s.IsParquet()
	for i := 0; i < len(s.files) && isPlain; i++ {
		err := s.files[i].read(ctx, func(r *io.SectionReader) error {
			parquet, err := parquetio.Open(r, r.Size())
			if err != nil {
				return err
			}
			if i == 0 {
				first = parquet.Schema().String()
			}
			isPlain = parquet.Schema().String() == first && !parquet.Rebases()
			return nil
		})
		isPlain = isPlain && err == nil // the error shows again when the rows are read
	}
	return isPlain
}
