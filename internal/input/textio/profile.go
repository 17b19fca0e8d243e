package textio

import (
	"cmp"
	"errors"
	"fmt"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/input/delimited"
	"lakefs-mount/internal/input/spelling"
	"lakefs-mount/schema"
)

// Profile is the result of an inference pass over a file: a spelling.Profile for each column. It is immutable.
type Profile struct {
	root    *field
	initial spelling.Conventions // the conventions before any column is added
}

// maxFields is higher than the limit on columns, since structs count as fields too.
const maxFields = 2 * schema.MaxColumns

var errTooManyFields = fmt.Errorf("there are more than %d different keys, which is the limit; "+
	"declare an object with arbitrary keys as a map, as in --schema 'tags map<string, string>'", schema.MaxColumns)

// Infer runs an inference pass over every value, and checks the values of known columns against their types.
func (f *File) Infer(known schema.Schema) (*Profile, error) { return f.infer(known, f.Progress, nil) }

// A file of LeastSampledBytes or more has SampleRows rows as its sample. These are variables so that tests can sample small files.
var (
	LeastSampledBytes int64 = 4 << 20
	SampleRows        int64 = 10_000
)

// InferFromSample profiles only the first rows of a large CSV or JSON file, which usually saves a pass. It
// returns nil for any other file, or if the sample leaves a column's type open. See Destination.VerifySample.
func (f *File) InferFromSample(known schema.Schema) *Profile {
	const wideRows, wideBytes = 1000, 8 << 20
	if f.book != nil || f.Bytes.Size() < LeastSampledBytes {
		return nil
	}
	p, err := f.infer(known, nil, func(rows, bytes int64) bool { return rows >= SampleRows || rows >= wideRows && bytes >= wideBytes })
	if !errors.Is(err, errStopped) {
		return nil
	}
	conventions, isOpen := p.conventions(), false
	p.root.walk("", func(column *field, _ string) {
		inferrer, isLeaf := conventions.Inferrer(&column.profile), column.element == nil && column.members == nil
		if kind := inferrer.Type().Kind; isLeaf && column.known == nil && !column.profile.HasText() && (kind == schema.Null || kind == schema.String) {
			isOpen = true
		}
	})
	if isOpen {
		return nil
	}
	return p
}

// conventions returns the file's conventions, assuming that each new column has its inferred type.
func (p *Profile) conventions() *spelling.Conventions {
	conventions := p.initial
	p.root.walk("", func(f *field, _ string) {
		inferrer := p.initial.Inferrer(&f.profile)
		conventions.Add(&f.profile, cmp.Or(f.known, new(inferrer.Type())).Kind)
	})
	return &conventions
}

// InferFromRows profiles at least the given number of rows, or the rows before an error.
func (f *File) InferFromRows(rows int64) *Profile {
	p, _ := f.infer(schema.Schema{}, nil, func(read, _ int64) bool { return read >= rows })
	return p
}

// infer profiles the file, or only its start if isEnough is set.
func (f *File) infer(known schema.Schema, progress func(int64), isEnough func(rows, bytes int64) bool) (*Profile, error) {
	p := &Profile{root: newRoot(known), initial: spelling.Conventions{Rules: &f.Options.Rules}}
	var indexStats []spelling.IndexStats
	if f.header != nil {
		f.columnsIn(p.root)
		indexStats = make([]spelling.IndexStats, len(f.header.Unnamed))
		defer f.dropUnnamed(p.root, indexStats)
		if f.book == nil {
			p.initial.Delimiter, p.initial.QuotesAll = f.header.Delimiter, f.header.QuotesAll
		}
	}
	fields, bytes := 0, int64(0)
	err := parseBlocks(f, progress, func(b *block, yield func(*blockProfiler) error) (err error) {
		part := &blockProfiler{bytes: int64(len(b.text)), root: newRoot(known), profiler: spelling.Profiler{Rules: p.initial.Rules}}
		if f.header != nil {
			err = part.addCSV(f, b)
		} else {
			err = part.eachObject(b, part.addObject)
		}
		return errors.Join(yield(part), err)
	}, func(part *blockProfiler) error {
		for i := range part.indexStats {
			indexStats[i].Merge(&part.indexStats[i])
		}
		later := part.root
		later.walk("", func(seen *field, _ string) { seen.profile.SetLocation(f.Name, p.root.objects) })
		if fields += p.root.merge(later, nil); fields > maxFields {
			return errTooManyFields
		}
		if bytes += part.bytes; isEnough != nil && isEnough(p.root.objects, bytes) {
			return errStopped
		}
		return nil
	})
	return p, err
}

