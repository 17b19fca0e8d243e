package textio

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/dustin/go-humanize/english"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/input/spelling"
	"lakefs-mount/schema"
)

// Destination describes the table that a file's rows are converted for.
type Destination struct {
	Layout *batch.Layout
	// Defaults holds, by position, the values for columns that the file may lack. A nil value is null.
	Defaults map[int][]byte
	// Needed selects the fields that at least one row must have.
	Needed convert.Needed
	// IndexUse says what to do with an unnamed index, given the name assigned to it. If it is nil, the use is KeepIndex.
	IndexUse func(name string) IndexUse
	// Unused, if set, marks by position the columns that are not parsed. Batches leave them empty.
	Unused []bool
	// Profile, if set, is the file's profile, and saves Read an inference pass.
	Profile *Profile
	// VerifySample is set if the types came from InferFromSample. Read calls it at the first value that is not plainly of its
	// type. It must return the whole file's profile, or fail if that gives other types. So sampling never changes the table.
	VerifySample func() (*Profile, error)
}

func (d *Destination) isUnused(column int) bool { return d.Unused != nil && d.Unused[column] }

// readState is what the parsers of one file's blocks share.
type readState struct {
	Destination
	rules         *spelling.Rules
	allowsPlain   bool
	leaves        []leaf
	required      []int                                   // the columns that every row must give
	columnFormats func() ([]spelling.ColumnFormat, error) // by leaf; computed on first use
	batches       sync.Pool
	lookups       sync.Pool // of fieldLookups; a block has too few rows of a wide table to pay for new ones
	columns       csvColumns

	parse       func(b *block, rows *rowBuilder) error
	provisional []atomic.Bool // by leaf, and only during incremental validation; see RowCheck
}

type leaf struct {
	parse  scalar.Parser // nil for a string or binary
	isUTF8 bool
	rules  *spelling.Rules
}

// parseResult is either a batch of a block's rows or, last, a summary of the block.
type parseResult struct {
	rows      *batch.Batch
	dropped   int64
	index     spelling.IndexStats // of an index that the table lacks
	sawEscape bool
	given     givenFields
	// lastIsAmbiguous means that the file must be classified if no further rows follow.
	lastIsAmbiguous bool
}

// newReadState prepares to read the file into a table, and matches its header, if any, to the table's columns.
func (f *File) newReadState(dest Destination) (_ *readState, err error) {
	r := &readState{Destination: dest, rules: &f.Options.Rules, allowsPlain: f.Options.Rules.AllowPlain()}
	known := f.Known.Index()
	for i, l := range dest.Layout.Leaves {
		r.leaves = append(r.leaves, leaf{isUTF8: l.Field.Type.Kind == schema.String, rules: f.Options.rulesFor(&l)})
		if !scalar.IsBytes(l.Field.Type.Kind) {
			column := known.Find(l.Path[0])
			isInferred := column < 0 || convert.HasUntyped(f.Known.Fields[column])
			r.leaves[i].parse = scalar.NewParser(&l.Field.Type, dest.VerifySample != nil && isInferred)
		}
	}
	for column := range dest.Layout.Columns {
		if dest.Layout.Columns[column].Field.Required && dest.Defaults[column] == nil && !dest.isUnused(column) {
			r.required = append(r.required, column)
		}
	}
	r.columnFormats = sync.OnceValues(func() ([]spelling.ColumnFormat, error) { return f.columnFormats(dest) })
	r.parse = parseJSON
	if f.header != nil {
		if r.columns, err = f.matchColumns(dest); err != nil {
			return nil, &ColumnsError{Err: err}
		}
		r.parse = f.parseCSV
	}
	return r, nil
}

// Read calls emit with the file's rows, in batches that are valid during the call.
func (f *File) Read(dest Destination, emit func(*batch.Batch) error) error {
	r, err := f.newReadState(dest)
	if err != nil {
		return err
	}
	var rowsBefore, dropped int64
	var emitErr error
	var lastIsAmbiguous bool
	var index spelling.IndexStats
	given := givenFields{}
	err = parseBlocks(f, f.Progress, func(b *block, yield func(parseResult) error) error {
		rows := &rowBuilder{readState: r, yield: yield}
		if r.Needed != nil {
			rows.summary.given = givenFields{}
		}
		if err := r.parse(b, rows); err != nil {
			return err
		}
		return cmp.Or(rows.flush(), yield(rows.summary))
	}, func(p parseResult) error {
		for first, fields := range p.given {
			given.add(first, fields)
		}
		dropped += p.dropped
		index.Merge(&p.index)
		if p.sawEscape {
			f.notice("has formulas that are escaped as export does it, as in '=A1, and they are read without that apostrophe; --formulas raw keeps it")
		}
		if lastIsAmbiguous = p.lastIsAmbiguous || lastIsAmbiguous && p.rows == nil; p.rows != nil {
			rowsBefore += int64(p.rows.Rows)
			emitErr = emit(p.rows)
			r.batches.Put(p.rows)
		}
		return emitErr
	})
	if err == nil && dropped > 0 {
		f.notice("has %s, passed over; with --null '' such a row is one of nulls", english.Plural(int(dropped), "empty row", ""))
	}
	if emitErr == nil {
		offsetRow(err, rowsBefore)
	}
	if err == nil && lastIsAmbiguous {
		_, err = f.classification()
	}
	if err == nil {
		err = f.checkIndex(r, &index)
	}
	if err == nil && r.Needed != nil && rowsBefore > 0 {
		err = r.checkNeeded(given)
	}
	return err
}

// offsetRow changes the row number in an error from one within a batch to one within the file.
func offsetRow(err error, rowsBefore int64) {
	if failure, isOfValue := errors.AsType[*convert.RowError](err); isOfValue {
		failure.Row += rowsBefore
	} else if failure, isOfKey := errors.AsType[*ColumnsError](err); isOfKey {
		failure.Row += rowsBefore
	}
}

// givenFields records which fields of the row, and of each struct, have appeared in the input. A struct is keyed by its
// first field, and has no entry until it has had an object, since a null or an empty list omits nothing.
// The map is nil when the destination needs no field.
type givenFields map[*batch.Node][]bool

// add marks the fields that one object has. first is the first field of its struct.
func (g givenFields) add(first *batch.Node, given []bool) {
	known := g[first]
	if known == nil {
		g[first] = slices.Clone(given)
	}
	for i := range known {
		known[i] = known[i] || given[i]
	}
}

// checkNeeded fails if a needed field is in none of a file's rows and has no default either.
func (r *readState) checkNeeded(given givenFields) error {
	columns, isGiven := r.Layout.Columns, make([]bool, len(r.Layout.Columns))
	for column, cell := range r.columns.cellOf {
		isGiven[column] = cell >= 0
	}
	for column := range r.Defaults {
		isGiven[column] = true
	}
	given.add(&columns[0], isGiven)
	if name := given.firstMissing(columns, r.Needed); name != "" {
		return &ColumnsError{Err: convert.OmittedColumn(name)}
	}
	return nil
}

// firstMissing returns the dotted path of the first needed field that never appeared, at any depth, or "".
func (g givenFields) firstMissing(fields []batch.Node, needed convert.Needed) string {
	for i := range fields {
		if given := g[&fields[0]]; given != nil && !given[i] && needed(&fields[i].Field) {
			return fields[i].Field.Name
		}
		if member := g.firstMissing(fields[i].Children, needed); member != "" {
			return fields[i].Field.Name + "." + member
		}
	}
	return ""
}
