package delta

import (
	"iter"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// lenient accepts broken text in hints, as writers cut long bounds and predicates short, at times inside a character. In a path, a
// partition value or a schema, broken text is still an error.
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

// Stats is the JSON text of a file's statistics. It may be broken or absent, and only its counts of rows and nulls are used: pruning takes
// bounds from the files' footers.
type Stats string

// UnmarshalJSONFrom ignores a value that is not a string.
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

// jsonMembers yields the raw names and values of a JSON object, and validates nothing. It is for statistics, which are only hints, and for
// which a JSON parser would take a third of the time to open a table.
func jsonMembers(object string) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		var name string
		depth, valueStart := 0, 0
		for i := 0; i < len(object); i++ {
			switch c := object[i]; {
			case c == '"':
				start := i + 1
				if i = endOfString(object, start); depth == 1 && valueStart == 0 {
					name = object[start:i]
				}
			case c == '{' || c == '[':
				depth++
			case depth > 1:
				if c == '}' || c == ']' {
					depth--
				}
			case c == ':':
				valueStart = i + 1
			case (c == ',' || c == '}') && valueStart > 0:
				if !yield(name, strings.TrimSpace(object[valueStart:i])) {
					return
				}
				valueStart = 0
			}
		}
	}
}

func endOfString(text string, i int) int {
	for ; i < len(text) && text[i] != '"'; i++ {
		if text[i] == '\\' {
			i++
		}
	}
	return min(i, len(text))
}
