//go:build cgo

package duck

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	db "github.com/duckdb/duckdb-go-bindings"
)

type engine struct {
	database   db.Database
	connection db.Connection

	// DuckDB's threads read these fields, so they change only between calls into DuckDB.
	ctx    context.Context
	tables []*Table
	checks []check
	// showsExact says whether the current query sees exactInstant columns, and watchFor holds the hazards that its scans must detect.
	showsExact, cutsAlways bool
	watchFor               hazards

	fault atomic.Pointer[error] // the first error of a callback, which DuckDB knows only as text
}

// fewWaitingRows bounds the part of a result that waits to be fetched. The bound is low because DuckDB does not
// count the bytes of long strings.
const fewWaitingRows = "SET streaming_buffer_size = '128KB'"

// hideTextReaders returns SQL for macros that shadow DuckDB's readers of text. A file that package sqltext does not find,
// as in a string for query(), then fails instead of being read by other rules. Users can still call system.read_csv.
func hideTextReaders() (sql string) {
	for _, name := range strings.Fields("csv csv_auto json json_auto ndjson ndjson_auto") {
		sql += fmt.Sprintf("; CREATE MACRO read_%s(file) AS TABLE FROM %s(-length(file))", name, rowsFunction)
	}
	return sql
}

// Open starts an engine, which puts what does not fit in memory into the folder spillDir.
func Open(spillDir string) (Engine, error) {
	const leastMiB, coreMiB = 512, 128
	var config db.Config
	db.CreateConfig(&config)
	defer db.DestroyConfig(&config)
	for name, value := range map[string]string{
		"autoinstall_known_extensions": "false",
		"autoload_known_extensions":    "false",
		"enable_external_file_cache":   "false",
		"memory_limit":                 fmt.Sprintf("%dMiB", max(leastMiB, coreMiB*runtime.GOMAXPROCS(0))),
		"threads":                      strconv.Itoa(runtime.GOMAXPROCS(0)),
		"temp_directory":               spillDir,
	} {
		if db.SetConfig(config, name, value) != db.StateSuccess {
			return nil, fmt.Errorf("DuckDB does not take %s=%s", name, value)
		}
	}
	e, message := new(engine), ""
	if db.OpenExt("", &e.database, config, &message) != db.StateSuccess || db.Connect(e.database, &e.connection) != db.StateSuccess {
		e.Close()
		return nil, fmt.Errorf("DuckDB does not start: %s", message)
	}
	if err := errors.Join(e.registerRows(), e.registerCheck(), e.registerExactInstant(), e.Exec(context.Background(), "SET errors_as_json = true; SET TimeZone = 'UTC'; SET Calendar = 'gregorian'; "+fewWaitingRows+makeFloat+hideTextReaders())); err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

func (e *engine) Close() {
	db.Disconnect(&e.connection)
	db.Close(&e.database)
}

func (e *engine) Exec(ctx context.Context, sql string) error {
	return e.interruptibly(ctx, func() error {
		var result db.Result
		defer db.DestroyResult(&result)
		if db.Query(e.connection, sql, &result) != db.StateSuccess {
			return errorOf(db.ResultError(&result), sql)
		}
		return nil
	})
}

// interruptibly runs calls into DuckDB, and interrupts them when the context ends. A callback's error takes precedence over DuckDB's.
func (e *engine) interruptibly(ctx context.Context, calls func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	var watcher sync.WaitGroup
	done := make(chan struct{})
	watcher.Go(func() { e.interruptOn(ctx, done) })
	e.ctx = ctx
	e.fault.Store(nil)
	err := calls()
	close(done)
	watcher.Wait()
	if _, isFromDuckDB := errors.AsType[*Error](err); err != nil && !isFromDuckDB {
		return err
	}
	// Check these even without an error, since a stream that was cut short must not pass for a complete one.
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if fault := e.fault.Load(); fault != nil {
		return *fault
	}
	return err
}

// interruptOn interrupts DuckDB from when the context ends until done is closed. It repeats, since DuckDB forgets
// an interrupt when a call begins.
func (e *engine) interruptOn(ctx context.Context, done chan struct{}) {
	for next := ctx.Done(); ; {
		select {
		case <-done:
			return
		case <-next:
			db.Interrupt(e.connection)
			time.Sleep(time.Millisecond)
		}
	}
}

// errorOf reads a message in the form that errors_as_json gives.
func errorOf(text, sql string) *Error {
	var fields struct {
		Type     string `json:"exception_type"`
		Message  string `json:"exception_message"`
		Subtype  string `json:"error_subtype"`
		Position string `json:"position"`
		Kind     string `json:"type"`
		Name     string `json:"name"`
	}
	if start := strings.Index(text, `{"exception_type"`); start < 0 || json.NewDecoder(strings.NewReader(text[start:])).Decode(&fields) != nil {
		return &Error{Message: text, Offset: -1}
	}
	e := &Error{Message: reword(fields.Type, strings.TrimSpace(fields.Message)), Offset: -1}
	if position, err := strconv.Atoi(fields.Position); err == nil {
		if e.Offset = position; fields.Type == "Parser" && fields.Subtype == "SYNTAX_ERROR" { // the parser counts characters, not bytes
			runes := []rune(sql)
			e.Offset = len(string(runes[:min(position, len(runes))]))
		}
	}
	if fields.Subtype == "MISSING_ENTRY" && fields.Kind == "Table" {
		e.MissingTable = fields.Name
	}
	return e
}

// reword replaces advice in DuckDB's messages that does not apply here.
func reword(kind, message string) string {
	firstLine, _, _ := strings.Cut(message, "\n")
	switch {
	case kind == "Out of Memory":
		return firstLine + "; allow more with SET memory_limit = '4GB', or take fewer rows at a time"
	case strings.Contains(message, "\nINSTALL "):
		return strings.TrimSuffix(firstLine, ".") + "; extensions are not supported, so use local Parquet, CSV or JSON files and the built-in functions"
	}
	return strings.ReplaceAll(message, "\t", "  ")
}
