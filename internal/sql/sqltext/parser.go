package sqltext

import "fmt"

// parser reads a span from left to right. Its first error moves it to the end, so that callers need not check after each step.
type parser struct {
	Span
	next int
	err  error
}

func (p *parser) atEnd() bool { return p.next >= len(p.tokens) }

func (p *parser) failWith(err error) {
	if p.next = len(p.tokens); p.err == nil {
		p.err = err
	}
}

// fail records an error that points at the next token.
func (p *parser) fail(format string, args ...any) {
	offset := 0
	if !p.atEnd() {
		offset = int(p.tokens[p.next].start)
	} else if !p.IsEmpty() {
		offset = int(p.tokens[len(p.tokens)-1].end)
	}
	p.failWith(p.fragment.errorAt(offset, fmt.Errorf(format, args...)))
}

func (p *parser) sees(phrases ...string) bool { return p.is(p.next, phrases...) }

// take consumes the first of some phrases that comes next, and reports whether any did.
func (p *parser) take(phrases ...string) bool {
	for _, phrase := range phrases {
		if count := p.match(p.next, phrase); count > 0 {
			p.next += count
			return true
		}
	}
	return false
}

func (p *parser) expect(phrase string) {
	if !p.take(phrase) {
		p.fail("expected %s", phrase)
	}
}

// refuse fails with a message if any of the phrases comes next.
func (p *parser) refuse(message string, phrases ...string) {
	if p.sees(phrases...) {
		p.fail("%s", message)
	}
}

func (p *parser) takeName(what string) Name {
	if !p.isName(p.next) {
		p.fail("expected the name of %s; one that is not a plain word goes in double quotes", what)
		return Name{}
	}
	p.next++
	return p.name(p.next - 1)
}

func (p *parser) table() Name {
	name := p.takeName("a table")
	p.refuse("a table has a single name; one that is not a plain word goes in double quotes", ".", "-", "/")
	p.refuse("only the newest version can be changed; leave this out", "VERSION AS OF", "TIMESTAMP AS OF")
	return name
}

// alias reads an optional alias. It returns fallback if there is none, or if the next word is one of the keywords that may follow.
func (p *parser) alias(fallback Name, followers ...string) Name {
	if p.take("AS") || p.isName(p.next) && !p.sees(followers...) {
		return p.takeName("an alias")
	}
	return fallback
}

// path reads a column, and any fields in it.
func (p *parser) path() []Name {
	path := []Name{p.takeName("a column")}
	for p.take(".") {
		path = append(path, p.takeName("a field"))
	}
	return path
}

// list reads items with commas between them.
func (p *parser) list(item func()) {
	for item(); p.take(","); {
		item()
	}
}

// bracketed reads a list in parentheses.
func (p *parser) bracketed(item func()) {
	p.expect("(")
	if p.list(item); !p.take(")") {
		p.fail("expected a comma or )")
	}
}

func (p *parser) columnNames() (names []Name) {
	p.bracketed(func() { names = append(names, p.takeName("a column")) })
	return names
}

// until consumes and returns the tokens before any of the stop phrases or a closing bracket. It skips over brackets and CASE expressions.
func (p *parser) until(what string, stops ...string) Span {
	start := p.next
	for cases := 0; !p.atEnd() && !p.sees(")"); p.next = p.skip(p.next) {
		if cases == 0 && p.sees(stops...) && !p.is(p.next-1, "DISTINCT FROM") {
			break
		}
		if p.sees("CASE") && !p.is(p.next-1, "AS") {
			cases++
		} else if cases > 0 && p.sees("END") {
			cases--
		}
	}
	if p.next == start {
		p.fail("expected %s", what)
		return Span{}
	}
	return p.slice(start, p.next)
}
