// Command lakefs-mount keeps versioned tables in a lake and mounts them as folders of Parquet files.
//
// The package parses flags, prints results and chooses the exit status. The rules about tables are in the
// domains, which it reaches through packages versions and sql. Each command has a file here, an entry in commands.go
// and its help in help/.
//
// Results go to standard output, and notices and errors to standard error. Users' text is escaped
// before it reaches a terminal. A write that has committed never exits with a failure just because its
// result could not be printed.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"
	_ "time/tzdata"

	"github.com/spf13/cobra"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/lake"
	"lakefs-mount/versions"
)

// release is replaced by the linker in packaged builds.
var release = "0.1.0"

const (
	exitFailed         = 1
	exitUsage          = 2
	exitNotNewest      = 3
	exitOutcomeUnknown = 4
	exitConflict       = 5
)

func main() {
	tuneGC()
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	context.AfterFunc(ctx, stop)   // the first signal cleans up, and a second one kills
	ctx, _ = versions.Reading(ctx) // vacuum spares what this process reads, until it exits
	os.Exit(run(base.WithNotice(ctx, notice)))
}

// usageError is a mistake in the command line. It exits with status 2.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func run(ctx context.Context) int {
	root := rootCommand(os.Args[1:])
	started := false // an error from before a command's RunE, whether cobra's or a PreRunE's, is about the command line
	for _, command := range root.Commands() {
		if do := command.RunE; do != nil {
			command.RunE = func(cmd *cobra.Command, args []string) error {
				started = true
				isDryRun, _ := cmd.Flags().GetBool("dry-run")
				isReadOnly, _ := cmd.Flags().GetBool("read-only")
				if isDryRun || isReadOnly {
					lake.PostponeMigration()
				}
				return do(cmd, args)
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
	printError(err)
	return code
}

// scriptError is the failure of an SQL statement after earlier statements have committed.
type scriptError struct {
	error
	commits int
}

func (e scriptError) Unwrap() error { return e.error }

// explainInterruption rewords the cancellation of a vacuum or backup, which may have done part of its work.
func explainInterruption(err error) error {
	if errors.Is(err, context.Canceled) {
		return errors.New("interrupted; no harm is done, and running it again finishes it")
	}
	return err
}

func printError(err error) {
	script, isScript := errors.AsType[scriptError](err)
	switch {
	case errors.Is(err, versions.ErrDamaged) && !strings.Contains(err.Error(), "lakefs-mount check"):
		warn("%v\nto see what is damaged and how to mend it, run: lakefs-mount check LAKE", err)
	case !errors.Is(err, context.Canceled):
		warn("%v", err)
	case isScript:
		warn("interrupted")
	default:
		warn("interrupted; nothing was changed")
	}
	if isScript {
		warn("the script stopped there; the writes before it stay (%d)", script.commits)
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
	case errors.Is(err, versions.ErrConflict):
		return exitConflict
	}
	return exitFailed
}

// ballast counts as live heap, which makes collections of a small heap rarer. It is never touched, so
// it takes no physical memory.
var ballast []byte

// tuneGC lets a small command end before its first garbage collection. After that it collects often,
// which keeps peak memory low and is cheap, because the heap is mostly buffers with no pointers.
func tuneGC() {
	const firstPercent, laterPercent, ballastBytes, softLimit = 400, 40, 32 << 20, 352 << 20
	limit := func() {
		if os.Getenv("GOMEMLIMIT") == "" {
			debug.SetMemoryLimit(softLimit + int64(len(ballast)))
		}
	}
	if os.Getenv("GOGC") != "" {
		limit()
		return
	}
	debug.SetGCPercent(firstPercent)
	runtime.AddCleanup(new(*int), func(struct{}) {
		debug.SetGCPercent(laterPercent)
		ballast = make([]byte, ballastBytes)
		limit()
	}, struct{}{})
}
