package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"

	"github.com/peterh/liner"

	"lakefs-mount/internal/sqltext"
)

// prompt goes on after an error. Its history is not saved, as statements hold the tables' values.
func (r *sqlRunner) prompt(ctx context.Context) error {
	fmt.Fprintln(os.Stderr, "End each statement with a semicolon. SHOW TABLES; lists the tables, and Ctrl-D leaves.")
	signal.Reset(os.Interrupt) // here it ends a statement, not the program
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	cooked, modeErr := liner.TerminalMode()
	editor := liner.NewLiner()
	defer func() { _ = editor.Close() }() // it only restores the terminal
	raw, _ := liner.TerminalMode()
	editor.SetCtrlCAborts(true)
	editor.SetMultiLineMode(true)

	for script := new(sqltext.Script); ; {
		label := "sql> "
		if script.IsMidStatement() {
			label = "...> "
		} else {
			script = new(sqltext.Script) // so that errors count lines from the statement's first
		}
		line, err := await(ctx, func() (string, error) { return readLine(editor, label) })
		switch {
		case errors.Is(err, liner.ErrPromptAborted):
			script = new(sqltext.Script)
			continue
		case errors.Is(err, io.EOF), err == nil && !script.IsMidStatement() && isFarewell(line):
			if fmt.Fprintln(os.Stderr); script.IsMidStatement() {
				warn("the last statement has no semicolon, so it was not run")
			}
			return nil
		case err != nil:
			return err
		}
		if script.Add(line + "\n"); strings.TrimSpace(line) != "" {
			editor.AppendHistory(line)
		}
		if modeErr == nil {
			_ = cooked.ApplyMode()
		}
		if err := r.runInterruptibly(ctx, script); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			warnOf(err)
			script = new(sqltext.Script)
		}
		if modeErr == nil {
			_ = raw.ApplyMode()
		}
	}
}

func readLine(editor *liner.State, label string) (string, error) {
	line, err := editor.Prompt(label)
	if errors.Is(err, liner.ErrNotTerminalOutput) {
		return "", usagef("a prompt needs a terminal for its output too; give the statement as an argument, or pipe it in")
	}
	return line, err
}

func isFarewell(line string) bool {
	word := strings.ToLower(strings.Trim(line, "; \t"))
	return word == "exit" || word == "quit" || word == `\q` || word == ".quit" || word == ".exit"
}

func (r *sqlRunner) runInterruptibly(ctx context.Context, script *sqltext.Script) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	return r.runWhole(ctx, script)
}
