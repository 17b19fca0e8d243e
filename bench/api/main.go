// Command api times work on a table through the Go API, and prints the result as JSON.
//
//	api LAKE/TABLE append-files FILE...    commits each file
//	api LAKE/TABLE upsert-file FILE        upserts the file
//	api LAKE/TABLE append|upsert ROWS      commits the CSV on standard input, ROWS lines at a time
//	api LAKE/TABLE count VERSION           opens a version, and counts its rows
//	api LAKE/TABLE scan COLUMN NUMBER      reads the rows in which a column has a value, and counts them
//
// The clock starts once the input is ready, and before the lake is opened.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"lakefs-mount/versions"
)

type report struct {
	Seconds float64 `json:"seconds"`
	Slowest float64 `json:"slowest"` // step, in seconds
	Rows    int64   `json:"rows"`    // in the version of the last step
}

// A step makes or opens a version, and returns its number of rows.
type step func(context.Context, *versions.Table) (int64, error)

var errUsage = errors.New("usage: api LAKE/TABLE (append-files FILE... | upsert-file FILE | append ROWS | upsert ROWS | count VERSION | scan COLUMN NUMBER)")

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "api:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) < 3 {
		return errUsage
	}
	steps, err := prepare(args[1], args[2:])
	if err != nil {
		return err
	}

	start := time.Now()
	lake, err := versions.Open(filepath.Dir(args[0]))
	if err != nil {
		return err
	}
	table, err := lake.Table(ctx, filepath.Base(args[0]))
	if err != nil {
		return err
	}
	var result report
	for _, step := range steps {
		began := time.Now()
		if result.Rows, err = step(ctx, table); err != nil {
			return err
		}
		result.Slowest = max(result.Slowest, time.Since(began).Seconds())
	}
	result.Seconds = time.Since(start).Seconds()
	return json.NewEncoder(os.Stdout).Encode(result)
}

func prepare(verb string, args []string) (steps []step, err error) {
	switch verb {
	case "append-files":
		for _, path := range args {
			steps = append(steps, appending(versions.Input{Path: path}))
		}
		return steps, nil
	case "upsert-file":
		return []step{upserting(versions.Input{Path: args[0]})}, nil
	case "append":
		return inBatches(args[0], appending)
	case "upsert":
		return inBatches(args[0], upserting)
	case "count":
		return []step{counting(args[0])}, nil
	case "scan":
		if number, err := strconv.Atoi(args[len(args)-1]); err == nil {
			return []step{scanning(versions.Eq(args[0], number))}, nil
		}
	}
	return nil, errUsage
}

// inBatches splits standard input at line ends, so no value may hold one.
func inBatches(rows string, writing func(versions.Input) step) (steps []step, err error) {
	size, err := strconv.Atoi(rows)
	if err != nil || size < 1 {
		return nil, errUsage
	}
	text, err := io.ReadAll(os.Stdin)
	if err != nil {
		return nil, err
	}
	lines := slices.Collect(bytes.Lines(text))
	if len(lines) < 2 {
		return nil, errors.New("standard input has no rows")
	}
	for batch := range slices.Chunk(lines[1:], size) {
		csv := slices.Concat(lines[0], slices.Concat(batch...))
		steps = append(steps, writing(versions.Input{Path: "rows.csv", Reader: bytes.NewReader(csv)}))
	}
	return steps, nil
}

func appending(input versions.Input) step {
	return func(ctx context.Context, table *versions.Table) (int64, error) {
		result, err := table.Append(ctx, []versions.Input{input}, versions.WriteOptions{})
		return result.Rows, err
	}
}

func upserting(input versions.Input) step {
	return func(ctx context.Context, table *versions.Table) (int64, error) {
		result, err := table.Upsert(ctx, []versions.Input{input}, versions.UpsertOptions{})
		return result.Rows, err
	}
}

func counting(version string) step {
	return func(ctx context.Context, table *versions.Table) (int64, error) {
		snapshot, err := table.Snapshot(ctx, version)
		if err != nil {
			return 0, err
		}
		return snapshot.Rows.Count(), nil
	}
}

func scanning(where versions.Filter) step {
	return func(ctx context.Context, table *versions.Table) (rows int64, err error) {
		snapshot, err := table.Snapshot(ctx, "latest")
		if err != nil {
			return 0, err
		}
		for _, err := range versions.Scan[map[string]any](ctx, snapshot.Rows, versions.ScanOptions{Where: where}) {
			if err != nil {
				return 0, err
			}
			rows++
		}
		return rows, nil
	}
}
