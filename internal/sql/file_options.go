package sql

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"lakefs-mount/internal/input/textio"
	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/schema"
)

// fileOptions are the named arguments of a function that reads files.
type fileOptions struct {
	flags map[string]string // the text options, by the names of append's flags
	// declared gives types to columns by name, or by position if its fields are unnamed.
	declared []schema.Field
	// names replace the names of the first columns.
	names []string
	// isListed means that declared lists all the columns: by position for CSV and xlsx, and by key for JSON.
	isListed bool

	isText, showsName, ignoresFolders bool
	countsFromZero                    bool // name the columns of a file with no header as DuckDB does: column0, column1, ...
}

// changesColumns reports whether the query sees other columns than append would.
func (o *fileOptions) changesColumns() bool {
	return o.declared != nil || o.names != nil || o.isText || o.showsName || o.ignoresFolders
}

// argument is the value of a function's argument, as JSON.
type argument json.RawMessage

func (sc *scope) argument(at sqltext.Span, value any) (argument, error) {
	text, err := sc.value(at, "to_json(", value, ")::VARCHAR")
	return argument(text), err
}

// text returns a string's content, or the JSON of any other value.
func (a argument) text() (text string) {
	if json.Unmarshal(a, &text) != nil {
		return string(a)
	}
	return text
}

// texts returns the text of each item of a list, or of a single value.
func (a argument) texts() (texts []string) {
	var items []json.RawMessage
	if json.Unmarshal(a, &items) != nil && len(a) > 0 {
		return []string{a.text()}
	}
	for _, item := range items {
		texts = append(texts, argument(item).text())
	}
	return texts
}

// members returns the names and texts in a struct, in order. For a list, the names are empty.
func (a argument) members() (names, texts []string) {
	decoder := json.NewDecoder(strings.NewReader(string(a)))
	if open, _ := decoder.Token(); open != json.Delim('{') {
		return make([]string, len(a.texts())), a.texts()
	}
	for decoder.More() {
		name, _ := decoder.Token()
		var value json.RawMessage
		if decoder.Decode(&value) != nil {
			break
		}
		names, texts = append(names, fmt.Sprint(name)), append(texts, argument(value).text())
	}
	return names, texts
}

// flagOf maps DuckDB's names for options to the names of our flags.
var flagOf = map[string]string{
	"delim": "delimiter", "sep": "delimiter", "nullstr": "null", "decimal_separator": "decimal", "dateformat": "date-format",
	"timestampformat": "date-format", "timestamp_format": "date-format",
}

// ignoredOptions lists DuckDB's other options, each with the values that ask for what our reader does anyway. Nil accepts any value.
var ignoredOptions = map[string][]string{
	"auto_detect": nil, "sample_size": nil, "files_to_sniff": nil, "maximum_sample_files": nil, "parallel": nil, "buffer_size": nil,
	"max_line_size": nil, "maximum_line_size": nil, "maximum_object_size": nil, "compression": nil, "new_line": nil, "union_by_name": nil,
	"null_padding": nil, "strict_mode": nil, "ignore_errors": {"false"}, "normalize_names": {"false"}, "store_rejects": {"false"},
	"records": {"true", "auto"}, "format": {"auto", "array", "newline_delimited", "nd", "unstructured"}, "comment": {""},
}

func (sc *scope) fileOptions(call *sqltext.File) (o fileOptions, err error) {
	o.flags = map[string]string{}
	var skip *sqltext.Option
	for _, option := range call.Options {
		name := strings.ToLower(option.Name.Text)
		value := argument("true")
		if !option.Value.IsEmpty() {
			value, err = sc.argument(option.Value, option.Value)
		}
		if err == nil {
			err = sc.setOption(&o, name, value)
		}
		if err != nil {
			return o, option.Name.At.Blame(err)
		} else if name == "skip" {
			skip = &option
		}
	}
	if skip != nil {
		err = skip.Name.At.Blame(o.skipLines())
	}
	if o.flags["quote"] == "double" && o.flags["escape"] != "" || o.flags["quote"] == "" {
		o.flags["quote"] = o.flags["escape"]
	} else if o.flags["escape"] != "" && err == nil {
		err = errors.New("a backslash can only escape double quotes; leave out quote or escape")
	}
	return o, err
}

