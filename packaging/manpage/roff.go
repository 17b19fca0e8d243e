package main

import (
	"fmt"
	"strings"
	"unicode"
)

// page is roff source.
type page struct{ strings.Builder }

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

func (p *page) text(line string) {
	if strings.HasPrefix(line, ".") { // it would be a request
		p.WriteString(`\&`)
	}
	p.WriteString(escape(line) + "\n")
}

func (p *page) verbatim(lines string) {
	p.macro("nf")
	for line := range strings.SplitSeq(strings.Trim(lines, "\n"), "\n") {
		p.text(line)
	}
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
			continue
		}
		for line := range strings.SplitSeq(paragraph, "\n") {
			p.text(line)
		}
	}
}

func (p *page) list(lines string) {
	for _, e := range entries(lines) {
		p.macro("TP")
		p.macro("B", e.term)
		p.text(e.meaning)
	}
}
