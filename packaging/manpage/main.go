// Command manpage prints a manual page that it makes from a program's --help, and from that of each command and help topic.
// It runs the program, so that it need not be linked with it.
//
// Usage: manpage PROGRAM RELEASE DATE
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 4 {
		log.Fatal("usage: manpage PROGRAM RELEASE DATE")
	}
	root, err := readHelp(os.Args[1], nil)
	if err == nil {
		_, err = fmt.Print(manual(root, filepath.Base(os.Args[1]), os.Args[2], os.Args[3]))
	}
	if err != nil {
		log.Fatal("manpage: ", err)
	}
}

// help is what cobra prints for one command. A help topic has only a description.
type help struct {
	name, description string
	sections          map[string]string // by title
	groups            []string          // the titles of the sections that list commands, in order
	commands, topics  []help            // at any depth below this command
}

const topicsTitle = "Additional help topics"

var (
	// otherTitles are the sections that list no commands. Any other title heads a group of commands.
	otherTitles = []string{"Usage", "Aliases", "Examples", "Flags", "Global Flags", topicsTitle}
	// entryPattern matches a flag or a command, and what it does. A line that is indented further than any flag continues the entry.
	entryPattern = regexp.MustCompile(`(?m)^ +(-.*?   |\S+ ) *(.*(?:\n {7}.*)*)`)
)

// readHelp runs the program for the help of the command at a path, and of all that is below it.
func readHelp(program string, path []string) (help, error) {
	command := exec.Command(program, append(slices.Clone(path), "--help")...)
	command.Stderr = os.Stderr
	text, err := command.Output()
	if err != nil {
		return help{}, fmt.Errorf("%s: %w", command, err)
	}
	description, rest, hasUsage := strings.Cut("\n"+string(text), "\nUsage:\n")
	if !hasUsage && path == nil {
		return help{}, fmt.Errorf("%s prints no line \"Usage:\"; only cobra's layout is understood", program)
	}
	h := help{name: strings.Join(path, " "), description: strings.Trim(description, "\n"), sections: map[string]string{}}
	title := "Usage"
	for line := range strings.Lines(rest) {
		if next, isTitle := strings.CutSuffix(line, ":\n"); isTitle && !strings.HasPrefix(line, " ") {
			if title = next; !slices.Contains(otherTitles, title) {
				h.groups = append(h.groups, title)
			}
			continue
		} else if strings.HasPrefix(line, `Use "`) {
			continue
		}
		h.sections[title] += line
		var child help
		switch words := strings.Fields(line); {
		case len(words) == 0 || words[0] == "help":
		case title == topicsTitle: // cobra lists a topic as "PROGRAM TOPIC summary"
			child, err = readHelp(program, words[1:2])
			h.topics = append(h.topics, child)
		case !slices.Contains(otherTitles, title):
			child, err = readHelp(program, append(slices.Clone(path), words[0]))
			h.commands = slices.Concat(h.commands, []help{child}, child.commands)
		}
		if err != nil {
			return h, err
		}
	}
	return h, nil
}
