package input

import (
	"bytes"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"lakefs-mount/internal/input/textio"
)

// Parquet is the one format that is not text or a workbook.
const Parquet = "parquet"

// formats maps the values of --format, and file extensions, to formats.
var formats = map[string]string{
	"parquet": Parquet, "parq": Parquet, "pq": Parquet,
	"csv": string(textio.CSV), "tsv": string(textio.TSV), "tab": string(textio.TSV),
	"jsonl": string(textio.JSONLines), "ndjson": string(textio.JSONLines), "json": string(textio.JSON),
	"xlsx": string(textio.XLSX), "xlsm": string(textio.XLSX), "xls": string(textio.XLSX),
}

// Formats lists the names of the formats, for messages and completion.
var Formats = []string{Parquet, string(textio.CSV), string(textio.TSV), string(textio.JSONLines), string(textio.JSON), string(textio.XLSX)}

// CheckFormat refuses a name that is neither empty nor a format.
func CheckFormat(name string) error {
	if name != "" && formats[extension("."+name)] == "" {
		return fmt.Errorf("unknown format %q; use one of %s", name, strings.Join(Formats, ", "))
	}
	return nil
}

// extension returns what a name says of its format. Compression is told from the bytes.
func extension(name string) string {
	name = strings.ToLower(name)
	if last := filepath.Ext(name); slices.Contains([]string{".gz", ".gzip", ".zst", ".zstd"}, last) {
		name = strings.TrimSuffix(name, last)
	}
	return strings.TrimPrefix(filepath.Ext(name), ".")
}

// FormatOf returns the format that a name's extension gives, or "".
func FormatOf(name string) string { return formats[extension(name)] }

// NamesFormat reports whether a file that is given by itself can be read by its name.
func NamesFormat(name string) bool { return FormatOf(name) != "" || namesCSV(name, false) }

// namesCSV reports the other names of CSV. A .txt file in a folder is more likely its README than rows.
func namesCSV(name string, isInFolder bool) bool {
	return extension(name) == "psv" || extension(name) == "txt" && !isInFolder
}

// detectFormat is for a file whose name gives no format.
func detectFormat(name string, isInFolder bool, r io.Reader) (string, error) {
	start, err := io.ReadAll(io.LimitReader(r, 4))
	switch {
	case err != nil || string(start) == "PAR1":
		return Parquet, err
	case bytes.Equal(start, []byte("PK\x03\x04")) && extension(name) == "":
		return string(textio.XLSX), nil
	case namesCSV(name, isInFolder):
		return string(textio.CSV), nil
	}
	return "", fmt.Errorf("its format cannot be told from its name; if it is one of %s, say which with --format", strings.Join(Formats, ", "))
}
