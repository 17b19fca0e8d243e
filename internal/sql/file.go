package sql

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/input"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/internal/sql/duck"
	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/schema"
)

// file is the opened form of a sqltext.File, which may name many files. Package input reads them as it does for append.
type file struct {
	*sqltext.File
	fileOptions
	run   *run
	specs []input.Input
	bytes int64
	text  *textio.Options

	// The rest is set by findColumns.
	known   schema.Schema // the columns by which the header was found
	layout  *batch.Layout // in the file's own names
	shown   []shownColumn
	hasName bool                         // the last column of the rows is filenameColumn
	idle    atomic.Pointer[input.Reader] // keeps the result of the inference pass for the next scan
	// isSampled means that the types were inferred from the file's start. A scan fails at a value that needs other types.
	isSampled bool
	typeCheck typeCheck
	isRetyped bool // the layout's types differ from the inferred types, so a scan cannot reuse the inference
	// imposed lists the columns that take the type of a table's column. selfTyped lists the columns that keep their
	// inferred type although they go into a table's column.
	imposed   []shownColumn
	selfTyped []int
}

// shownColumn is a column of a file's layout, and its name in the query.
type shownColumn struct {
	column int
	name   string
}

const filenameColumn = "filename"

// findFile evaluates a call's paths and expands their patterns. It reads no file.
func (sc *scope) findFile(call *sqltext.File) (f *file, err error) {
	f = &file{File: call, run: sc.run}
	patterns, err := sc.argument(call.At, call.Paths)
	if err != nil {
		return nil, err
	}
	for _, pattern := range patterns.texts() {
		paths, err := expand(pattern)
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			spec := input.Input{Path: path, Format: f.Format}
			if input.FormatOf(path) == string(textio.TSV) && f.Format == string(textio.CSV) {
				spec.Format = ""
			}
			if info, err := os.Stat(path); err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket|fs.ModeDevice) != 0 {
				return nil, errors.New("this is a stream, and a query needs a file; save it first, or load it with append or upsert")
			} else if err == nil {
				f.bytes += info.Size()
			}
			f.specs = append(f.specs, spec)
		}
	}
	if len(f.specs) == 0 {
		return nil, errors.New("this names no file; give a path, or a list of them")
	}
	return f, nil
}

// applyOptions sets the file's text options from the call, falling back on the options of the table that is written.
func (sc *scope) applyOptions(f *file) (err error) {
	if f.fileOptions, err = sc.fileOptions(f.File); err != nil {
		return err
	}
	written, err := sc.writtenDefinition(sc.ctx)
	if err == nil {
		f.text, err = textio.NewOptions(f.flags, written.Options)
	}
	return err
}

// open returns a reader of the files. It needs no Close, as none of the files is a stream.
func (f *file) open(ctx context.Context) (*input.Reader, error) {
	notice := func(text string) { f.run.notice(text + f.advice(text)) }
	reader, err := input.Open(ctx, f.specs, input.Options{ScratchDir: f.run.spill.Name(), Notice: notice})
	if err == nil && f.text != nil {
		reader.SetTextOptions(f.text)
	}
	return reader, err
}

// infer opens a reader and infers the columns, including those from COLUMN=VALUE folders in the paths.
func (f *file) infer(ctx context.Context, maySample bool) (reader *input.Reader, found []schema.Field, isSampled bool, err error) {
	if reader, err = f.open(ctx); err != nil {
		return nil, nil, false, err
	}
	if reader.UseFolders(!f.ignoresFolders); maySample {
		found, isSampled, err = reader.SampleColumns(ctx, f.known)
	} else {
		found, err = reader.Columns(ctx, f.known)
	}
	return reader, found, isSampled, err
}

// takeReader returns a reader that no scan is using. The caller stores it in idle afterwards.
func (f *file) takeReader(ctx context.Context) (reader *input.Reader, err error) {
	if reader = f.idle.Swap(nil); reader != nil {
		return reader, nil
	}
	if reader, _, _, err = f.infer(ctx, f.isSampled); err == nil && f.isRetyped {
		reader.SetTextOptions(f.text)
	}
	return reader, err
}

// feed gives visit the rows in the file's layout. Several calls may run at once.
func (f *file) feed(ctx context.Context, unused []bool, visit func(*batch.Batch) error) error {
	reader, err := f.takeReader(ctx)
	if err != nil {
		return f.explain(err)
	}
	defer f.idle.Store(reader)
	if f.typeCheck.startScan(unused); reader.IsText() { // with a LIMIT, a single file is typed only as far as it is read
		f.typeCheck.endScan(unused)
	}
	names := layoutOf([]schema.Field{{Name: filenameColumn, Type: schema.Type{Kind: schema.String}}}).NewBatch()
	err = reader.Batches(ctx, input.Destination{Layout: f.layout, Unused: unused}, func(name string, rows *batch.Batch) error {
		if err := f.checkSelfTyped(rows); err != nil {
			return err
		} else if !f.hasName {
			return visit(rows)
		}
		names.Reset()
		for c := &names.Columns[0]; names.Rows < rows.Rows; names.Rows++ {
			c.AppendEntry(0, c.MaxDef)
			c.AppendValue([]byte(name))
		}
		return visit(&batch.Batch{Rows: rows.Rows, Columns: slices.Concat(rows.Columns, names.Columns)})
	})
	if err == nil {
		f.typeCheck.endScan(unused)
	}
	return f.explain(err)
}

var flagName = base.LazyRegexp(`--([a-z-]+)`)

