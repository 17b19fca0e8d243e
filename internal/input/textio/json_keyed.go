package textio

import (
	"bytes"
	"fmt"
	"io"

	"lakefs-mount/schema"
)

// checkJSONStart refuses a JSON document whose rows or columns are the members of one object.
func (f *File) checkJSONStart() error {
	const startBytes = 128 << 10
	text, done, err := f.text(nil)
	if err != nil {
		return err
	}
	defer done()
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
	for s.skipToken(); s.more(); {
		name, keys, shared := string(s.text()), 0, 0
		if i := columns.Find(name); s.err == nil && (s.peek() != '{' || i >= 0 && takesObject(known.Fields[i].Type.Kind)) {
			return nil
		}
		for s.skipToken(); s.more(); s.text() {
			key := string(s.text())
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
	if len(names) < 2 || s.err == nil && len(bytes.TrimSpace(s.decoder.UnreadBuffer()))+s.source.Len() > 0 {
		return nil
	}
	return fmt.Errorf("it is one object of objects, keyed by %.40q, %.40q and so on, and not an array of rows; "+
		"if those are ids, convert it with jq '[to_entries[] | {id: .key} + .value]'; "+
		`if pandas wrote it, give to_json orient="records"; if it is one row, give --format jsonl`, names[0], names[1])
}

func takesObject(kind schema.Kind) bool {
	return kind == schema.Struct || kind == schema.Map || kind == schema.JSON
}
