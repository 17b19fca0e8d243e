package input

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/column/scalar"
)

// partitionValue is a col=value folder above a file.
type partitionValue struct {
	column string
	text   *string
	// isInArgument marks a folder in the path that the user gave, which adds no column and need not be one.
	isInArgument bool
}

// UseFolders makes every col=value folder in the files' paths a column, also those that the user typed, or else none.
func (r *Reader) UseFolders(all bool) {
	for _, f := range r.files {
		if !all {
			f.folders = nil
		}
		for i := range f.folders {
			f.folders[i].isInArgument = false
		}
	}
}

// withFolder adds the value in a folder's name, which is escaped as Hive, Spark and pyarrow do it.
func withFolder(folders []partitionValue, name string) []partitionValue {
	column, text, isValue := strings.Cut(name, "=")
	if !isValue {
		return folders
	}
	value := partitionValue{column: unescape(column)}
	if text != "__HIVE_DEFAULT_PARTITION__" {
		value.text = new(unescape(text))
	}
	return append(slices.Clip(folders), value)
}

// foldersAbove returns the values in a path as typed, so that dt=5/a.parquet does not load with a null dt.
func foldersAbove(dir string) (folders []partitionValue) {
	for name := range strings.SplitSeq(filepath.Clean(dir), "/") {
		folders = withFolder(folders, name)
	}
	for i := range folders {
		folders[i].isInArgument = true
	}
	return folders
}

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text // a bare %, as in a folder named by hand
}

// defaults returns the values that the file's folders give, by column.
func (r *Reader) defaults(f *file, dest *Destination) (map[int][]byte, error) {
	values, table := map[int][]byte{}, dest.batchLayout()
	for _, folder := range f.folders {
		column := table.Schema.Find(folder.column)
		if column < 0 && folder.isInArgument {
			r.notice("the folder of %q in the path is not a column; to make it one, create the table from the folder above it", folder.column)
			continue
		}
		if column < 0 {
			return nil, fmt.Errorf("its folder names a column: %w\n  table schema: %s", convert.UnknownColumn(folder.column), dest.Layout.Schema)
		}
		if values[column] = nil; folder.text == nil {
			continue
		}
		if f := table.Schema.Fields[column]; f.Untyped && dest.AsksForTypes {
			return nil, &convert.FirstValueError{Field: f, Type: f.Type}
		}
		t, text := &table.Schema.Fields[column].Type, []byte(*folder.text)
		value, err := []byte{}, errors.New("a folder's name holds only one value")
		// Hive and Spark jobs pad a month, day or hour to two digits, as in month=03.
		if isPaddedPair := len(text) == 2 && text[0] == '0'; !isPaddedPair {
			if err := r.text.Rules().CheckNumeral(t, text, text); err != nil {
				return nil, fmt.Errorf("its folder, column %q: %w", folder.column, err)
			}
		}
		if !t.Kind.IsNested() {
			value, err = scalar.Parse(value, t, text)
		}
		if err != nil {
			return nil, fmt.Errorf("its folder, column %q: %w", folder.column, scalar.ValueError(text, t, err))
		}
		values[column] = value
	}
	return values, nil
}
