package main

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// page is roff source.
type page struct{ strings.Builder }

func manual(root help, name, release, date string) string {
	var p page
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
	for _, command := range root.commands {
		p.macro("SS", command.name)
		p.verbatim(command.sections["Usage"])
		p.prose(command.description)
		p.list(command.sections["Flags"] + command.sections["Global Flags"])
		for _, title := range []string{"Aliases", "Examples"} {
			if lines := command.sections[title]; lines != "" {
				p.prose(title + ":\n" + lines)
			}
		}
	}
	p.macro("SH", "HELP TOPICS")
	for _, topic := range root.topics {
		p.macro("SS", topic.name)
		p.prose(topic.description)
	}
	p.macro("SH", "EXAMPLES")
	p.verbatim(root.sections["Examples"])
	p.macro("SH", "SEE ALSO")
	p.text(fmt.Sprintf("The full manual is in share/doc/%s, under /usr or wherever this was installed.", name))
	return p.String()
}

// glyphs are for the characters that roff would obey, or print as others that a shell does not take.
var glyphs = map[rune]string{'\\': `\e`, '-': `\-`, '\'': `\(aq`, '"': `\(dq`, '`': `\(ga`, '^': `\(ha`, '~': `\(ti`, '\t': "    "}

func escape(text string) string {
	var out strings.Builder
	for _, r := range text {
		if glyph, has := glyphs[r]; has {
			out.WriteString(glyph)
		} else if r > unicode.MaxASCII {
			fmt.Fprintf(&out, `\[u%04X]`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

func (p *page) macro(name string, args ...string) {
	p.WriteString("." + name)
	for _, arg := range args {
		p.WriteString(` "` + escape(arg) + `"`)
	}
	p.WriteString("\n")
}

// leadingDot matches the start of a line that roff would take for a request.
var leadingDot = regexp.MustCompile(`(?m)^\.`)

func (p *page) text(lines string) {
	p.WriteString(leadingDot.ReplaceAllLiteralString(escape(lines), `\&.`) + "\n")
}

func (p *page) verbatim(lines string) {
	p.macro("nf")
	p.text(strings.Trim(lines, "\n"))
	p.macro("fi")
}

// prose fills each paragraph, unless it has indented lines, whose layout means something.
func (p *page) prose(text string) {
	for paragraph := range strings.SplitSeq(text, "\n\n") {
		if paragraph = strings.Trim(paragraph, "\n"); paragraph == "" {
			continue
		}
		p.macro("PP")
		if lines := "\n" + paragraph; strings.Contains(lines, "\n ") || strings.Contains(lines, "\n\t") {
			p.verbatim(paragraph)
		} else {
			p.text(paragraph)
		}
	}
}

func (p *page) list(lines string) {
	for _, entry := range entryPattern.FindAllStringSubmatch(lines, -1) {
		p.macro("TP")
		p.macro("B", strings.TrimSpace(entry[1]))
		p.text(strings.Join(strings.Fields(entry[2]), " "))
	}
}
