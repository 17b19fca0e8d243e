package versions_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"strings"

	"lakefs-mount/versions"
)

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func csv(text string) []versions.Input {
	return []versions.Input{{Path: "people.csv", Reader: strings.NewReader(text)}}
}

// people returns a new lake with a table of one row, and a function that removes it.
func people(ctx context.Context) (*versions.Lake, *versions.Table, func()) {
	dir, err := os.MkdirTemp("", "lake")
	check(err)
	lake, err := versions.OpenOrNew(dir)
	check(err)
	_, err = lake.Create(ctx, "people", csv("id,name\n1,Ada\n"), versions.CreateOptions{Key: []string{"id"}})
	check(err)
	table, err := lake.Table(ctx, "people")
	check(err)
	return lake, table, func() { check(errors.Join(lake.Close(), os.RemoveAll(dir))) }
}

func Example() {
	ctx := context.Background()
	_, table, remove := people(ctx)
	defer remove()

	result, err := table.Append(ctx, csv("id,name\n2,Grace\n"), versions.WriteOptions{Message: "one more"})
	check(err)
	fmt.Println("version", result.Version, "has", result.Rows, "rows")

	first, err := table.Snapshot(ctx, "v0")
	check(err)
	fmt.Println(first.Rows.Schema())
	for row, err := range first.Rows.JSON(ctx) {
		check(err)
		fmt.Println(string(row))
	}
	// Output:
	// version 1 has 2 rows
	// id int64, name string
	// {"id":1,"name":"Ada"}
}

func ExampleTable_Upsert() {
	ctx := context.Background()
	lake, table, remove := people(ctx)
	defer remove()

	_, err := table.Upsert(ctx, csv("id,name\n1,Ada King\n"), versions.UpsertOptions{})
	check(err)
	changes, err := lake.Rows(ctx, "people/changes/0..")
	check(err)
	for row, err := range changes.JSON(ctx) {
		check(err)
		before, _, _ := strings.Cut(string(row), `,"_commit_timestamp"`)
		fmt.Println(before)
	}
	// Output:
	// {"id":1,"name":"Ada","_change_type":"update_preimage","_commit_version":1
	// {"id":1,"name":"Ada King","_change_type":"update_postimage","_commit_version":1
}

// A transaction id makes a retry safe, and IfVersion guards against other writers.
func ExampleWriteOptions() {
	ctx := context.Background()
	_, table, remove := people(ctx)
	defer remove()

	for range 2 {
		result, err := table.Append(ctx, csv("id\n2\n"), versions.WriteOptions{TxnID: "batch-17"})
		check(err)
		fmt.Println(result.Version, result.Repeated)
	}
	_, err := table.Append(ctx, csv("id\n3\n"), versions.WriteOptions{IfVersion: new(int64(0))})
	fmt.Println(errors.Is(err, versions.ErrNotNewest))
	// Output:
	// 1 false
	// 1 true
	// true
}

// The folders of the mount are there without FUSE too.
func ExampleLake_FS() {
	ctx := context.Background()
	lake, _, remove := people(ctx)
	defer remove()

	entries, err := fs.ReadDir(lake.FS(ctx), "people")
	check(err)
	for _, entry := range entries {
		fmt.Println(entry.Name())
	}
	// Output:
	// at
	// changes
	// commits
	// diff
	// incremental
	// latest
	// table.json
	// tags
	// v0
	// version
}

// Structs make a table, and an upsert keeps the columns that its rows lack.
func ExampleValues() {
	type Product struct {
		SKU   string      `lakefs:"sku"`
		Price json.Number `lakefs:"price,decimal(8,2)"`
		Tags  []string    `lakefs:"tags"`
	}
	ctx := context.Background()
	lake, _, remove := people(ctx)
	defer remove()

	products := versions.Values([]Product{{"tea", "4.5", []string{"green"}}})
	_, err := lake.Create(ctx, "products", []versions.Input{products}, versions.CreateOptions{Key: []string{"sku"}})
	check(err)
	table, err := lake.Table(ctx, "products")
	check(err)
	prices := versions.Values([]map[string]any{{"sku": "tea", "price": 5}})
	_, err = table.Upsert(ctx, []versions.Input{prices}, versions.UpsertOptions{})
	check(err)

	rows, err := lake.Rows(ctx, "products")
	check(err)
	fmt.Println(rows.Schema())
	for product, err := range versions.Scan[Product](ctx, rows, versions.ScanOptions{}) {
		check(err)
		fmt.Println(product)
	}
	// Output:
	// sku string, price decimal(8,2), tags list<string>
	// {tea 5.00 [green]}
}

func ExampleScan() {
	ctx := context.Background()
	lake, table, remove := people(ctx)
	defer remove()
	_, err := table.Append(ctx, csv("id,name\n2,Grace\n3,\n"), versions.WriteOptions{})
	check(err)

	rows, err := lake.Rows(ctx, "people")
	check(err)
	options := versions.ScanOptions{Columns: []string{"name"}, Where: versions.Or(versions.Eq("id", 1), versions.IsNull("name"))}
	for row, err := range versions.Scan[map[string]any](ctx, rows, options) {
		check(err)
		fmt.Println(row)
	}
	for _, err := range versions.Scan[struct{ Name string }](ctx, rows, options) {
		fmt.Println(err)
	}
	// Output:
	// map[name:Ada]
	// map[name:<nil>]
	// <nil>
	// column "name" has a null, which the Go type string cannot hold; use *string
}
