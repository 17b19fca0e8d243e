package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math"
	"os"
	"strings"

	"lakefs-mount/versions"
)

// conflictSpool keeps conflicts as JSON in a temporary file, so that a slow reader of the output does not keep tables locked.
type conflictSpool struct {
	file *os.File
	out  *bufio.Writer
}

func (s *conflictSpool) add(c versions.Conflict) error {
	text, err := encodeJSON(c)
	if err != nil {
		return err
	}
	before := ",\n"
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "lakefs-mount-"); err != nil {
			return err
		}
		_ = os.Remove(s.file.Name())
		s.out, before = bufio.NewWriter(s.file), ""
	}
	_, err = s.out.WriteString(before + text)
	return err
}

func (s *conflictSpool) close() {
	if s.file != nil {
		_ = s.file.Close()
	}
}

// print prints one object, with a conflict on each line.
func (s *conflictSpool) print(result versions.MergeResult) error {
	head, err := encodeJSON(struct {
		Source string     `json:"source"`
		Target string     `json:"target"`
		Tables []struct{} `json:"tables"`
	}{result.Source, result.Target, []struct{}{}})
	if err = cmp.Or(err, s.out.Flush()); err != nil {
		return err
	}
	head = strings.TrimSuffix(head, "}") + `,"conflicts":[` + "\n"
	_, err = io.Copy(os.Stdout, io.MultiReader(strings.NewReader(head), io.NewSectionReader(s.file, 0, math.MaxInt64), strings.NewReader("\n]}\n")))
	return err
}

// reportConflicts prints the conflicts, and returns their error with the way out.
func reportConflicts(result versions.MergeResult, conflicts *versions.ConflictError, all *conflictSpool, hasPreference bool) error {
	var printErr error
	wayOut := "make the two sides agree and merge again"
	if all.file != nil {
		printErr = all.print(result)
	} else if printErr = printConflicts(conflicts.First); conflicts.Count > int64(len(conflicts.First)) {
		wayOut = fmt.Sprintf("%d are shown, and --json lists all; %s", len(conflicts.First), wayOut)
	}
	if printErr != nil {
		warn("the conflicts could not be printed: %v", printErr)
	} else {
		conflicts = &versions.ConflictError{Count: conflicts.Count} // its message would repeat the first
	}
	if hasPreference {
		return fmt.Errorf("%w\nno side can win these; %s", conflicts, wayOut)
	}
	return fmt.Errorf("%w\n%s, or let one side win with --prefer source (%s) or --prefer target (%s)", conflicts, wayOut, result.Source, result.Target)
}

func printConflicts(conflicts []versions.Conflict) error {
	return printList(false, []string{"TABLE", "KEY", "COLUMN", "BASE", "SOURCE", "TARGET", "CONFLICT"}, conflicts, func(c versions.Conflict) []string {
		return []string{c.Table, keyText(c.Key), cmp.Or(c.Column, "-"), valueText(c.Base), valueText(c.Source), valueText(c.Target), c.Reason}
	})
}

// keyText returns a key as in id=7.
func keyText(key []byte) string {
	names, values, err := cellsOf(key, nil)
	if err != nil {
		return valueText(key)
	}
	for i := range names {
		names[i] += "=" + values[i]
	}
	return strings.Join(names, ",")
}

// valueText returns the start of a value. It stays JSON, so that a text is not taken for a null, a number or nothing.
func valueText(value []byte) string {
	const mostRunes = 120
	text := fmt.Sprintf("%.*s", mostRunes, value)
	if len(text) < len(value) {
		text += "..."
	}
	return cmp.Or(text, "-")
}
