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
	"lakefs-mount/internal/manifest"
)

// partitionValue is the value of a Hive-style col=value folder above a file. text is nil for null.
type partitionValue struct {
	column string
	text   *string
	// isInArgument marks a folder that is part of the path which the user gave. It adds no column, and the table may lack one.
	isInArgument bool
}

// UseFolders makes a column of every col=value folder, even of one in the path that the user gave. If all is false, no folder is a column.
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

// withFolder appends the value of a col=value folder, undoing the escapes of Hive, Spark and pyarrow.
func withFolder(folders []partitionValue, name string) []partitionValue {
	column, text, isValue := strings.Cut(name, "=")
	if !isValue {
		return folders
	}
	value := partitionValue{column: unescape(column)}
	if text != manifest.NullPartition {
		value.text = new(unescape(text))
	}
	return append(slices.Clip(folders), value)
}

// foldersAbove returns the values in a path that the user gave, so that dt=5/a.parquet does not load with a null dt.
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

// defaults parses the values of the file's partition folders, and returns them by column.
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
		// Hive and Spark jobs pad a month, day or hour to two digits, as in month=03.
		if isPaddedPair := len(text) == 2 && text[0] == '0'; !isPaddedPair {
			if err := r.text.Rules.CheckNumeral(t, text, text); err != nil {
				return nil, fmt.Errorf("its folder, column %q: %w", folder.column, err)
			}
		}
		value, err := []byte{}, errors.New("a folder's name holds only one value")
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
