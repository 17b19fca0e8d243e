package sqltext

import (
	"cmp"
	"slices"
	"strings"
)

// Text is SQL that is put together from our own words and the user's.
type Text struct {
	sql    strings.Builder
	pieces []piece
	// resolve returns the SQL for the rows of a TableRef.
	resolve func(TableRef) (string, error)
	err     error
}

// piece records where a run of the user's text has been put in a Text.
type piece struct {
	start    int // in the Text
	fragment *Fragment
	from     int // in the fragment
	size     int // 0 if other SQL has replaced the user's text
}

// Build joins parts, each of which is a string of SQL, a Span, or a slice of such parts.
func Build(resolve func(TableRef) (string, error), parts ...any) (*Text, error) {
	t := &Text{resolve: resolve}
	t.add(parts)
	return t, t.err
}

// Join puts commas between parts.
func Join(parts []any) (joined []any) {
	for i, part := range parts {
		if i > 0 {
			joined = append(joined, ", ")
		}
		joined = append(joined, part)
	}
	return joined
}

func (t *Text) String() string { return t.sql.String() }

func (t *Text) add(parts []any) {
	for _, part := range parts {
		switch part := part.(type) {
		case Span:
			t.addSpan(part)
		case []any:
			t.add(part)
		default:
			t.sql.WriteString(part.(string))
		}
	}
}

// addSpan appends a span, and replaces each TableRef in it. Comments and spaces between tokens become one space,
// but a line break stays, since it joins two string literals.
func (t *Text) addSpan(s Span) {
	for i := 0; i < len(s.tokens) && t.err == nil; {
		at := s.tokens[i]
		if i > 0 && s.tokens[i-1].end < at.start {
			gap := " "
			if strings.Contains(s.fragment.Text[s.tokens[i-1].end:at.start], "\n") {
				gap = "\n"
			}
			t.sql.WriteString(gap)
		}
		put, text, next := piece{start: t.sql.Len(), fragment: s.fragment, from: int(at.start)}, s.text(i), i+1
		switch ref, end, err := s.tableRef(i); {
		case err != nil:
			t.err = err
		case end > i:
			text, err = t.resolve(ref)
			t.err, next = ref.At.Blame(err), end
		case text[0] == '`':
			text = Quote(s.unquoted(i))
		default:
			put.size = len(text)
		}
		t.put(put, text)
		i = next
	}
}

func (t *Text) put(p piece, text string) {
	t.sql.WriteString(text)
	if n := len(t.pieces) - 1; n >= 0 && p.size > 0 {
		if last := &t.pieces[n]; last.size > 0 && last.fragment == p.fragment && p.start-last.start == p.from-last.from && p.start <= last.start+last.size+1 {
			last.size = p.start + p.size - last.start
			return
		}
	}
	t.pieces = append(t.pieces, p)
}

// Blame makes an error at an offset in the text point at the user's words there, or else at the end of the user's words before it.
func (t *Text) Blame(offset int, err error) error {
	i, isStart := slices.BinarySearchFunc(t.pieces, offset, func(p piece, offset int) int { return cmp.Compare(p.start, offset) })
	if !isStart {
		i--
	}
	if i < 0 {
		return err
	}
	p := t.pieces[i]
	return p.fragment.errorAt(p.from+min(offset-p.start, p.size), err)
}

// IsUserText reports whether a byte of the text comes from the user.
func (t *Text) IsUserText(offset int) bool {
	return slices.ContainsFunc(t.pieces, func(p piece) bool { return p.start <= offset && offset < p.start+max(p.size, 1) })
}
