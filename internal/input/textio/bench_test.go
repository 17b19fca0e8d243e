package textio

import (
	"cmp"
	"fmt"
	"io"
	"testing"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/schema"
)

const benchColumns = "id int64, name string, price float64, day date, paid bool"

// benchRows returns a table of common column types.
func benchRows(b *testing.B) outcome {
	text := []byte("id,name,price,day,paid\n")
	for i := range 100_000 {
		text = fmt.Appendf(text, "%d,customer %d,%d.%02d,2026-03-%02d,%t\n", i, i%977, i%500, i%100, 1+i%28, i%3 == 0)
	}
	rows, err := input{text: string(text), columns: benchColumns}.load(b)
	if err != nil {
		b.Fatal(err)
	}
	return rows
}

// benchEachFormat measures run on the same rows as CSV and as JSON Lines.
func benchEachFormat(b *testing.B, run func(b *testing.B, in input, rows outcome) error) {
	rows := benchRows(b)
	for _, format := range []Format{CSV, JSONLines} {
		in := input{format: format, text: rows.write(format)}
		b.Run(string(format), func(b *testing.B) {
			b.SetBytes(int64(len(in.text)))
			for b.Loop() {
				if err := run(b, in, rows); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkRead(b *testing.B) {
	benchEachFormat(b, func(b *testing.B, in input, rows outcome) error {
		f, err := in.open(b, rows.layout.Schema, nil)
		if err != nil {
			return err
		}
		defer f.Close()
		return f.Read(Destination{Layout: rows.layout}, func(*batch.Batch) error { return nil })
	})
}

func BenchmarkInfer(b *testing.B) {
	benchEachFormat(b, func(b *testing.B, in input, _ outcome) error {
		f, err := in.open(b, schema.Schema{}, nil)
		if err != nil {
			return err
		}
		defer f.Close()
		_, err = infer(f)
		return err
	})
}

func BenchmarkExport(b *testing.B) {
	benchEachFormat(b, func(_ *testing.B, in input, rows outcome) error {
		w := NewWriter(io.Discard, rows.layout, in.format)
		return cmp.Or(w.Write(rows.rows), w.Close())
	})
}
