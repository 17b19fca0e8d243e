package inbox

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"reflect"
	"strings"
	"syscall"

	"lakefs-mount/versions"
)

const optionsName = "_commit.json"

// options is the content of _commit.json: the flags of the write commands.
type options struct {
	Message     string  `json:"message"`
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

// numeral is a number, with or without quotes, or a word such as "none". The write refuses anything else.
type numeral string

func (n *numeral) UnmarshalJSON(text []byte) error {
	if string(text) != "null" {
		*n = numeral(bytes.Trim(text, `"`))
	}
	return nil
}

func (o *options) common() versions.WriteOptions {
	common := versions.WriteOptions{
		Message: o.Message, IfVersion: o.IfVersion, MergeSchema: o.MergeSchema,
		Text: versions.TextOptions{
			Delimiter: o.Delimiter, Quote: o.Quote, Header: string(o.Header), Sheet: o.Sheet, Encoding: o.Encoding,
			Decimal: o.Decimal, DateFormat: o.DateFormat, Timezone: o.Timezone, Null: o.Null, Formulas: o.Formulas,
			Century: string(o.Century), Numbers: o.Numbers, SkipLines: string(o.SkipLines),
		},
	}
	if o.TxnID != nil {
		common.TxnID = *o.TxnID
	}
	return common
}

// readOptions returns the zero options for an input that has no _commit.json.
func (c *claim) readOptions() (options, error) {
	const maxBytes = 1 << 20
	file, err := c.inbox.disk.OpenFile(path.Join(c.input(), optionsName), os.O_RDONLY, 0)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return options{}, nil
	} else if err != nil {
		return options{}, err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if err != nil {
		return options{}, err
	}
	o, err := parseOptions(text, c.target.folder())
	if len(text) > maxBytes {
		err = fmt.Errorf("it has more than %d bytes; shorten it", maxBytes)
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", path.Join(c.target.name(), optionsName), err)
	}
	return o, err
}

func parseOptions(text []byte, operation string) (o options, err error) {
	const example = `write it like {"message": "nightly load", "txn_id": "job-7", "if_version": 3, "merge_schema": true}`
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(text, []byte("\ufeff"))))
	decoder.DisallowUnknownFields()
	var wrongType *json.UnmarshalTypeError
	switch err := decoder.Decode(&o); {
	case errors.As(err, &wrongType) && wrongType.Field != "":
		return o, fmt.Errorf("%s takes %s, not this %s; %s", wrongType.Field, kindNames[wrongType.Type.Kind()], wrongType.Value, example)
	case err != nil && strings.Contains(err.Error(), "unknown field"):
		return o, fmt.Errorf("it has the %s; the fields are %s", strings.TrimPrefix(err.Error(), "json: "), strings.Join(fieldNames(), ", "))
	case err != nil:
		return o, fmt.Errorf("it is not a JSON object (%s); %s", strings.TrimPrefix(err.Error(), "json: "), example)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return o, errors.New("it has more after its first object; " + example)
	}
	return o, o.check(operation)
}

var kindNames = map[reflect.Kind]string{
	reflect.String: "a string", reflect.Int64: "a whole number", reflect.Bool: "true or false", reflect.Slice: "a list of strings",
}

func fieldNames() (names []string) {
	for field := range reflect.TypeFor[options]().Fields() {
		names = append(names, field.Tag.Get("json"))
	}
	return names
}

func (o *options) check(operation string) error {
	if o.TxnID != nil && *o.TxnID == "" {
		return errors.New("txn_id is empty, so it would not keep a repeat from committing; give an id")
	}
	for _, field := range []struct {
		name, operation string
		isSet           bool
	}{
		{"op_column", upsertFolder, o.OpColumn != ""}, {"op_values", upsertFolder, o.OpValues != nil}, {"soft", deleteFolder, o.Soft},
		{"partitions", overwriteFolder, o.Partitions}, {"allow_empty", overwriteFolder, o.AllowEmpty},
		{"allow_missing", overwriteFolder, o.AllowMissing},
	} {
		if field.isSet && field.operation != operation {
			return fmt.Errorf("%s is only for %s/, not %s/; leave it out, or move the folder there", field.name, field.operation, operation)
		}
	}
	return nil
}
