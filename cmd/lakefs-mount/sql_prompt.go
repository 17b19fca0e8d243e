package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"

	"lakefs-mount/internal/sql/sqltext"
)

// prompt reads and runs statements until Ctrl-D. After an error it drops any pasted lines and goes on.
func (r *sqlRunner) prompt(ctx context.Context) error {
	fmt.Fprintln(os.Stderr, "End each statement with a semicolon. SHOW TABLES; lists the tables, and Ctrl-D leaves.")
	editor := newLineEditor()
	defer editor.close()
	var script sqltext.Script
	var lines []string
	for {
		label := laterLabel
		if !script.IsMidStatement() {
			editor.remember(lines)
			label, script, lines = firstLabel, sqltext.Script{}, nil // errors count lines from the statement's first
		}
		line, wasInterrupted, err := editor.read(ctx, label)
		if wasInterrupted {
			editor.remember(lines)
			script, lines = sqltext.Script{}, nil
		}
		switch {
		case errors.Is(err, io.EOF), err == nil && !script.IsMidStatement() && isQuit(line):
			if fmt.Fprintln(os.Stderr); script.IsMidStatement() {
				warn("the last statement has no semicolon, so it was not run")
			}
			return nil
		case err != nil:
			return err
		}
		script.Add(line + "\n")
		lines = append(lines, line)
		if err := editor.inNormalMode(func() error { return r.runInterruptibly(ctx, &script) }); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			printError(err)
			editor.dropTypedAhead()
			script = sqltext.Script{}
		}
	}
}

func isQuit(line string) bool {
	word := strings.ToLower(strings.Trim(line, "; \t"))
	return word == "exit" || word == "quit" || word == `\q` || word == ".quit" || word == ".exit"
}

func (r *sqlRunner) runInterruptibly(ctx context.Context, script *sqltext.Script) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	return r.runComplete(ctx, script)
}
