package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"lakefs-mount/internal/base"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

const warningPrefix = "lakefs-mount: "

// warn tells the user something that is not the command's result.
func warn(format string, args ...any) {
	fmt.Fprintln(os.Stderr, warningPrefix+base.EscapeControls(fmt.Sprintf(format, args...), "\n"))
}

func notice(text string) { warn("%s", text) }

func encodeJSON(value any) (string, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return base.EscapeControls(strings.TrimSuffix(text.String(), "\n"), ""), err
}

// printResult prints a command's result as JSON, or else its lines of text.
func printResult(asJSON bool, result any, lines ...string) error {
	if asJSON {
		text, err := encodeJSON(result)
		if err != nil {
			return err
		}
		lines = []string{text}
	}
	for _, line := range lines {
		if _, err := fmt.Println(base.EscapeControls(line, "")); err != nil {
			return err
		}
	}
	return nil
}

// listing prints a list of any length: as aligned columns, or as a JSON array with one element on each line.
type listing struct {
	asJSON bool
	out    *bufio.Writer
	table  *tabwriter.Writer
	count  int
}

func newListing(asJSON bool, header ...string) *listing {
	l := &listing{asJSON: asJSON, out: bufio.NewWriter(os.Stdout)}
	l.table = tabwriter.NewWriter(l.out, 0, 0, 2, ' ', 0)
	if !asJSON && header != nil {
		l.row(header...)
	}
	return l
}

// row prints one line of cells. l.out keeps any write error, which end returns.
func (l *listing) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = base.EscapeControls(cell, "")
	}
	_, _ = fmt.Fprintln(l.table, strings.Join(cells, "\t"))
}

// add prints the element as JSON, or else the cells as a row.
func (l *listing) add(element any, cells ...string) error {
	const alignedRows = 1000
	if l.count++; !l.asJSON {
		if l.row(cells...); l.count%alignedRows == 0 {
			return l.table.Flush()
		}
		return nil
	}
	text, err := encodeJSON(element)
	if err != nil {
		return err
	}
	before := ",\n"
	if l.count == 1 {
		before = "[\n"
	}
	_, err = l.out.WriteString(before + text)
	return err
}

// printList prints each item as JSON, or else its cells under a header.
func printList[T any](asJSON bool, header []string, items []T, cells func(T) []string) error {
	list := newListing(asJSON, header...)
	for _, item := range items {
		if err := list.add(item, cells(item)...); err != nil {
			return err
		}
	}
	return list.end()
}

func (l *listing) end() error {
	switch {
	case !l.asJSON:
		_ = l.table.Flush()
	case l.count == 0:
		_, _ = l.out.WriteString("[]\n")
	default:
		_, _ = l.out.WriteString("\n]\n")
	}
	return l.out.Flush()
}

// progress shows a bar on a terminal, once the work has taken half a second.
type progress struct {
	label   string
	started time.Time
	bar     *progressbar.ProgressBar
}

func newProgress(label string) *progress { return &progress{label: label, started: time.Now()} }

func (p *progress) update(done, total int64) {
	const patience = 500 * time.Millisecond
	if p.bar == nil {
		if time.Since(p.started) < patience || !isTerminal(os.Stderr) {
			return
		}
		p.bar = progressbar.NewOptions64(total+1, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription(base.EscapeControls(p.label, "")),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(), progressbar.OptionSetPredictTime(false))
	}
	_ = p.bar.Set64(done)
}

func (p *progress) warn(text string) {
	p.clear()
	notice(text)
}

func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Finish()
		p.bar = nil
	}
}
