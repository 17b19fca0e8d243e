package textio

import (
	"cmp"
	"errors"
	"sync"

	"github.com/dustin/go-humanize/english"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/input/spelling"
)

// Destination is the table that a file's rows are read as.
type Destination struct {
	Layout *batch.Layout
	// Defaults holds, by position, the values of columns that the file may lack, or nil for null.
	Defaults map[int][]byte
	// Needed makes it an error if no row has one of those fields.
	Needed convert.Needed
	// IndexUse tells what the write wants of an unnamed index, by the name that it gets. If it is nil, that is to fill the column.
	IndexUse func(name string) IndexUse
	// Unused, if set, tells by position the columns whose values are passed over, and which batches leave empty.
	Unused []bool
	// Profile is that of the file, if there is one already.
	Profile *Profile
	// VerifySample is set if the types were inferred from a Glance. At the first value that is not plainly
	// of its type, it must return the survey of the whole file, or fail if that gives other types.
	VerifySample func() (*Profile, error)
}

func (d *Destination) isUnused(column int) bool { return d.Unused != nil && d.Unused[column] }

// readState is what the parsers of one file's blocks share.
type readState struct {
	Destination
	rules         *spelling.Rules
	allowsPlain   bool
	leaves        []leaf
	columnFormats func() ([]spelling.ColumnFormat, error) // by leaf
	batches       sync.Pool
	columns       csvColumns

	parse func(b *block, rows *rowBuilder) error
	// unsettled, if set, stands in for rowBuilder.spelled while the rest of the file has not arrived.
	provisional func(b *rowBuilder, n *batch.Node, rep uint8, text []byte, syntax spelling.Syntax) error
}

type leaf struct {
	parse  scalar.Parser // nil for a string or binary
	isUTF8 bool
	rules  *spelling.Rules
}

// parseResult is some rows of a block, or else what the block had that needs a notice.
type parseResult struct {
	rows      *batch.Batch
	dropped   int64
	index     spelling.IndexStats // of one that the table lacks
	sawEscape bool
	given     givenFields
	// lastIsAmbiguous asks for a review if no rows follow.
	lastIsAmbiguous bool
}

// newReadState matches the header, if there is one, to a table.
func (f *File) newReadState(dest Destination) (*readState, error) {
	r := &readState{Destination: dest, rules: &f.Options.rules, allowsPlain: f.Options.rules.AllowPlain()}
	known := f.Known.Index()
	for _, l := range dest.Layout.Leaves {
		r.leaves = append(r.leaves, newLeaf(&l.Field.Type, dest.VerifySample != nil && known.Find(l.Path[0]) < 0))
		r.leaves[len(r.leaves)-1].rules = f.Options.rulesFor(&l)
	}
	r.columnFormats = sync.OnceValues(func() ([]spelling.ColumnFormat, error) { return f.columnFormats(dest) })
	r.parse = parseJSON
	if f.header != nil {
		var err error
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
	err = eachBlock(f, f.Progress, func(b *block, yield func(parseResult) error) error {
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

// offsetRow makes a row's number count from the file's start, and not from that of its batch.
func offsetRow(err error, rowsBefore int64) {
	if failure, isOfValue := errors.AsType[*convert.RowError](err); isOfValue {
		failure.Row += rowsBefore
	} else if failure, isOfKey := errors.AsType[*ColumnsError](err); isOfKey {
		failure.Row += rowsBefore
	}
}