// columnsIn adds the header's columns to root, and returns them in the order of the cells.
func (f *File) columnsIn(root *field) []*field {
	columns := make([]*field, len(f.header.Names))
	for i, name := range f.header.Names {
		if name != "" {
			columns[i], _ = root.member([]byte(name))
		}
	}
	return columns
}

type blockProfiler struct {
	jsonScanner
	bytes      int64
	root       *field
	fields     int
	profiler   spelling.Profiler
	indexStats []spelling.IndexStats // one for each unnamed column
}

func (v *blockProfiler) addCSV(f *File, b *block) error {
	columns := f.columnsIn(v.root)
	v.indexStats = make([]spelling.IndexStats, len(f.header.Unnamed))
	_, err := f.eachRecord(b, func(cells []delimited.Cell, _ int) error {
		v.root.objects++
		v.profiler.Row = v.root.objects
		for i, u := range f.header.Unnamed {
			v.indexStats[i].AddText(spelling.Trim(cells[u.Cell].Text))
		}
		for i, column := range columns {
			switch {
			case column == nil:
			case column.known == nil || column.profile.Known != nil:
				v.profiler.Add(&column.profile, cells[i].Text, cells[i].Syntax)
			default: // a nested column; invalid JSON is reported when the rows are read
				v.reset(quoteNonFinite(cells[i].Text))
				v.addJSON(column, 1)
			}
		}
		return nil
	})
	return err
}

func (v *blockProfiler) addObject() error {
	v.profiler.Row = v.root.objects + 1
	v.addJSON(v.root, 0)
	return v.err
}

func (v *blockProfiler) addJSON(f *field, depth int) {
	switch token := v.peek(); {
	case token == 0:
	case token == 'n':
		v.literal(jsonNull)
	case token != '[' && token != '{':
		v.profiler.Add(&f.profile, v.text(), syntaxOf(token))
	case depth > schema.MaxDepth || f.profile.Known != nil:
		v.profiler.Add(&f.profile, v.text(), spelling.JSONString)
	case token == '[' && f.isKnownAs(schema.Map):
		v.skip(0)
	case token == '[':
		element := f.entry()
		for v.open(); v.more(']'); {
			v.addJSON(element, depth+1)
		}
	default:
		f.objects++
		v.open()
		for position := 0; ; position++ { // a key that comes twice is reported when the rows are read
			key := f.keys.next(&v.jsonScanner, position, func(name []byte) *field { return v.valueOf(f, name) })
			if key == nil {
				return
			}
			v.addJSON(key.field, depth+1)
		}
	}
}

func (v *blockProfiler) valueOf(object *field, key []byte) *field {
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

// columnFormats decides how each leaf of the table is read, and gives notice of choices that the user may not expect.
func (f *File) columnFormats(dest Destination) (_ []spelling.ColumnFormat, err error) {
	p := dest.Profile
	if dest.VerifySample != nil {
		p, err = dest.VerifySample()
	} else if p == nil {
		p, err = f.infer(dest.Layout.Schema, nil, nil)
	}
	if err != nil {
		return nil, err
	}
	leaves, conventions := dest.Layout.Leaves, p.initial
	profile := make([]spelling.Profile, len(leaves))
	p.root.collectProfiles(profile, dest.Layout.Columns)
	for i := range leaves {
		conventions.Add(&profile[i], leaves[i].Field.Type.Kind)
	}
	columnFormats := make([]spelling.ColumnFormat, len(leaves))
	for i := range leaves {
		conventions.Rules = f.Options.rulesFor(&leaves[i])
		columnFormats[i] = conventions.ColumnFormat(&profile[i])
		if kind := leaves[i].Field.Type.Kind; kind != schema.JSON && (!leaves[i].Field.Untyped || profile[i].HasOnlyErrors()) {
			for _, notice := range columnFormats[i].Notices(&profile[i], leaves[i].Name(), kind, f.book != nil) {
				f.notice("%s", notice)
			}
		}
	}
	return columnFormats, nil
}

// collectProfiles copies the profiles of a struct's members into byLeaf, at the positions of the table's leaves.
func (f *field) collectProfiles(byLeaf []spelling.Profile, members []batch.Node) {
	for i := range members {
		seen, n := f.byName[schema.Fold(members[i].Field.Name)], &members[i]
		for seen != nil && n.Children != nil && n.Field.Type.Kind != schema.Struct {
			seen, n = seen.element, &n.Children[len(n.Children)-1]
		}
		if seen != nil && n.Children == nil {
			byLeaf[n.First] = seen.profile
		} else if seen != nil {
			seen.collectProfiles(byLeaf, n.Children)
		}
	}
}
