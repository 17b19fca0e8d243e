package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"

	"github.com/peterh/liner"
	"golang.org/x/sys/unix"
)

const firstLabel, laterLabel = "sql> ", "...> "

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
func (e *lineEditor) read(ctx context.Context, label string) (line string, wasInterrupted bool, err error) {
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

// inNormalMode runs do with line editing turned off.
func (e *lineEditor) inNormalMode(do func() error) error {
	_ = e.normalMode.ApplyMode()
	defer func() { _ = e.editMode.ApplyMode() }()
	return do()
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
