package main

import (
	"io/fs"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

func TestEveryCommandHasAGroupAndAnExample(t *testing.T) {
	root := rootCommand(nil)
	names := []string{"help/lakefs-mount.txt"}
	for _, cmd := range root.Commands() {
		name := cmd.Name()
		names = append(names, "help/"+name+".txt")
		if cmd.Short == "" || len(cmd.Short) > 80 {
			t.Errorf("%s needs a summary of at most 80 characters, and has %q", name, cmd.Short)
		}
		for line := range strings.SplitSeq(cmd.Long+"\n"+cmd.Example, "\n") {
			if len([]rune(line)) > 100 {
				t.Errorf("%s has a line of over 100 characters: %s", name, line)
			}
		}
		if slices.Contains(topics, name) {
			continue
		}
		if !strings.Contains(cmd.Example, "lakefs-mount "+name+" ") {
			t.Errorf("%s has no example", name)
		}
		if name != "completion" && (cmd.GroupID == "" || rootCommand([]string{name}).Commands()[0].Name() != name) {
			t.Errorf("%s is not in a group under its own name", name)
		}
	}
	files, _ := fs.Glob(helpFiles, "help/*")
	if slices.Sort(names); !slices.Equal(files, names) {
		t.Errorf("the help files are %v, want %v", files, names)
	}
}

var needsServerOrMount = regexp.MustCompile(`://| mnt| take-over | serve `)

// TestExamples runs each command's examples in a copy of one lake. An example that needs a server or
// a mount is only parsed.
func TestExamples(t *testing.T) {
	archive, err := txtar.ParseFile("testdata/examples.fixture")
	if err != nil {
		t.Fatal(err)
	}
	fixture := t.TempDir()
	if err := txtar.Write(archive, fixture); err != nil {
		t.Fatal(err)
	}
	runShell(t, fixture, string(archive.Comment))

	for _, cmd := range rootCommand(nil).Commands() {
		var script string
		for line := range strings.Lines(cmd.Example) {
			if !needsServerOrMount.MatchString(line) {
				script += line
			} else if words := strings.Fields(line); words[0] == "lakefs-mount" {
				checkParses(t, words[1:])
			}
		}
		if script == "" {
			continue
		}
		t.Run(cmd.Name(), func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			if err := os.CopyFS(dir, os.DirFS(fixture)); err != nil {
				t.Fatal(err)
			}
			runShell(t, dir, script)
		})
	}
}

func runShell(t *testing.T, dir, script string) {
	t.Helper()
	shell := exec.CommandContext(t.Context(), "bash", "-exc", script)
	shell.Dir, shell.Env = dir, append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	if output, err := shell.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

func checkParses(t *testing.T, args []string) {
	t.Helper()
	cmd, rest, err := rootCommand(args).Find(args)
	if err == nil {
		err = cmd.ParseFlags(rest)
	}
	if err == nil {
		err = cmd.ValidateArgs(cmd.Flags().Args())
	}
	if err != nil {
		t.Errorf("%v: %v", args, err)
	}
}
