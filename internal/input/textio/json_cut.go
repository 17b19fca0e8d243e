package textio

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

// jsonCutter finds the boundaries of top-level objects, in an array or one after another as in JSON Lines. It
// validates only the text between the objects, and leaves the rest to the parser.
type jsonCutter struct{ inArray bool }

func (c *jsonCutter) cut(text []byte, isLast bool) (end int, err error) {
	for end < len(text) {
		switch b := text[end]; {
		case b == '{':
			length := objectLength(text[end:])
			if length == 0 && isLast {
				return len(text), nil // the parser reports the truncated object
			} else if length == 0 {
				return end, nil
			}
			end += length
			continue
		case b == '\r' && end == len(text)-1 && !isLast: // CR LF must not be split between blocks
			return end, nil
		case b == ' ', b == '\t', b == '\r', b == '\n', b == ',':
		case b == '[' && !c.inArray, b == ']' && c.inArray:
			c.inArray = !c.inArray
		default:
			return end, fmt.Errorf("%.20q is not an object; the file must hold objects, on lines of their own or in one array", text[end:])
		}
		end++
	}
	if isLast && c.inArray {
		err = errors.New("the array is never closed, so the file is cut short; get it again")
	}
	return end, err
}

func (c *jsonCutter) diagnose(text []byte) error {
	if err := syntaxError(quoteNonFinite(text)); err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
		return scalar.NotJSON(err)
	}
	return nil
}

// quoteNonFinite quotes the bare NaN and Infinity that Python writes, which are not valid JSON.
func quoteNonFinite(text []byte) []byte {
	if !bytes.Contains(text, []byte("NaN")) && !bytes.Contains(text, []byte("Infinity")) {
		return text
	}
	var out []byte
	copied := 0
	for at := 0; at < len(text); at++ {
		if text[at] == '"' {
			at = endOfString(text, at)
			continue
		}
		for _, word := range []string{"NaN", "Infinity", "-Infinity"} {
			if text[at] == word[0] && bytes.HasPrefix(text[at:], []byte(word)) {
				out = append(append(out, text[copied:at]...), `"`+word+`"`...)
				at += len(word) - 1
				copied = at + 1
				break
			}
		}
	}
	if out == nil {
		return text
	}
	return append(out, text[copied:]...)
}

// checkJSONStart refuses a JSON document whose rows or columns are the members of one object.
func (f *File) checkJSONStart() error {
	const startBytes = 128 << 10
	text, err := f.text(nil)
	if err != nil {
		return err
	}
	start, _ := io.ReadAll(io.LimitReader(text, startBytes)) // an error shows again when the rows are read
	return refuseKeyedObject(start, f.Known)
}

// refuseKeyedObject fails if the text is a single object whose members are objects with mostly the same keys.
// Loaded as one row, it would give a column for each id.
func refuseKeyedObject(start []byte, known schema.Schema) error {
	var s jsonScanner
	if s.reset(quoteNonFinite(start)); s.peek() != '{' {
		return nil
	}
	var names []string
	firstKeys, columns := map[string]bool{}, known.Index()
	for s.open(); s.more('}'); {
		name, keys, shared := string(s.key()), 0, 0
		i := columns.Find(name)
		takesObject := i >= 0 && slices.Contains([]schema.Kind{schema.Struct, schema.Map, schema.JSON}, known.Fields[i].Type.Kind)
		if token := s.peek(); s.err != nil {
			break
		} else if token != '{' || takesObject {
			return nil
		}
		for s.open(); s.more('}'); s.skip(0) {
			key := string(s.key())
			if keys++; len(names) == 0 || firstKeys[key] {
				firstKeys[key], shared = true, shared+1
			}
		}
		if s.err != nil {
			break
		} else if 2*shared <= keys {
			return nil
		}
		names = append(names, name)
	}
	if len(names) < 2 || s.err == nil && s.finish() != nil {
		return nil //nolint:nilerr // more follows the object, so it is a line of JSON Lines
	}
	return fmt.Errorf("it is one object of objects, keyed by %.40q, %.40q and so on, and not an array of rows; "+
		"if those are ids, convert it with jq '[to_entries[] | {id: .key} + .value]'; "+
		`if pandas wrote it, give to_json orient="records"; if it is one row, give --format jsonl`, names[0], names[1])
}
