package scalar

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// ErrNotJSON is the reason to refuse a text that is not one JSON value.
var ErrNotJSON = errors.New("it is not valid JSON")

// NotJSON wraps ErrNotJSON with the fault that jsontext found.
func NotJSON(cause error) error {
	return fmt.Errorf("%w: %s", ErrNotJSON, strings.TrimPrefix(cause.Error(), "jsontext: "))
}

// parseJSON drops the white space between tokens, so that a value fits on a line of an export.
// Numbers, escapes and the order of keys stay as they are written.
func parseJSON(dst, text []byte) ([]byte, error) {
	compact, err := jsontext.AppendFormat(dst, text, jsontext.PreserveRawStrings(true))
	if err != nil {
		return dst, NotJSON(err)
	}
	return compact, nil
}
