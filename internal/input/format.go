package input

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"lakefs-mount/internal/input/textio"
)

// Parquet is the name of the Parquet format. Package textio names the text formats.
const Parquet = "parquet"

// format is an entry in the table of input formats.
type format struct {
	name       string   // the value of --format
	extensions []string // other file extensions than the name, which --format accepts too
	// isText is set if a file can be validated while it is being written. See Reader.NewValidator.
	isText bool
	// infer adds the file's columns to a schema inference.
	infer func(r *Reader, f *file, data *io.SectionReader, into *inference) error
	// feed converts the file's rows to the destination's types and sends them to the sink.
	feed func(r *Reader, ctx context.Context, f *file, data *io.SectionReader, dest Destination, defaults map[int][]byte, sink Sink) error
}

// formats is the one table of input formats. Help, completion and messages list them in this order.
var formats = []format{
	{Parquet, []string{"parq", "pq"}, false, (*Reader).inferParquet, (*Reader).feedParquet},
	{string(textio.CSV), nil, true, (*Reader).inferText, (*Reader).feedText},
	{string(textio.TSV), []string{"tab"}, true, (*Reader).inferText, (*Reader).feedText},
	{string(textio.JSONLines), []string{"ndjson"}, true, (*Reader).inferText, (*Reader).feedText},
	{string(textio.JSON), nil, true, (*Reader).inferText, (*Reader).feedText},
	{string(textio.XLSX), []string{"xlsm", "xls"}, false, (*Reader).inferText, (*Reader).feedText},
}

// Formats lists the names of the input formats.
var Formats = func() (names []string) {
	for _, f := range formats {
		names = append(names, f.name)
	}
	return names
}()

// findFormat returns the format that a file name's extension stands for, or the zero format.
func findFormat(fileName string) format {
	ext := extension(fileName)
	for _, f := range formats {
		if f.name == ext || slices.Contains(f.extensions, ext) {
			return f
		}
	}
	return format{}
}

// FormatOf returns the name of the format that a file name's extension stands for, or "".
func FormatOf(fileName string) string { return findFormat(fileName).name }

// CheckFormat returns an error unless name is empty or a valid value of --format.
func CheckFormat(name string) error {
	if name != "" && FormatOf("."+name) == "" {
		return fmt.Errorf("unknown format %q; use one of %s", name, strings.Join(Formats, ", "))
	}
	return nil
}

// extension returns a file's extension in lower case, ignoring a suffix for compression, which is detected from the bytes.
func extension(name string) string {
	name = strings.ToLower(name)
	if last := filepath.Ext(name); slices.Contains([]string{".gz", ".gzip", ".zst", ".zstd"}, last) {
		name = strings.TrimSuffix(name, last)
	}
	return strings.TrimPrefix(filepath.Ext(name), ".")
}

// NamesFormat reports whether a file's name is enough to choose its format, when the file is not part of a folder input.
func NamesFormat(name string) bool { return FormatOf(name) != "" || isLikelyCSV(name, false) }

// isLikelyCSV accepts the extensions that usually mean CSV. A .txt file in a folder is more likely its README.
func isLikelyCSV(name string, isInFolder bool) bool {
	return extension(name) == "psv" || extension(name) == "txt" && !isInFolder
}

// detectFormat returns the format's name for a file whose extension is not in the table.
func detectFormat(name string, isInFolder bool, r io.Reader) (string, error) {
	start, err := io.ReadAll(io.LimitReader(r, 4))
	switch {
	case err != nil || string(start) == "PAR1":
		return Parquet, err
	case string(start) == "PK\x03\x04" && extension(name) == "":
		return string(textio.XLSX), nil
	case isLikelyCSV(name, isInFolder):
		return string(textio.CSV), nil
	}
	return "", fmt.Errorf("its format cannot be told from its name; if it is one of %s, say which with --format", strings.Join(Formats, ", "))
}
