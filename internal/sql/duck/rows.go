//go:build cgo

package duck

/*
// By default the bindings export all of DuckDB's symbols, for extensions. No extension is ever loaded, and
// resolving those symbols would take a quarter of the time of every small command.
#cgo LDFLAGS: -Wl,--no-export-dynamic

#include <stdint.h>
#include <stdlib.h>

void duckBind(void *info);
void duckStartScan(void *info);
void duckStartReader(void *info);
void duckRead(void *info, void *chunk);
void duckRelease(void *box);
*/
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"runtime/cgo"
	"slices"
	"unsafe"

	db "github.com/duckdb/duckdb-go-bindings"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/schema"
)

// rowsFunction is the table function that reads a registered table, given its index.
const rowsFunction = "lakefs_rows"

func (e *engine) Register(s *Table) string {
	e.tables = append(e.tables, s)
	return fmt.Sprintf("%s(%d)", rowsFunction, len(e.tables)-1)
}

func (e *engine) Reset() { e.tables, e.checks, e.cutsAlways = nil, nil, false }

// box lets DuckDB hold a Go value, until it calls duckRelease.
func box(value any) (address, release unsafe.Pointer) {
	address = C.malloc(C.sizeof_uintptr_t)
	*(*cgo.Handle)(address) = cgo.NewHandle(value)
	return address, C.duckRelease
}

func unbox[T any](address unsafe.Pointer) T { return (*cgo.Handle)(address).Value().(T) }

//export duckRelease
func duckRelease(address unsafe.Pointer) {
	switch value := unbox[any](address).(type) {
	case *scan:
		if value.stream != nil {
			value.stream.Close()
		} else if value.stored != nil {
			value.stored.Close()
		}
	case *reader:
		if value.cursor != nil {
			value.cursor.Close()
		}
	}
	(*cgo.Handle)(address).Delete()
	C.free(address)
}

func (e *engine) registerRows() error {
	f, number := db.CreateTableFunction(), db.CreateLogicalType(db.TypeBigInt)
	defer db.DestroyTableFunction(&f)
	defer db.DestroyLogicalType(&number)
	address, release := box(e)
	db.TableFunctionSetExtraInfo(f, address, release)
	db.TableFunctionSetName(f, rowsFunction)
	db.TableFunctionAddParameter(f, number)
	db.TableFunctionSupportsProjectionPushdown(f, true)
	db.TableFunctionSetBind(f, C.duckBind)
	db.TableFunctionSetInit(f, C.duckStartScan)
	db.TableFunctionSetLocalInit(f, C.duckStartReader)
	db.TableFunctionSetFunction(f, C.duckRead)
	if db.RegisterTableFunction(e.connection, f) != db.StateSuccess {
		return errors.New("DuckDB does not take the function " + rowsFunction)
	}
	return nil
}

// runCallback runs the work of a callback from DuckDB, and reports whether it failed. The engine's call then fails
// with that error, whatever DuckDB reports. A panic is caught, since it would leave DuckDB's locks held.
func (e *engine) runCallback(work func() error) (hasFailed bool) {
	var err error
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("this is a bug: %v", cause)
		}
		if hasFailed = err != nil; hasFailed {
			e.fault.CompareAndSwap(nil, &err)
		}
	}()
	err = work()
	return
}

const unreadable = "the rows cannot be read"

//export duckBind
func duckBind(address unsafe.Pointer) {
	info := db.BindInfo{Ptr: address}
	if e := unbox[*engine](db.BindGetExtraInfo(info)); e.runCallback(func() error { e.bind(info); return nil }) {
		db.BindSetError(info, unreadable)
	}
}

func (e *engine) bind(info db.BindInfo) {
	argument := db.BindGetParameter(info, 0)
	defer db.DestroyValue(&argument)
	if db.IsNullValue(argument) || uint64(db.GetInt64(argument)) >= uint64(len(e.tables)) {
		db.BindSetError(info, "this is no table; name one, or a file in single quotes, as in FROM 'a.csv'")
		return
	}
	table := e.tables[db.GetInt64(argument)]
	if table.OnBind != nil {
		table.OnBind()
	}
	rowID := schema.Field{Name: table.RowIDColumn, Type: schema.Type{Kind: schema.Int64}}
	columns, rows := append([]schema.Field{rowID}, table.Layout.Schema.Fields...), table.Estimate
	if table.Feed == nil {
		rows = cmp.Or(rows, table.Rows.Count())
		columns = convert.MapFields(columns, func(_ int, f *schema.Field) {
			if f.Untyped {
				f.Type = schema.Type{Kind: schema.Null} // the type of a bare NULL suits any expression
			}
		})
	}
	for _, f := range columns {
		t := logicalType(shown(&f.Type, e.showsExact))
		if e.showsExact && isFineInstant(&f.Type) {
			db.LogicalTypeSetAlias(t, exactInstant)
		}
		db.BindAddResultColumn(info, f.Name, t)
		db.DestroyLogicalType(&t)
	}
	db.BindSetCardinality(info, db.IdxT(rows), false)
	boxed, release := box(table)
	db.BindSetBindData(info, boxed, release)
}

