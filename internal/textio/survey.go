package textio

import (
	"errors"
	"fmt"
	"strings"

	"lakefs-mount/internal/batch"
	"lakefs-mount/internal/delimited"
	"lakefs-mount/internal/scalar"
	"lakefs-mount/internal/spelling"
	"lakefs-mount/schema"
)

// Survey is what all the values of a file show. Once it is made, it does not change.
type Survey struct {
	root      *field
	delimiter byte
	rules     *spelling.Rules
}

// field is what has been seen of a column, or of a field at any depth.
type field struct {
	name  string
	known *schema.Type // nil if it is new

	clues   spelling.Clues
	guess   scalar.Guess // only in an Inference
	element *field       // if it has been an array, or is known to be a map
	objects int64
	members []*field
	byName  map[string]*field
	index   *schema.Index // of the known members
}

func newField(name string, known *schema.Type) *field {
	f := &field{name: name, known: known}
	if known != nil && !known.Kind.IsNested() {
		f.clues.Known = known
	}
	return f
}

func newRoot(known schema.Schema) *field {
	return newField("", &schema.Type{Kind: schema.Struct, Fields: known.Fields})
}

func (f *field) isKnownAs(kind schema.Kind) bool { return f.known != nil && f.known.Kind == kind }

// member returns the member with a name in any letter case, and whether it has just been added.
func (f *field) member(name []byte) (_ *field, isNew bool) {
	if m := f.byName[string(name)]; m != nil {
		return m, false
	}
	folded := schema.Fold(string(name))
	if m := f.byName[folded]; m != nil {
		return m, false
	}
	var known *schema.Type
	if f.isKnownAs(schema.Struct) {
		if f.index == nil {
			f.index = new(schema.Schema{Fields: f.known.Fields}.Index())
		}
		if i := f.index.Find(folded); i >= 0 {
			known = &f.known.Fields[i].Type
		}
	}
	if f.byName == nil {
		f.byName = map[string]*field{}
	}
	m := newField(string(name), known)
	f.members, f.byName[m.name], f.byName[folded] = append(f.members, m), m, m
	return m, true
}

// entry returns what stands for the elements of a list, or the values of a map.
func (f *field) entry() *field {
	if f.element == nil {
		var known *schema.Type
		if f.isKnownAs(schema.List) || f.isKnownAs(schema.Map) {
			known = &f.known.Fields[len(f.known.Fields)-1].Type
		}
		f.element = newField("", known)
	}
	return f.element
}

// merge takes in what later rows show. It calls each for every pair of fields, and returns how many it added.
func (f *field) merge(later *field, each func(into, from *field)) (added int) {
	f.clues.Merge(&later.clues)
	if f.objects += later.objects; each != nil {
		each(f, later)
	}
	if later.element != nil {
		added += f.entry().merge(later.element, each)
	}
	for _, from := range later.members {
		into, isNew := f.member([]byte(from.name))
		if added += into.merge(from, each); isNew {
			added++
		}
	}
	return added
}

// maxFields is above the limit on columns, since structs count here too.
const maxFields = 2 * schema.MaxColumns

var errTooManyFields = fmt.Errorf("there are more than %d different keys, which is the limit; "+
	"declare an object with arbitrary keys as a map, as in --schema 'tags map<string, string>'", schema.MaxColumns)

// Survey looks at every value, and checks that of a known column against its type.
func (f *File) Survey(known schema.Schema) (*Survey, error) { return f.survey(known, f.Progress, -1) }

// Sample is a Survey of at least some rows, or of those before a fault.
func (f *File) Sample(rows int64) *Survey {
	s, _ := f.survey(schema.Schema{}, nil, rows)
	return s
}

func (f *File) survey(known schema.Schema, progress func(int64), enoughRows int64) (*Survey, error) {
	s := &Survey{root: newRoot(known), rules: &f.Options.rules}
	if f.header != nil {
		f.columnsIn(s.root)
	}
	if f.header != nil && f.book == nil {
		s.delimiter = f.header.Delimiter
	}
	fields := 0
	err := eachBlock(f, progress, func(b *block, yield func(*field) error) (err error) {
		v := surveyor{root: newRoot(known), observer: spelling.Observer{Rules: s.rules}}
		if f.header != nil {
			err = v.addCSV(f, b)
		} else {
			err = v.eachObject(b, v.addObject)
		}
		return errors.Join(yield(v.root), err)
	}, func(later *field) error {
		if fields += s.root.merge(later, nil); fields > maxFields {
			return errTooManyFields
		}
		if enoughRows >= 0 && s.root.objects >= enoughRows {
			return errStopped
		}
		return nil
	})
	return s, err
}

