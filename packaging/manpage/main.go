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
	"slices"
	"strings"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 4 {
		log.Fatal("usage: manpage PROGRAM RELEASE DATE")
	}
	text, err := manual(os.Args[1], os.Args[2], os.Args[3])
	if err == nil {
		_, err = fmt.Print(text)
	}
	if err != nil {
		log.Fatal("manpage: ", err)
	}
}

func manual(program, release, date string) (string, error) {
	root, err := helpOf(program, nil)
	if err != nil {
		return "", err
	}
	if root.sections["Usage"] == "" {
		return "", fmt.Errorf("%s prints no line \"Usage:\"; only cobra's layout is understood", program)
	}
	var p page
	name := filepath.Base(program)
	summary, _, _ := strings.Cut(root.description, "\n")
	p.macro("TH", strings.ToUpper(name), "1", date, name+" "+release, "User Commands")
	p.WriteString(".nh\n.ad l\n") // a flag must not be hyphenated
	p.macro("SH", "NAME")
	p.text(name + " - " + strings.TrimSuffix(summary, "."))
	p.macro("SH", "SYNOPSIS")
	p.verbatim(root.sections["Usage"])
	p.macro("SH", "DESCRIPTION")
	p.prose(root.description)
	for _, title := range root.groups {
		p.macro("SS", title)
		p.list(root.sections[title])
	}
	p.macro("SH", "OPTIONS")
	p.list(root.sections["Flags"])
	p.macro("SH", "COMMANDS")
	if err := p.commands(program, nil, root); err != nil {
		return "", err
	}
	if err := p.topics(program, root); err != nil {
		return "", err
	}
	p.macro("SH", "EXAMPLES")
	p.verbatim(root.sections["Examples"])
	p.macro("SH", "SEE ALSO")
	p.text(fmt.Sprintf("The full manual is in share/doc/%s, under /usr or wherever this was installed.", name))
	return p.String(), nil
}

// commands adds a subsection for each command below a parent, at any depth.
func (p *page) commands(program string, path []string, parent help) error {
	for _, command := range parent.commands() {
		if command.term == "help" {
			continue
		}
		path := append(slices.Clone(path), command.term)
		h, err := helpOf(program, path)
		if err != nil {
			return err
		}
		p.macro("SS", strings.Join(path, " "))
		p.verbatim(h.sections["Usage"])
		p.prose(h.description)
		p.list(h.sections["Flags"] + h.sections["Global Flags"])
		for _, title := range []string{"Aliases", "Examples"} {
			if lines := h.sections[title]; lines != "" {
				p.prose(title + ":\n" + lines)
			}
		}
		if err := p.commands(program, path, h); err != nil {
			return err
		}
	}
	return nil
}

// topics adds a section with the help topics, which cobra lists as "PROGRAM TOPIC summary".
func (p *page) topics(program string, root help) error {
	for i, line := range entries(root.sections[topicsTitle]) {
		topic, _, _ := strings.Cut(line.meaning, " ")
		h, err := helpOf(program, []string{topic})
		if err != nil {
			return err
		}
		if i == 0 {
			p.macro("SH", "HELP TOPICS")
		}
		p.macro("SS", topic)
		p.prose(h.description)
	}
	return nil
}

func helpOf(program string, path []string) (help, error) {
	command := exec.Command(program, append(slices.Clone(path), "--help")...)
	command.Stderr = os.Stderr
	text, err := command.Output()
	if err != nil {
		return help{}, fmt.Errorf("%s: %w", command, err)
	}
	return parseHelp(string(text)), nil
}