// advice explains how to give, in SQL, the first command-line flag that a message names.
func (f *file) advice(message string) string {
	for _, match := range flagName().FindAllStringSubmatch(message, -1) {
		if name := match[1]; name == "format" {
			return " (in SQL, call read_csv, read_json, read_xlsx or read_parquet)"
		} else if name == "schema" || slices.Contains(textio.OptionNames(), name) {
			return fmt.Sprintf(" (in SQL, --%s is an option, as in %s)", name, f.callWith(strings.ReplaceAll(name, "-", "_")+" = '...'"))
		}
	}
	return ""
}

// callWith returns SQL that reads the first file with an option.
func (f *file) callWith(option string) string {
	return fmt.Sprintf("read_%s(%s, %s)", f.format(), sqltext.Literal(f.specs[0].Path), option)
}

// format returns the format in the name of the read_ function that suits the first file.
func (f *file) format() string {
	switch format := input.FormatOf(f.specs[0].Path); {
	case f.Format != "":
		return f.Format
	case format == string(textio.JSONLines):
		return string(textio.JSON)
	case format != "" && format != string(textio.TSV):
		return format
	}
	return string(textio.CSV)
}

// explain makes a read error point at the file in the statement, and adds the way out in SQL.
func (f *file) explain(err error) error {
	if err == nil {
		return nil
	}
	advice := f.advice(err.Error())
	if fault, isOfValue := errors.AsType[*convert.RowError](err); isOfValue && advice == "" && f.format() != input.Parquet {
		advice = fmt.Sprintf(" (to get the text, and CAST or filter it, use %s)", f.callWith("types = {"+sqltext.Literal(fault.Column)+": 'VARCHAR'}"))
	}
	return f.At.Blame(fmt.Errorf("%w%s", err, advice))
}

// openFile returns the file with its columns inferred, or nil if DuckDB is to read it. A statement infers each file only once.
func (sc *scope) openFile(call *sqltext.File) (*file, error) {
	if f, isKnown := sc.files[call.At.String()]; isKnown {
		return f, nil
	}
	f, err := sc.findFile(call)
	if err != nil {
		return nil, err
	}
	if sc.duckReadsExactly(f) {
		f = nil
	} else if err := sc.applyOptions(f); err != nil {
		return nil, err
	} else if err := sc.findColumns(f); err != nil {
		return nil, err
	}
	sc.files[call.At.String()] = f
	return f, nil
}

// duckReadsExactly reports whether the files are Parquet that DuckDB reads with the same values as we do. DuckDB
// then reads them itself, as it can skip columns and row groups.
func (sc *scope) duckReadsExactly(f *file) bool {
	reader, err := input.Open(sc.ctx, f.specs, input.Options{})
	if err != nil {
		return false
	}
	reader.UseFolders(true)
	ours, isPlain := reader.PlainParquetColumns(sc.ctx)
	if !isPlain {
		return false
	}
	if _, creates := sc.statement.(*sqltext.Create); creates && convert.HasUntyped(convert.Finalize(ours)...) {
		return false // DuckDB would give that column a type
	}
	query, err := sc.engine.Prepare(sc.ctx, "FROM "+f.At.String())
	if err != nil {
		return false
	}
	defer query.Close()
	isPandasIndex := func(f schema.Field) bool { return strings.HasPrefix(f.Name, "__index_level_") }
	return holdsExactly(query.Columns(), ours) && !slices.ContainsFunc(query.Columns(), isPandasIndex)
}

// holdsExactly reports whether each of our fields is among DuckDB's, with the same values. JSON never is, since
// DuckDB prints a variant differently.
func holdsExactly(theirs, ours []schema.Field) bool {
	index := schema.Schema{Fields: theirs}.Index()
	for _, f := range ours {
		i := index.Find(f.Name)
		if i < 0 {
			return false
		}
		t, their, seen := &f.Type, &theirs[i].Type, duck.QueryType(f.Type)
		isSame := their.Kind == seen.Kind && their.Unit == seen.Unit && their.Unit >= t.Unit && their.Scale == t.Scale && their.Precision == t.Precision
		if t.Kind == schema.JSON || t.Kind != schema.Null && (!isSame || !holdsExactly(their.Fields, t.Fields)) {
			return false
		}
	}
	return true
}

// fileSQL returns the SQL for the rows of a file, or for a * that takes its columns.
func (sc *scope) fileSQL(t sqltext.TableRef) (string, error) {
	if name := t.File.Quoted; name != "" && sc.tables[schema.Fold(name)] != nil {
		return t.At.String(), nil
	}
	f, err := sc.openFile(t.File)
	switch {
	case err != nil:
		return "", t.File.At.Blame(err)
	case t.IsStar && f != nil && f.hasName && !f.showsName:
		return "* EXCLUDE (" + filenameColumn + ")", nil
	case t.IsStar || f == nil:
		return t.At.String(), nil
	}
	return sc.nameRows(t, func() (string, error) { return sc.registerFile(f), nil })
}

// registerFile registers a file with the engine, and returns a query of its rows.
func (sc *scope) registerFile(f *file) string {
	const bytesPerValue = 8
	all := f.layout.Schema.Fields
	var columns []string
	for _, c := range f.shown {
		columns = append(columns, sqltext.Quote(all[c.column].Name)+" AS "+sqltext.Quote(c.name))
	}
	if f.hasName {
		name := rowIDColumn(f.layout.Schema) + filenameColumn
		all = append(slices.Clip(all), schema.Field{Name: name, Type: schema.Type{Kind: schema.String}})
		columns = append(columns, sqltext.Quote(name)+" AS "+filenameColumn)
	}
	rows := &duck.Table{Layout: layoutOf(all), Feed: f.feed, Estimate: f.bytes / int64(bytesPerValue*len(all)), RowIDColumn: rowIDColumn(f.layout.Schema)}
	sc.registered = append(sc.registered, rows)
	return "SELECT " + strings.Join(columns, ", ") + " FROM " + sc.engine.Register(rows)
}