// scan is one pass over a table, on any number of threads.
type scan struct {
	filler               // for each thread to copy
	nodes  []*batch.Node // for each vector; nil for the row ids
	// Exactly one of these is set.
	stored *view.Scan
	stream *stream
	found  *view.Found // if it has all the columns
}

//export duckStartScan
func duckStartScan(address unsafe.Pointer) {
	info := db.InitInfo{Ptr: address}
	if e := unbox[*engine](db.InitGetExtraInfo(info)); e.runCallback(func() error { e.startScan(info); return nil }) {
		db.InitSetError(info, unreadable)
	}
}

func (e *engine) startScan(info db.InitInfo) {
	table := unbox[*Table](db.InitGetBindData(info))
	columns := make([]int, db.InitGetColumnCount(info))
	for i := range columns {
		columns[i] = int(db.InitGetColumnIndex(info, db.IdxT(i))) - 1
	}
	s := &scan{filler: filler{table: table, layout: table.Layout, isExact: e.showsExact, hazards: e.watchFor}, nodes: make([]*batch.Node, len(columns))}
	nodeOf := func(column int) *batch.Node { return &table.Layout.Columns[column] }
	isBeyondKey := func(column int) bool { return column >= 0 && !slices.Contains(table.Rows.Projection.Key(), column) }
	switch { // only stored rows are read by several threads
	case table.Feed != nil:
		s.stream = e.startStream(table, columns)
	case table.Found != nil && table.Found.Keys != nil && !slices.ContainsFunc(columns, isBeyondKey):
		s.found = table.Found
	default:
		if s.stored = table.Rows.NewScan(e.ctx, columns); table.Found != nil {
			s.stored.Only(table.Found.Rows)
		}
		s.stored.Progress, s.stored.Filter = table.Progress, view.AllOf(table.filters...)
		s.layout, nodeOf = s.stored.Layout, s.stored.Node
		db.InitSetMaxThreads(info, db.IdxT(runtime.GOMAXPROCS(0)))
	}
	for i, column := range columns {
		if column >= 0 {
			s.nodes[i] = nodeOf(column)
		}
	}
	boxed, release := box(s)
	db.InitSetInitData(info, boxed, release)
}

// reader is one thread's share of a scan.
type reader struct {
	filler
	next   func() (*batch.Batch, error)
	cursor *view.Cursor // set for stored rows
	// These fields hold what is left of the last batch.
	rows   int
	rest   []batch.Column
	rowIDs []view.RowID

	rowIDBuffer []view.RowID
}

//export duckStartReader
func duckStartReader(address unsafe.Pointer) {
	boxed, release := box(new(reader))
	db.InitSetInitData(db.InitInfo{Ptr: address}, boxed, release)
}

//export duckRead
func duckRead(address, chunk unsafe.Pointer) {
	info := db.FunctionInfo{Ptr: address}
	e, r := unbox[*engine](db.FunctionGetExtraInfo(info)), unbox[*reader](db.FunctionGetLocalInitData(info))
	if e.runCallback(func() error { return r.read(unbox[*scan](db.FunctionGetInitData(info)), db.DataChunk{Ptr: chunk}) }) {
		db.FunctionSetError(info, unreadable)
	}
}

func (r *reader) start(s *scan) {
	r.filler = s.filler
	switch r.columns = make([]batch.Column, len(s.layout.Leaves)); {
	case s.stream != nil:
		r.next = s.stream.Next
	case s.stored != nil:
		r.cursor = s.stored.NewCursor()
		r.next = r.cursor.Next
	default:
		r.rows, r.rest, r.rowIDs = s.found.Keys.Rows, slices.Clone(s.found.Keys.Columns), s.found.IDs
		r.next = func() (*batch.Batch, error) { return nil, nil }
	}
}

// read fills the next chunk. An empty chunk ends the scan.
func (r *reader) read(s *scan, chunk db.DataChunk) error {
	if r.next == nil {
		r.start(s)
	}
	for r.rows == 0 {
		b, err := r.next()
		if b == nil {
			return err
		}
		if r.rows, r.rest = b.Rows, append(r.rest[:0], b.Columns...); s.table.HasRowIDs {
			r.rowIDBuffer = r.cursor.AppendRowIDs(r.rowIDBuffer[:0])
			r.rowIDs = r.rowIDBuffer
		}
	}
	count := min(r.rows, vectorRows)
	for i := range r.rest {
		r.columns[i], r.rest[i] = r.rest[i].Cut(count) // an unused column stays empty
	}
	for i, node := range s.nodes {
		vector := db.DataChunkGetVector(chunk, db.IdxT(i))
		if node == nil {
			rowIDs := unsafe.Slice((*view.RowID)(db.VectorGetData(vector)), count)
			clear(rowIDs[copy(rowIDs, r.rowIDs):])
		} else if err := r.fill(vector, node, level{}, count); err != nil {
			return err
		}
	}
	r.rows, r.rowIDs = r.rows-count, r.rowIDs[min(count, len(r.rowIDs)):]
	db.DataChunkSetSize(chunk, db.IdxT(count))
	return nil
}
