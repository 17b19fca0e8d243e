package textio

import (
	"errors"
	"fmt"

	"lakefs-mount/internal/input/delimited"
	"lakefs-mount/internal/input/spelling"
	"lakefs-mount/schema"
)

// Survey is what all the values of a file show. Once it is made, it does not change.
type Survey struct {
	root  *field
	start spelling.Habits // before any column is added
}

// maxFields is above the limit on columns, since structs count here too.
const maxFields = 2 * schema.MaxColumns

var errTooManyFields = fmt.Errorf("there are more than %d different keys, which is the limit; "+
	"declare an object with arbitrary keys as a map, as in --schema 'tags map<string, string>'", schema.MaxColumns)

// Survey looks at every value, and checks that of a known column against its type.
func (f *File) Survey(known schema.Schema) (*Survey, error) { return f.survey(known, f.Progress, -1) }

// Glance surveys the start of a large CSV or JSON file, which as a rule shows the types of all of it, and so saves a pass.
// It returns nil for another file, or if the start leaves a column open.
func (f *File) Glance(known schema.Schema) *Survey {
	const leastBytes, rows = 4 << 20, 10_000
	if f.book != nil || f.Bytes.Size() < leastBytes {
		return nil
	}
	s, err := f.survey(known, nil, rows)
	if !errors.Is(err, errStopped) {
		return nil
	}
	habits, isOpen := s.habits(), false
	s.root.walk(func(column *field) {
		guess, isLeaf := habits.Guess(&column.clues), column.element == nil && column.members == nil
		if kind := guess.Type().Kind; isLeaf && column.known == nil && !column.clues.HasWords() && (kind == schema.Null || kind == schema.String) {
			isOpen = true
		}
	})
	if isOpen {
		return nil
	}
	return s
}

// habits returns those of the file if its columns have the types that they suggest.
func (s *Survey) habits() *spelling.Habits {
	habits := s.start
	s.root.walk(func(f *field) {
		if guess := s.start.Guess(&f.clues); f.known == nil {
			habits.Add(&f.clues, guess.Type().Kind)
		} else {
			habits.Add(&f.clues, f.known.Kind)
		}
	})
	return &habits
}

// Sample is a Survey of at least some rows, or of those before a fault.
func (f *File) Sample(rows int64) *Survey {
	s, _ := f.survey(schema.Schema{}, nil, rows)
	return s
}

func (f *File) survey(known schema.Schema, progress func(int64), enoughRows int64) (*Survey, error) {
	s := &Survey{root: newRoot(known), start: spelling.Habits{Rules: &f.Options.rules}}
	var tallies []spelling.IndexStats
	if f.header != nil {
		f.columnsIn(s.root)
		tallies = make([]spelling.IndexStats, len(f.header.Unnamed))
		defer f.dropUnnamed(s.root, tallies)
	}
	if f.header != nil && f.book == nil {
		s.start.Delimiter, s.start.QuotesAll = f.header.Delimiter, f.header.QuotesAll
	}
	fields := 0
	err := eachBlock(f, progress, func(b *block, yield func(*surveyor) error) (err error) {
		v := &surveyor{root: newRoot(known), observer: spelling.Observer{Rules: s.start.Rules}}
		if f.header != nil {
			err = v.addCSV(f, b)
		} else {
			err = v.eachObject(b, v.addObject)
		}
		return errors.Join(yield(v), err)
	}, func(v *surveyor) error {
		for i := range v.tallies {
			tallies[i].Merge(&v.tallies[i])
		}
		later := v.root
		later.walk(func(seen *field) { seen.clues.Place(f.Name, s.root.objects) })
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
	tallies  []spelling.IndexStats // by unnamed column
}

func (v *surveyor) addCSV(f *File, b *block) error {
	columns := f.columnsIn(v.root)
	v.tallies = make([]spelling.IndexStats, len(f.header.Unnamed))
	_, err := f.eachRecord(b, func(cells []delimited.Cell, _ int) error {
		v.root.objects++
		v.observer.Row = v.root.objects
		for i, u := range f.header.Unnamed {
			v.tallies[i].AddText(spelling.Trim(cells[u.Cell].Text))
		}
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
	v.observer.Row = v.root.objects + 1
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
