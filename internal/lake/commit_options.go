package lake

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"reflect"
	"strings"
)

// OptionsName is the file at the top of a staged folder that holds the CommitOptions for its commit.
const OptionsName = "_commit.json"

// CommitOptions are the flags of the write commands, as a user of the mount gives them.
type CommitOptions struct {
	Message     string  `json:"message"`
	Author      string  `json:"author"`
	TxnID       *string `json:"txn_id"`
	IfVersion   *int64  `json:"if_version"`
	MergeSchema bool    `json:"merge_schema"`

	OpColumn     string   `json:"op_column"`
	OpValues     []string `json:"op_values"`
	Soft         bool     `json:"soft"`
	Partitions   bool     `json:"partitions"`
	AllowEmpty   bool     `json:"allow_empty"`
	AllowMissing bool     `json:"allow_missing"`

	Format     string   `json:"format"`
	Delimiter  string   `json:"delimiter"`
	Quote      string   `json:"quote"`
	Header     numeral  `json:"header"`
	SkipLines  numeral  `json:"skip_lines"`
	Sheet      string   `json:"sheet"`
	Encoding   string   `json:"encoding"`
	Decimal    string   `json:"decimal"`
	DateFormat string   `json:"date_format"`
	Century    numeral  `json:"century"`
	Numbers    string   `json:"numbers"`
	Timezone   string   `json:"timezone"`
	Formulas   string   `json:"formulas"`
	Null       []string `json:"null"`
}

// numeral is a JSON number or string, such as 2, "2" or "none". The write checks its value.
type numeral string

func (n *numeral) UnmarshalJSON(text []byte) error {
	if string(text) != "null" {
		*n = numeral(bytes.Trim(text, `"`))
	}
	return nil
}

// Text returns the options that say how text files are read.
func (o *CommitOptions) Text() TextOptions {
	return TextOptions{
		Delimiter: o.Delimiter, Quote: o.Quote, Header: string(o.Header), Sheet: o.Sheet, Encoding: o.Encoding,
		Decimal: o.Decimal, DateFormat: o.DateFormat, Timezone: o.Timezone, Null: o.Null, Formulas: o.Formulas,
		Century: string(o.Century), Numbers: o.Numbers, SkipLines: string(o.SkipLines),
	}
}

// ReadCommitOptions reads the OptionsName file in a folder of the lake. If the file has an unknown
// field or a value of the wrong type, the options that could be read are returned with the error.
func ReadCommitOptions(lake *os.Root, folder string) (o CommitOptions, err error) {
	const maxBytes = 1 << 20
	const example = `write it like {"message": "nightly load", "txn_id": "job-7", "if_version": 3, "merge_schema": true}`
	file, err := lake.Open(path.Join(folder, OptionsName))
	if err != nil {
		return o, err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if err != nil || len(text) > maxBytes {
		return o, cmp.Or(err, fmt.Errorf("it has more than %d bytes; shorten it", maxBytes))
	}
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(text, []byte("\ufeff"))))
	decoder.DisallowUnknownFields()
	var wrongType *json.UnmarshalTypeError
	switch err := decoder.Decode(&o); {
	case errors.As(err, &wrongType) && wrongType.Field != "":
		return o, fmt.Errorf("%s takes %s, not this %s; %s", wrongType.Field, kindNames[wrongType.Type.Kind()], wrongType.Value, example)
	case err != nil && strings.Contains(err.Error(), "unknown field"):
		return o, fmt.Errorf("it has the %s; the fields are %s", strings.TrimPrefix(err.Error(), "json: "), strings.Join(CommitOptionNames(), ", "))
	case err != nil:
		return o, fmt.Errorf("it is not a JSON object (%s); %s", strings.TrimPrefix(err.Error(), "json: "), example)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return o, errors.New("it has more after its first object; " + example)
	}
	return o, nil
}

var kindNames = map[reflect.Kind]string{
	reflect.String: "a string", reflect.Int64: "a whole number", reflect.Bool: "true or false", reflect.Slice: "a list of strings",
}

// CommitOptionNames returns the JSON names of the fields of CommitOptions.
func CommitOptionNames() (names []string) {
	for field := range reflect.TypeFor[CommitOptions]().Fields() {
		names = append(names, field.Tag.Get("json"))
	}
	return names
}
