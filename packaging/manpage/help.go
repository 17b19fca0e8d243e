package main

import (
	"slices"
	"strings"
)

const commandsTitle = "Available Commands"

var titles = []string{"Usage", "Aliases", "Examples", commandsTitle, "Flags", "Global Flags"}

// help is what cobra prints for one command.
type help struct {
	description string
	sections    map[string]string // by title
}

func parseHelp(text string) (h help, ok bool) {
	description, rest, ok := strings.Cut("\n"+text, "\nUsage:\n")
	h = help{strings.Trim(description, "\n"), map[string]string{}}
	title := "Usage"
	for line := range strings.Lines(rest) {
		if next, isTitle := strings.CutSuffix(line, ":\n"); isTitle && slices.Contains(titles, next) {
			title = next
		} else if !strings.HasPrefix(line, `Use "`) {
			h.sections[title] += line
		}
	}
	return h, ok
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
