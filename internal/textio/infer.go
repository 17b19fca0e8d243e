package textio

import (
	"fmt"
	"io"
	"strings"

	"lakefs-mount/internal/scalar"
	"lakefs-mount/schema"
)

// Inference finds one schema for all the text that it is shown.
type Inference struct {
	// Declared columns keep their place, but their values are not looked at.
	Declared schema.Schema

	root    guess
	guesses int
	scanner jsonScanner
}

// guess is what is known of a field so far.
type guess struct {
	name    string
	skipped bool
	values  int64 // that are not null

	scalar  scalar.Guess
	element *guess // if it has been an array
	objects int64
	fields  []*guess
	byName  map[string]*guess
}

var errTooManyFields = fmt.Errorf("there are more than %d different keys, which is the limit; "+
	"declare an object with arbitrary keys as a map, as in --schema 'tags map<string, string>'", schema.MaxColumns)

func (in *Inference) field(parent *guess, name []byte) *guess {
	if g := parent.byName[string(name)]; g != nil {
		return g
	}
	folded := strings.ToLower(strings.ToUpper(string(name)))
	if g := parent.byName[folded]; g != nil {
		return g
	}
	if parent.byName == nil {
		parent.byName = map[string]*guess{}
	}
	g := &guess{name: string(name), skipped: parent == &in.root && in.Declared.Find(string(name)) >= 0}
	parent.fields, parent.byName[g.name], parent.byName[folded] = append(parent.fields, g), g, g
	if in.guesses++; in.guesses > 2*schema.MaxColumns { // structs count here, but not toward the limit
		in.scanner.fail(errTooManyFields)
	}
	return g
}

// Add takes in up to maxRows rows of a file.
func (in *Inference) Add(r io.Reader, format Format, maxRows int64) error {
	if format != JSONLines {
		return in.addCSV(newCSVReader(r, format), maxRows)
	}
	return in.scanner.eachObject(newLineReader(r), func(int) (bool, error) {
		in.addJSON(&in.root, 0)
		maxRows--
		return maxRows > 0, in.scanner.finish()
	})
}

// AddValue takes in the text of a single value of a column; nil is a null.
func (in *Inference) AddValue(column string, text *string) {
	g := in.field(&in.root, []byte(column))
	if text != nil {
		g.scalar.Add([]byte(*text))
	}
}

func (in *Inference) addCSV(r *csvReader, maxRows int64) error {
	header, err := r.header()
	columns := make([]*guess, len(header))
	for i, f := range header {
		columns[i] = in.field(&in.root, []byte(f.Name))
	}
	for ; err == nil && maxRows > 0; maxRows-- {
		if err = r.next(); err != nil {
			break
		}
		in.root.objects++
		for i, g := range columns {
			if text := r.cell(i); len(text) > 0 {
				if g.values++; !g.skipped {
					g.scalar.Add(text)
				}
			}
		}
	}
	return ignoreEOF(err)
}

func (in *Inference) addJSON(g *guess, depth int) {
	s := &in.scanner
	token := s.peek()
	if token != 'n' {
		g.values++
	}
	switch {
	case token == 0:
	case token == 'n' || g.skipped:
		s.text()
	case token == '"' || depth > schema.MaxDepth && (token == '[' || token == '{'):
		s.text()
		g.scalar.AddString()
	case token == '[':
		if g.element == nil {
			g.element = new(guess)
		}
		for s.skipToken(); s.more(); {
			in.addJSON(g.element, depth+1)
		}
	case token == '{':
		g.objects++
		for s.skipToken(); s.more(); {
			in.addJSON(in.field(g, s.text()), depth+1)
		}
	default:
		g.scalar.Add(s.text())
	}
}

// Fields returns the columns found. Those with no values, and declared ones, are of kind Null.
func (in *Inference) Fields() []schema.Field {
	fields := in.root.members()
	for i, g := range in.root.fields {
		fields[i].Masked = fields[i].Type.Kind.IsInteger() && g.values < in.root.objects
	}
	return fields
}

func (g *guess) members() []schema.Field {
	fields := make([]schema.Field, len(g.fields))
	for i, member := range g.fields {
		fields[i] = schema.Field{Name: member.name, Type: member.result()}
	}
	return fields
}

func (g *guess) result() schema.Type {
	t := g.scalar.Type()
	switch isScalar := t.Kind != schema.Null; {
	case g.element == nil && g.objects == 0:
		return t
	case !isScalar && g.objects == 0:
		return schema.ListOf(schema.Field{Type: g.element.result()})
	case !isScalar && g.element == nil && len(g.fields) > 0:
		return schema.Type{Kind: schema.Struct, Fields: g.members()}
	}
	return schema.Type{Kind: schema.String} // values of mixed shapes stay JSON text
}
