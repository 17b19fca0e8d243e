package manifest

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// DecodeJSON parses a stored manifest entry. Opening a version decodes an entry for each file, and reflection would take
// most of that time. So the usual members are read here, and any other member is left to the JSON library.
func (r *Entry) DecodeJSON(text []byte) error {
	in := jsonReader{rest: text}
	for name := range in.members {
		switch string(name) {
		case "file":
			in.file(&r.File)
		case "from":
			r.From = in.integer()
		case "to":
			r.To = in.integer()
		default:
			in.member(name, r)
		}
	}
	if in.peek(); len(in.rest) > 0 {
		in.fail()
	}
	return in.err
}

func (in *jsonReader) file(f *File) {
	for name := range in.members {
		switch string(name) {
		case "seq":
			f.Seq = in.integer()
		case "written":
			f.Written = in.integer()
		case "time":
			f.Time = in.integer()
		case "revised":
			f.Revised = in.integer()
		case "rows":
			f.Rows = in.integer()
		case "fingerprint":
			f.Fingerprint = in.hash()
		case "partition":
			f.Partition = in.partition()
		case "bounds":
			var err error
			f.Bounds, err = base64.StdEncoding.AppendDecode(nil, in.text())
			in.err = cmp.Or(in.err, err)
		case "growth":
			f.Growth = in.growth()
		case "bitmap":
			f.Bitmap = in.bitmap()
		case "birth":
			in.birth(&f.Birth)
		default:
			in.blobMember(name, &f.Blob, f)
		}
	}
}

func (in *jsonReader) birth(b *Birth) {
	if *b = (Birth{}); in.skip("null") {
		return
	}
	for name := range in.members {
		switch string(name) {
		case "write":
			b.Write = in.hash()
		case "file":
			b.File = in.integer()
		case "replaces":
			b.Replaces = Scope(in.integer())
		case "txn":
			b.Txn = in.hash()
		default:
			in.member(name, b)
		}
	}
}

func (in *jsonReader) growth() *Growth {
	if in.skip("null") {
		return nil
	}
	g := new(Growth)
	for name := range in.members {
		switch string(name) {
		case "rows":
			g.Rows = in.integer()
		case "file":
			g.File = in.integer()
		case "group":
			g.Group = in.integer()
		case "row":
			g.Row = in.integer()
		case "group_rows":
			g.GroupRows = in.integer()
		default:
			in.member(name, g)
		}
	}
	return g
}

func (in *jsonReader) bitmap() *Bitmap {
	if in.skip("null") {
		return nil
	}
	b := new(Bitmap)
	for name := range in.members {
		if string(name) == "offset" {
			b.Offset = in.integer()
		} else {
			in.blobMember(name, &b.Blob, b)
		}
	}
	return b
}

// blobMember reads a member of a struct that embeds a Blob.
func (in *jsonReader) blobMember(name []byte, b *Blob, outer any) {
	switch string(name) {
	case "object":
		b.Object = string(in.text())
	case "size":
		b.Size = in.integer()
	case "checksum":
		b.Checksum = in.hash()
	default:
		in.member(name, outer)
	}
}

func (in *jsonReader) partition() (values Partition) {
	if in.skip("null") {
		return nil
	}
	for range in.sequence("[", "]") {
		var value *string
		if !in.skip("null") {
			value = new(string(in.text()))
		}
		values = append(values, value)
	}
	return values
}

// jsonReader reads JSON from the front. After its first error it has no more text, so its loops end.
type jsonReader struct {
	rest []byte
	err  error
}

func (in *jsonReader) fail() {
	in.rest, in.err = nil, cmp.Or(in.err, fmt.Errorf("unexpected JSON at %.20q", in.rest))
}

// peek skips white space, and returns the next byte, or 0 at the end.
func (in *jsonReader) peek() byte {
	for ; len(in.rest) > 0; in.rest = in.rest[1:] {
		if c := in.rest[0]; c > ' ' {
			return c
		}
	}
	return 0
}

// skip passes a token if it comes next.
func (in *jsonReader) skip(token string) (found bool) {
	if found = in.peek() == token[0] && (len(token) == 1 || bytes.HasPrefix(in.rest, []byte(token))); found {
		in.rest = in.rest[len(token):]
	}
	return found
}

func (in *jsonReader) expect(token string) {
	if !in.skip(token) {
		in.fail()
	}
}

// sequence yields before each element between two brackets.
func (in *jsonReader) sequence(start, end string) func(yield func() bool) {
	return func(yield func() bool) {
		if in.expect(start); in.skip(end) {
			return
		}
		for in.err == nil && yield() {
			if !in.skip(",") {
				in.expect(end)
				return
			}
		}
	}
}

// members yields the names of an object's members. The caller reads each value.
func (in *jsonReader) members(yield func(name []byte) bool) {
	for range in.sequence("{", "}") {
		name := in.text()
		if in.expect(":"); !yield(name) {
			return
		}
	}
}

// text returns the content of a string, which may share memory with the input.
func (in *jsonReader) text() []byte {
	if in.peek() == '"' {
		if content, rest, found := bytes.Cut(in.rest[1:], []byte{'"'}); found && bytes.IndexByte(content, '\\') < 0 {
			in.rest = rest
			return content
		}
	}
	content, err := jsontext.AppendUnquote(nil, in.value())
	in.err = cmp.Or(in.err, err)
	return content
}

func (in *jsonReader) integer() int64 {
	end := 0
	for in.peek(); end < len(in.rest) && (in.rest[end]-'0' <= 9 || in.rest[end] == '-'); {
		end++
	}
	n, err := strconv.ParseInt(string(in.rest[:end]), 10, 64)
	in.rest, in.err = in.rest[end:], cmp.Or(in.err, err)
	return n
}

// hash reads an unsigned number from a string.
func (in *jsonReader) hash() uint64 {
	n, err := strconv.ParseUint(string(in.text()), 10, 64)
	in.err = cmp.Or(in.err, err)
	return n
}

// value returns the JSON of any value.
func (in *jsonReader) value() jsontext.Value {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(in.rest))
	value, err := decoder.ReadValue()
	if err != nil {
		in.fail()
		return nil
	}
	in.rest = in.rest[decoder.InputOffset():]
	return value
}

// member has the JSON library read one member into a struct.
func (in *jsonReader) member(name []byte, into any) {
	object, err := json.Marshal(map[string]jsontext.Value{string(name): in.value()})
	if err == nil {
		err = json.Unmarshal(object, into)
	}
	in.err = cmp.Or(in.err, err)
}
