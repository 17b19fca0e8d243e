package hudi

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	javaproperties "github.com/magiconair/properties"
	"golang.org/x/text/encoding/charmap"

	"lakefs-mount/internal/base"
)

// properties is the content of a file in the format of java.util.Properties.
type properties map[string]string

// escapedPair matches an escaped backslash, or the two \u escapes in which Java writes a character beyond U+FFFF.
var escapedPair = base.LazyRegexp(`\\\\|\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}`)

func parseProperties(data []byte) (properties, error) {
	if !utf8.Valid(data) { // Java's own encoding for these files
		data, _ = charmap.ISO8859_1.NewDecoder().Bytes(data)
	}
	// The library would decode each half of a surrogate pair alone, to U+FFFD.
	data = escapedPair().ReplaceAllFunc(data, func(pair []byte) []byte {
		if len(pair) == 2 {
			return pair
		}
		character, _ := jsontext.AppendUnquote(nil, `"`+string(pair)+`"`)
		return character
	})
	parsed, err := (&javaproperties.Loader{DisableExpansion: true}).LoadBytes(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")))
	if err != nil {
		return nil, err
	}
	return parsed.Map(), nil
}

// get returns the value of the first key that is set. Keys are given without the prefix "hoodie.".
func (p properties) get(keys ...string) string {
	for _, key := range keys {
		if value := strings.TrimSpace(p["hoodie."+key]); value != "" {
			return value
		}
	}
	return ""
}

func (p properties) isTrue(key string) bool { return strings.EqualFold(p.get(key), "true") }

func (p properties) list(keys ...string) (items []string) {
	for item := range strings.SplitSeq(p.get(keys...), ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
