package input

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/schema"
)

// large repeats a record until a file of them is sampled.
func large(record string) string {
	record = strings.Replace(record, "PAD", strings.Repeat("x", 250), 1) + "\n"
	return strings.Repeat(record, int(textio.LeastSampledBytes)/len(record)+1)
}

// outcomeOf loads a folder as create does, and returns its columns and last row, or its error. isFirstTry is false if it had to start again.
func outcomeOf(t *testing.T, dir string, declared schema.Schema, maySample bool) (outcome string, isFirstTry bool) {
	notices := ""
	r := must(Open(t.Context(), []Input{{Path: dir}}, Options{ScratchDir: t.TempDir(), Notice: func(text string) { notices += text }}))
	defer r.Close()
	if !maySample {
		r.guess = new(guess) // as after a wrong guess
	}
	try := func() error {
		columns, err := r.Infer(t.Context(), declared)
		if err != nil {
			return err
		}
		dest := Destination{Layout: batch.NewLayout(columns)}
		return r.Feed(t.Context(), dest, batchSink{add: func(b *batch.Batch) error {
			last := &batch.Batch{Rows: 1, Columns: slices.Clone(b.Columns)}
			for i := range last.Columns {
				_, last.Columns[i] = b.Columns[i].Cut(b.Rows - 1)
			}
			outcome = fmt.Sprint(columns, asJSON(dest.Layout, last), notices)
			return nil
		}})
	}
	err := try()
	if isFirstTry = err == nil || !r.SampleWasWrong(t.Context()); !isFirstTry {
		err = try()
	}
	if err != nil {
		return err.Error(), isFirstTry
	}
	return outcome, isFirstTry
}

func TestALargeFileIsSampled(t *testing.T) {
	dir := folderOf(t, map[string]string{"a.csv": "n,text\n" + large("1,PAD") + "1.5,y\n"})
	if got, isFirstTry := outcomeOf(t, dir, schema.Schema{}, true); isFirstTry || !strings.Contains(got, "1.5") {
		t.Errorf("it gives %.500s (at the first try: %t)", got, isFirstTry)
	}
}

func TestASampleNeverChangesTheOutcome(t *testing.T) {
	defer func(bytes, rows int64) { textio.LeastSampledBytes, textio.SampleRows = bytes, rows }(textio.LeastSampledBytes, textio.SampleRows)
	textio.LeastSampledBytes, textio.SampleRows = 520<<10, 1000 // a sample is at least one block of 512 KiB
	lines, csv := large(`{"n":1,"day":"2026-03-01","at":{"x":[1]},"text":"PAD"}`), "n,text\n"+large("1,PAD")
	for name, c := range map[string]struct {
		files     map[string]string
		declared  schema.Schema
		needsMore bool
	}{
		"rows that fit":       {files: map[string]string{"a.jsonl": lines + `{"day":null,"at":{},"text":5}`}},
		"a float":             {files: map[string]string{"a.jsonl": lines + `{"at":{"x":[2.0]}}`}, needsMore: true},
		"a number in quotes":  {files: map[string]string{"a.jsonl": lines + `{"n":"1"}`}, needsMore: true},
		"a time of day":       {files: map[string]string{"a.jsonl": lines + `{"day":"2026-03-01T12:00:00"}`}, needsMore: true},
		"a new member":        {files: map[string]string{"a.jsonl": lines + `{"at":{"y":true}}`}, needsMore: true},
		"another shape":       {files: map[string]string{"a.jsonl": lines + `{"at":[1]}`}, needsMore: true},
		"an error after more": {files: map[string]string{"a.jsonl": lines + `{"new":1} {"n":}`}, needsMore: true},
		"a late declared key": {files: map[string]string{"a.jsonl": lines + `{"new":1}`}, declared: must(schema.Parse("new int32"))},
		"a name with no type": {files: map[string]string{"a.csv": csv + "2.0,y\n"}, declared: schema.Schema{Fields: []schema.Field{{Name: "n", Type: schema.Type{Kind: schema.String}, Untyped: true}}}, needsMore: true},
		"files that fit":      {files: map[string]string{"a.csv": "n,text\n1.5,y\n", "b.csv": csv, "c.csv": csv + "2.5,y\n"}},
		"a code in one file":  {files: map[string]string{"a.csv": csv + "007,y\n", "b.csv": "n,text\n2,y\n"}, needsMore: true},
		"a null in one file":  {files: map[string]string{"a.jsonl": `{"z":null}`, "b.jsonl": lines + `{"z":1}`}},
		"a null member":       {files: map[string]string{"a.jsonl": `{"at":{"z":[]}}`, "b.jsonl": lines + `{"at":{"z":[1]}}`}},
		"the order of keys":   {files: map[string]string{"a.jsonl": lines + `{"z":1}`, "b.jsonl": `{"y":1,"z":2}`}},
	} {
		dir := folderOf(t, c.files)
		want, _ := outcomeOf(t, dir, c.declared, false)
		if got, isFirstTry := outcomeOf(t, dir, c.declared, true); got != want || isFirstTry == c.needsMore {
			t.Errorf("%s gives %.500s (at the first try: %t); want %.500s", name, got, isFirstTry, want)
		}
	}
}