// skipLines leaves out the first lines. A header that was asked for is the line after them.
func (o *fileOptions) skipLines() error {
	lines, err := strconv.ParseUint(o.flags["skip"], 10, 15)
	switch {
	case err != nil:
		return errors.New("this is not a number of lines")
	case lines == 0:
	case o.flags["header"] == "1":
		o.flags["header"] = fmt.Sprint(lines + 1)
	default:
		o.flags["skip-lines"] = strings.TrimSuffix(fmt.Sprintf("1-%d,%s", lines, o.flags["skip-lines"]), ",")
	}
	return nil
}

func (sc *scope) setOption(o *fileOptions, name string, value argument) (err error) {
	text := value.text()
	switch values, isKnown := ignoredOptions[name]; {
	case isKnown && (values == nil || slices.Contains(values, strings.ToLower(text))):
	case name == "columns", name == "types", name == "dtypes", name == "column_types":
		o.isListed = o.isListed || name == "columns"
		o.declared, err = sc.duckColumns(value)
	case name == "schema":
		var declared schema.Schema
		declared, err = schema.Parse(text)
		o.declared = declared.Fields
	case name == "names", name == "column_names":
		o.names = value.texts()
	case name == "all_varchar":
		o.isText, err = truthOf(text)
	case name == filenameColumn:
		o.showsName, err = truthOf(text)
	case name == "hive_partitioning":
		o.ignoresFolders, err = truthOf(text)
		o.ignoresFolders = !o.ignoresFolders
	case name == "skip":
		o.flags[name] = text
	case name == "escape" && text == `\`:
		o.flags[name] = "backslash"
	case name == "escape" && (text == `"` || text == ""):
	default:
		return o.setFlag(name, value)
	}
	return err
}

func truthOf(text string) (bool, error) {
	truth, err := strconv.ParseBool(text)
	if err != nil {
		return false, errors.New("this takes true or false")
	}
	return truth, nil
}

// setFlag sets one of append's text options, given under its own name or DuckDB's.
func (o *fileOptions) setFlag(name string, value argument) error {
	flag, text := cmp.Or(flagOf[name], strings.ReplaceAll(name, "_", "-")), value.text()
	if !slices.Contains(textio.OptionNames(), flag) {
		return fmt.Errorf("files are read as append reads them, which cannot honour %s = %s; leave it out, or read with all_varchar = true and "+
			"convert in the query, or for DuckDB's own reader, which may round values, put system. before the function. "+
			"The options are %s, schema, columns, types, names, skip, all_varchar, filename and hive_partitioning",
			name, value, strings.ReplaceAll(strings.Join(textio.OptionNames(), ", "), "-", "_"))
	}
	spellings := map[string]map[string]string{
		"delimiter": {`\t`: "tab"},
		"quote":     {`"`: "double", "'": "single", "": "none"},
		"header":    {"true": "1", "false": "none", "0": "none"},
	}
	if spelled := spellings[flag][text]; spelled != "" {
		o.countsFromZero, text = o.countsFromZero || flag == "header" && spelled == "none", spelled
	}
	switch earlier := o.flags[flag]; {
	case flag == "null" && name != flag && strings.Contains(strings.Join(value.texts(), ""), ","):
		return errors.New("a text for null cannot hold a comma; leave it out, and use nullif in the query")
	case flag == "null", flag == "skip-lines":
		text = cmp.Or(strings.Join(value.texts(), ","), ",")
	case earlier != "" && earlier != text:
		return fmt.Errorf("%s is given twice; keep one, and convert any other column in the query", strings.ReplaceAll(flag, "-", "_"))
	}
	o.flags[flag] = text
	_, err := textio.NewOptions(o.flags, nil)
	return err
}

// duckColumns reads a struct or a list of DuckDB's types.
func (sc *scope) duckColumns(value argument) (columns []schema.Field, err error) {
	names, types := value.members()
	for i, name := range names {
		text, err := sqltext.ParseExpression(&sqltext.Fragment{Text: types[i], Name: "the type"})
		if err != nil {
			return nil, err
		}
		cast, err := sc.columns("SELECT CAST(NULL AS ", text, ")")
		if err != nil {
			return nil, err
		}
		columns = append(columns, schema.Field{Name: name, Type: cast[0].Type})
	}
	return columns, nil
}