// columnsIn adds the header's columns to a root, and returns them by cell.
func (f *File) columnsIn(root *field) []*field {
	columns := make([]*field, len(f.header.Names))
	for i, name := range f.header.Names {
		if name != "" {
			columns[i], _ = root.member([]byte(name))
		}
	}
	return columns
}

// surveyor surveys one block.
type surveyor struct {
	jsonScanner
	root     *field
	fields   int
	observer spelling.Observer
}

func (v *surveyor) addCSV(f *File, b *block) error {
	columns := f.columnsIn(v.root)
	_, err := f.eachRecord(b, func(cells []delimited.Cell, _ int) error {
		v.root.objects++
		for i, column := range columns {
			switch {
			case column == nil:
			case column.known == nil || column.clues.Known != nil:
				v.observer.Add(&column.clues, cells[i].Text, cells[i].Origin)
			default: // what is wrong with its JSON shows when it is read
				v.reset(quoteNonFinite(cells[i].Text))
				v.addJSON(column, 1)
			}
		}
		return nil
	})
	return err
}

func (v *surveyor) addObject() error {
	v.addJSON(v.root, 0)
	return v.err
}

func (v *surveyor) addJSON(f *field, depth int) {
	switch token := v.peek(); {
	case token == 0:
	case token == 'n':
		v.skipToken()
	case token != '[' && token != '{':
		v.observer.Add(&f.clues, v.text(), originOf(token))
	case depth > schema.MaxDepth || f.clues.Known != nil:
		v.observer.Add(&f.clues, v.text(), spelling.String)
	case token == '[' && f.isKnownAs(schema.Map):
		v.text()
	case token == '[':
		element := f.entry()
		for v.skipToken(); v.more(); {
			v.addJSON(element, depth+1)
		}
	default:
		f.objects++
		for v.skipToken(); v.more(); {
			v.addJSON(v.valueOf(f, v.text()), depth+1)
		}
	}
}

func (v *surveyor) valueOf(object *field, key []byte) *field {
	if object.isKnownAs(schema.Map) {
		return object.entry()
	}
	member, isNew := object.member(key)
	if isNew {
		if v.fields++; v.fields > maxFields {
			v.fail(errTooManyFields)
		}
	}
	return member
}

// styles returns how to read each leaf of a table, and tells of the choices that the user may not expect.
func (f *File) styles(target Target) (_ []spelling.Style, err error) {
	s := target.Survey
	if s == nil {
		if s, err = f.survey(target.Layout.Schema, nil, -1); err != nil {
			return nil, err
		}
	}
	leaves, habits := target.Layout.Leaves, spelling.Habits{Rules: s.rules, Delimiter: s.delimiter}
	clues := make([]spelling.Clues, len(leaves))
	s.root.placeClues(clues, target.Layout.Columns)
	for i := range leaves {
		habits.Add(&clues[i], leaves[i].Field.Type.Kind)
	}
	styles := make([]spelling.Style, len(leaves))
	for i := range leaves {
		if styles[i] = habits.Style(&clues[i]); !spelling.IsText(leaves[i].Field.Type.Kind) {
			continue
		}
		null, text := styles[i].NullsInText()
		if len(null) > 0 {
			f.notice("writes null as %s, so that is null in the text of column %q too; --null names the texts that are", strings.Join(null, " and "), leaves[i].Name())
		}
		if len(text) > 0 {
			f.notice("has %s in column %q, which stays text; if it means null, give --null %s", strings.Join(text, " and "), leaves[i].Name(), strings.Join(text, ","))
		}
	}
	return styles, nil
}

// placeClues copies the clues of a struct's members to the places of their leaves.
func (f *field) placeClues(byLeaf []spelling.Clues, members []batch.Node) {
	for i := range members {
		seen, n := f.byName[schema.Fold(members[i].Field.Name)], &members[i]
		for seen != nil && n.Children != nil && n.Field.Type.Kind != schema.Struct {
			seen, n = seen.element, &n.Children[len(n.Children)-1]
		}
		if seen != nil && n.Children == nil {
			byLeaf[n.First] = seen.clues
		} else if seen != nil {
			seen.placeClues(byLeaf, n.Children)
		}
	}
}
