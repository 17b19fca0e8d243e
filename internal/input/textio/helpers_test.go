package textio

import (
	"bytes"
	"io"
	"strings"
	"sync"
	"testing"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/schema"
)

// input is a file, with the flags and the table that it is read with.
type input struct {
	format  Format // if empty, CSV
	text    string
	flags   string // as in "decimal=, null=-"
	columns string // if empty, they are inferred
}

type outcome struct {
	layout  *batch.Layout
	rows    *batch.Batch
	notices string
}

func mustParse(t testing.TB, columns string) (s schema.Schema) {
	t.Helper()
	if columns == "" {
		return s
	}
	s, err := schema.Parse(columns)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func (in input) options() (*Options, error) {
	flags := map[string]string{}
	for flag := range strings.FieldsSeq(in.flags) {
		name, value, _ := strings.Cut(flag, "=")
		flags[name] = value
	}
	return NewOptions(flags, nil)
}

func (in input) open(t testing.TB, known schema.Schema, notice func(string)) (*File, error) {
	t.Helper()
	options, err := in.options()
	if err != nil {
		return nil, err
	}
	if in.format == "" {
		in.format = CSV
	}
	return Open(Input{
		Bytes: io.NewSectionReader(strings.NewReader(in.text), 0, int64(len(in.text))), Format: in.format,
		Options: options, Known: known, Notice: notice,
	})
}

func infer(f *File) (*Inference, error) {
	inference := NewInference(f.Known, f.Options)
	profile, err := f.Infer(f.Known)
	if err != nil {
		return nil, err
	}
	return inference, inference.Add(profile)
}

func (in input) load(t testing.TB) (out outcome, err error) {
	t.Helper()
	var mutex sync.Mutex
	table := mustParse(t, in.columns)
	f, err := in.open(t, table, func(text string) {
		mutex.Lock()
		defer mutex.Unlock()
		out.notices += text + "\n"
	})
	if err != nil {
		return out, err
	}
	defer f.Close()
	if in.columns == "" {
		inference, err := infer(f)
		if err != nil {
			return out, err
		}
		table.Fields, out.notices = convert.Finalize(inference.Fields()), out.notices+strings.Join(inference.Notices(), "\n")
		if err := table.Validate(); err != nil {
			return out, err
		}
	}
	out.layout = batch.NewLayout(table)
	out.rows = out.layout.NewBatch()
	err = f.Read(Destination{Layout: out.layout}, func(b *batch.Batch) error {
		out.rows.Append(b)
		return nil
	})
	return out, err
}

func (o outcome) write(format Format) string {
	var text bytes.Buffer
	w := NewWriter(&text, o.layout, format)
	_, _ = w.Write(o.rows), w.Close() // a buffer does not fail
	return text.String()
}

// values returns each row as a JSON array, with a space between rows.
func (o outcome) values() string {
	var text []byte
	rows := NewJSONRows(o.layout, o.rows)
	for range o.rows.Rows {
		for i := range o.layout.Columns {
			text = rows.value(append(text, "[,"[min(i, 1)]), &o.layout.Columns[i])
		}
		text = append(text, "] "...)
	}
	return strings.TrimSpace(string(text))
}

func withBlocksOf(size int, run func()) {
	usual := blockBytes
	defer func() { blockBytes = usual }()
	blockBytes = size
	run()
}

// forEachBlockSize shows that it does not matter where a block ends.
func forEachBlockSize(run func()) {
	for _, size := range []int{blockBytes, 1, 7} {
		withBlocksOf(size, run)
	}
}
