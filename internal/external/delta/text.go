package delta

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Writers cut long bounds and predicates short, at times inside a character. Those are only hints, so the
// log may hold broken text. But a path, a partition value or a schema that has any is corrupt.
var lenient = json.JoinOptions(
	jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), json.WithUnmarshalers(json.UnmarshalFromFunc(unmarshalValidString)),
)

func unmarshalValidString(decoder *jsontext.Decoder, text *string) error {
	quoted, err := decoder.ReadValue()
	if *text = ""; err != nil || quoted.Kind() == 'n' {
		return err
	}
	var buffer [128]byte
	unquoted, err := jsontext.AppendUnquote(buffer[:0], quoted)
	*text = string(unquoted)
	return err
}

// Stats is the JSON text of a file's statistics. It may be anything, as a table can be read without them.
type Stats string

// UnmarshalJSONFrom takes a value that is not a string for none.
func (s *Stats) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '"' {
		return decoder.SkipValue()
	}
	token, err := decoder.ReadToken()
	if err == nil {
		*s = Stats(token.String())
	}
	return err
}
