package main

import (
	"errors"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"lakefs-mount": main})
}

func TestCommandScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"fails": fails, "write": writeCSV, "holds": holds},
	})
}

// fails runs "fails STATUS ARG...", which expects that exit status from lakefs-mount.
func fails(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec("lakefs-mount", args[1:]...)
	if exit, exited := errors.AsType[*exec.ExitError](err); !exited || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("want exit status %s, got %v", args[0], err)
	}
}

// writeCSV runs "write COMMAND TABLE [FLAG...] LINE...", with the lines as a CSV file.
func writeCSV(ts *testscript.TestScript, mustFail bool, args []string) {
	first := 2 + slices.IndexFunc(args[2:], func(arg string) bool { return !strings.HasPrefix(arg, "--") })
	ts.Check(os.WriteFile(ts.MkAbs("input.csv"), []byte(strings.Join(args[first:], "\n")+"\n"), 0o666))
	command := append(slices.Clone(args[:first]), "input.csv")
	if mustFail {
		fails(ts, false, append([]string{"1"}, command...))
	} else {
		ts.Check(ts.Exec("lakefs-mount", command...))
	}
}

// holds runs "holds PATH ROW...", which expects show to print just those rows, in any order, less their commit's time.
func holds(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(ts.Exec("lakefs-mount", "show", args[0]))
	var rows []string
	for line := range strings.Lines(regexp.MustCompile(`\S+Z\n`).ReplaceAllString(ts.ReadFile("stdout"), "\n")) {
		rows = append(rows, strings.Join(strings.Fields(line), " "))
	}
	slices.Sort(args[1:])
	if slices.Sort(rows[1:]); !slices.Equal(rows[1:], args[1:]) {
		ts.Fatalf("%s holds %q", args[0], rows[1:])
	}
}
