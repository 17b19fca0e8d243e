package main

import (
	"io"
	"os"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/internal/sql"
)

const tableFormat = "table"

func printerFor(format string, escapesFormulas bool) func(*batch.Layout) sql.Printer {
	return func(layout *batch.Layout) sql.Printer {
		var out io.Writer = os.Stdout
		if format == tableFormat {
			return &tablePrinter{layout: layout, list: newListing(false, columnNames(layout.Schema)...)}
		} else if isTerminal(os.Stdout) {
			out = inertWriter{out}
		}
		text := textio.NewWriter(out, layout, textio.Format(format))
		text.RawFormulas = !escapesFormulas
		return text
	}
}

// tablePrinter prints rows as show does.
type tablePrinter struct {
	layout *batch.Layout
	list   *listing
	row    []byte
}

func (p *tablePrinter) Write(b *batch.Batch) error {
	rows, inJSON := textio.NewJSONRows(p.layout, b), jsonColumns(p.layout.Schema)
	for range b.Rows {
		p.row = rows.Next(p.row[:0])
		_, cells, err := cellsOf(p.row, inJSON)
		if err == nil {
			err = p.list.add(nil, cells...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *tablePrinter) Close() error { return p.list.end() }
