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

	"golang.org/x/sys/unix"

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
			label, script, lines = r.firstLabel(), sqltext.Script{}, nil // errors count lines from the statement's first
		}
		line, wasInterrupted, err := editor.read(ctx, label, r.firstLabel())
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
		if err := editor.whileRunning(ctx, func(ctx context.Context) error { return r.runComplete(ctx, &script) }); ctx.Err() != nil {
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

const laterLabel = "...> "

// firstLabel returns the prompt for a new statement. As in psql, a star shows an open transaction, and an exclamation mark a failed one.
func (r *sqlRunner) firstLabel() string {
	switch isOpen, hasFailed := r.session.InTransaction(); {
	case hasFailed:
		return "sql!> "
	case isOpen:
		return "sql*> "
	}
	return "sql> "
}

// lineEditor reads the prompt's lines. Its history is not saved, as statements hold the tables' values.
type lineEditor struct {
	state                *liner.State
	normalMode, editMode liner.ModeApplier // the terminal's modes
	history              []string
	interrupts           chan os.Signal
}

func newLineEditor() *lineEditor {
	e := &lineEditor{interrupts: make(chan os.Signal, 1)}
	signal.Reset(os.Interrupt) // at the prompt, Ctrl-C ends a statement, not the program
	signal.Notify(e.interrupts, os.Interrupt)
	e.normalMode, _ = liner.TerminalMode()
	e.open()
	e.editMode, _ = liner.TerminalMode()
	return e
}

func (e *lineEditor) open() {
	e.state = liner.NewLiner()
	e.state.SetCtrlCAborts(true)
	e.state.SetMultiLineMode(true)
	// A tab is typed as it is. If it were dropped, "t WHERE\tdone" would give t an alias, and no condition.
	e.state.SetWordCompleter(func(line string, at int) (string, []string, string) {
		return string([]rune(line)[:at]), []string{"\t"}, string([]rune(line)[at:])
	})
	for _, entry := range e.history {
		e.state.AppendHistory(entry)
	}
}

func (e *lineEditor) close() { _ = e.state.Close() } // it only restores the terminal

// read returns a line. wasInterrupted means that Ctrl-C came first, so the unfinished statement is void.
func (e *lineEditor) read(ctx context.Context, label, firstLabel string) (line string, wasInterrupted bool, err error) {
	for len(e.interrupts) > 0 {
		<-e.interrupts
	}
	var typed string
	done := make(chan error, 1)
	go func() {
		var err error
		typed, err = e.state.Prompt(label)
		done <- err
	}()
	for {
		select {
		case <-ctx.Done():
			return "", false, ctx.Err()
		case <-e.interrupts: // on a terminal with no line editing, Ctrl-C arrives as a signal
			wasInterrupted = true
			fmt.Print("\n", firstLabel)
		case err = <-done:
			if errors.Is(err, liner.ErrPromptAborted) {
				return "", true, nil
			} else if errors.Is(err, liner.ErrNotTerminalOutput) {
				err = usagef("a prompt needs a terminal for its output too; give the statement as an argument, or pipe it in")
			}
			return typed, wasInterrupted, err
		}
	}
}

// remember adds a statement to the history as one line, unless a comment would then swallow the rest.
func (e *lineEditor) remember(lines []string) {
	if joined := strings.Join(lines, " "); !strings.Contains(joined, "--") {
		lines = []string{joined}
	}
	for _, line := range lines {
		if strings.TrimSpace(line) != "" {
			e.history = append(e.history[max(0, len(e.history)+1-liner.HistoryLimit):], line)
			e.state.AppendHistory(line)
		}
	}
}

// whileRunning calls run with line editing turned off, and with a context that Ctrl-C cancels.
func (e *lineEditor) whileRunning(ctx context.Context, run func(context.Context) error) error {
	_ = e.normalMode.ApplyMode()
	defer func() { _ = e.editMode.ApplyMode() }()
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	return run(ctx)
}

// dropTypedAhead discards pending input, including a paste that is still arriving.
func (e *lineEditor) dropTypedAhead() {
	const quietMillis = 50
	for input := []unix.PollFd{{Events: unix.POLLIN}}; ; {
		_ = unix.IoctlSetInt(unix.Stdin, unix.TCFLSH, unix.TCIFLUSH)
		if _, err := unix.Poll(input, quietMillis); input[0].Revents != unix.POLLIN && !errors.Is(err, unix.EINTR) {
			break
		}
	}
	e.close() // liner has its own buffer of input
	e.open()
}
