package main

import (
	"slices"
	"strings"
)

const topicsTitle = "Additional help topics"

// otherTitles are the sections that list no commands. Any other title heads a group of commands.
var otherTitles = []string{"Usage", "Aliases", "Examples", "Flags", "Global Flags", topicsTitle}

// help is what cobra prints for one command. A help topic has only a description.
type help struct {
	description string
	sections    map[string]string // by title
	groups      []string          // the titles of the sections that list commands, in order
}

func parseHelp(text string) help {
	description, rest, _ := strings.Cut("\n"+text, "\nUsage:\n")
	h := help{description: strings.Trim(description, "\n"), sections: map[string]string{}}
	title := "Usage"
	for line := range strings.Lines(rest) {
		if next, isTitle := strings.CutSuffix(line, ":\n"); isTitle && !strings.HasPrefix(line, " ") {
			if title = next; !slices.Contains(otherTitles, title) {
				h.groups = append(h.groups, title)
			}
		} else if !strings.HasPrefix(line, `Use "`) {
			h.sections[title] += line
		}
	}
	return h
}

// commands returns the commands of all groups.
func (h help) commands() (list []entry) {
	for _, title := range h.groups {
		list = append(list, entries(h.sections[title])...)
	}
	return list
}

// entry is a flag or a command, and what it does.
type entry struct{ term, meaning string }

// entries reads two columns. A line that is indented further than any flag goes on with the one before.
func entries(lines string) (list []entry) {
	const deeperThanFlags = "       "
	for line := range strings.Lines(lines) {
		text := strings.TrimSpace(line)
		if strings.HasPrefix(line, deeperThanFlags) && len(list) > 0 {
			list[len(list)-1].meaning += " " + text
			continue
		}
		gap := " " // after the longest name of a command, there is no more
		if strings.HasPrefix(text, "-") {
			gap = "   "
		}
		if term, meaning, _ := strings.Cut(text, gap); term != "" {
			list = append(list, entry{term, strings.TrimSpace(meaning)})
		}
	}
	return list
}
