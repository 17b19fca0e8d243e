// Command lakefs-mount keeps versioned tables in a lake and mounts them as folders of Parquet files.
//
// This package holds flags, output and exit codes, with one file for each command. The rules are in package versions.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	_ "time/tzdata" // --schema checks zone names, also where the machine has no list of them

	"github.com/spf13/cobra"

	"lakefs-mount/internal/waiting"
	"lakefs-mount/versions"
)

// release is replaced by the linker in packaged builds.
var release = "0.1.0"

const (
	exitFailed         = 1
	exitUsage          = 2
	exitNotNewest      = 3
	exitOutcomeUnknown = 4
)

func main() {
	tuneCollector()
	endings := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		endings = append(endings, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), endings...)
	context.AfterFunc(ctx, stop)   // the first signal cleans up, and a second one kills
	ctx, _ = versions.Reading(ctx) // until the process ends
	os.Exit(run(waiting.WithNotice(ctx, func(text string) { warn("%s", text) })))
}

// usageError is a command line that cannot mean anything.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func run(ctx context.Context) int {
	root := rootCommand(os.Args[1:])
	started := false // an error from before a command starts is cobra's, about the command line
	for _, command := range root.Commands() {
		if action := command.RunE; action != nil {
			command.RunE = func(cmd *cobra.Command, args []string) error {
				started = true
				return action(cmd, args)
			}
		}
	}
	root.SetArgs(withCommentsAsText(os.Args[1:]))
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if !started {
		err = usageError{errors.New(strings.ReplaceAll(err.Error(), "\n\t", "\n  "))} // as cobra indents the commands that it suggests
	}
	code := exitCode(err)
	if code == exitUsage {
		err = fmt.Errorf("%w\nUsage: %s\nSee '%s --help'", err, command.UseLine(), command.CommandPath())
	}
	warnOf(err)
	return code
}

// partlyDone is the failure of a statement that follows some which have committed.
type partlyDone struct {
	error
	commits int
}

func (e partlyDone) Unwrap() error { return e.error }

// partlyTended rewords the interruption of work that is done in many steps.
func partlyTended(err error) error {
	if errors.Is(err, context.Canceled) {
		return errors.New("interrupted; no harm is done, and running it again finishes it")
	}
	return err
}

func warnOf(err error) {
	partly, isPartlyDone := errors.AsType[partlyDone](err)
	switch {
	case errors.Is(err, versions.ErrDamaged) && !strings.Contains(err.Error(), "lakefs-mount check"):
		warn("%v\nto see what is damaged and how to mend it, run: lakefs-mount check LAKE", err)
	case !errors.Is(err, context.Canceled):
		warn("%v", err)
	case isPartlyDone:
		warn("interrupted")
	default:
		warn("interrupted; nothing was changed")
	}
	if isPartlyDone {
		warn("the script stopped there; the writes before it stay (%d)", partly.commits)
	}
}

func exitCode(err error) int {
	switch {
	case errors.As(err, new(usageError)):
		return exitUsage
	case errors.Is(err, versions.ErrNotNewest):
		return exitNotNewest
	case errors.Is(err, versions.ErrOutcomeUnknown):
		return exitOutcomeUnknown
	}
	return exitFailed
}
