package spelling

import (
	"bytes"
	"errors"
	"fmt"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

// Style is how to read one column of one file.
type Style struct {
	rules          *Rules
	mark           byte  // 0 if nothing settles it
	trustsPoint    bool  // 1.234 is not in doubt
	isPointAssumed bool  // and not shown by the file
	order          order // as the file shows it
	quotesAll      bool
	textNulls      nullSet // those that are null in text too
	heldNulls      nullSet
	fileNulls      nullSet // those of the file's typed columns
	takesPlus      bool    // +5 stands beside values like +5.2, and so is no code
	errorsAreNull  bool    // in text too
}

// IsNull reports whether a text means null in a column of some kind.
func (s *Style) IsNull(kind schema.Kind, text []byte, origin Origin) bool {
	if origin == Quoted && s.quotesAll {
		origin = Bare
	}
	switch {
	case origin == Exact:
		return IsErrorValue(text) || s.rules.NamesNull(text)
	case !scalar.IsBytes(kind):
		text = Trim(text)
		return s.rules.IsNull(text) || s.rules.nulls == nil && !kind.IsFloat() && bytes.EqualFold(text, []byte("NaN"))
	case s.errorsAreNull && origin == Bare && IsErrorValue(Trim(text)):
		return true
	case len(text) == 0:
		return origin == Bare || origin == Quoted && s.textNulls&emptyText != 0
	case string(text) == `\N`:
		return origin == Bare
	case s.rules.nulls != nil:
		return origin != Quoted && s.rules.NamesNull(text)
	}
	return origin == Bare && usualNull(text)&s.textNulls != 0
}

// Parser reads values in any Style. It is for one goroutine.
type Parser struct {
	numbers readings
	text    []byte
}

// Parse appends the value of a text that is not null. Its error names the text, the cause and the way out.
func (p *Parser) Parse(dst []byte, s *Style, t *schema.Type, text []byte, origin Origin) ([]byte, error) {
	canonical, err := p.respell(s, t, text, origin)
	if doubt, isDoubt := errors.AsType[ambiguity](err); isDoubt {
		return dst, fmt.Errorf("the value %.80q is ambiguous: %w", text, doubt)
	}
	if err == nil {
		if s.takesPlus && !scalar.IsWhole(t) && scalar.IsNumber(t.Kind) && scalar.IsCode(canonical) {
			canonical = bytes.TrimPrefix(canonical, []byte("+"))
		}
		if err := s.rules.CheckNumeral(t, canonical, text); err != nil {
			return dst, err
		}
		dst, err = scalar.Parse(dst, t, canonical)
	}
	if err != nil {
		return dst, scalar.ValueError(text, t, err)
	}
	return dst, nil
}

// ambiguity says what a value may mean, and what would settle it.
type ambiguity string

func (a ambiguity) Error() string { return string(a) }

// respell returns the text as scalar spells it, or else as it is, for scalar to refuse.
func (p *Parser) respell(s *Style, t *schema.Type, text []byte, origin Origin) (canonical []byte, err error) {
	if scalar.IsBytes(t.Kind) {
		return text, nil
	}
	switch text = Trim(text); {
	case t.Kind == schema.Bool:
		canonical = respellSwitch(text)
	case scalar.IsNumber(t.Kind) && origin != Exact:
		canonical, err = p.number(s, t, text)
	case t.Kind == schema.Duration:
		canonical = respellDuration(p.text[:0], text)
	case t.Kind == schema.Date || t.Kind == schema.Timestamp || t.Kind == schema.Time:
		canonical, err = p.stamp(s, t, text, origin)
	}
	if canonical == nil {
		return text, err
	}
	return canonical, err
}

func (p *Parser) number(s *Style, t *schema.Type, text []byte) ([]byte, error) {
	r := &p.numbers
	if r.read(text); r.differ() {
		trustsPoint := s.trustsPoint && (!s.isPointAssumed || !t.Kind.IsInteger())
		if hasPoint := r.point.hasFraction; hasPoint && !trustsPoint || !hasPoint && s.mark == 0 {
			return nil, ambiguity(fmt.Sprintf("it is %s with a decimal point and %s with a decimal comma, and the file may use either; "+
				"settle it with --decimal . or --decimal ,", r.point.canonical, r.comma.canonical))
		}
		return r.with(s.mark).canonical, nil
	}
	n, _ := r.only()
	if mark := s.rules.mark; mark != 0 && n.canonical != nil && r.with(mark).canonical == nil {
		return nil, fmt.Errorf("the decimal mark is set to %q", mark)
	}
	return n.canonical, nil
}

var packedDate = pattern("%Y%m%d")

func (p *Parser) stamp(s *Style, t *schema.Type, text []byte, origin Origin) (_ []byte, err error) {
	found, ok := s.rules.scanStamp(text)
	if origin == Exact && bytes.IndexByte(text, '-') >= 0 {
		found, ok = scanStamp(text)
	}
	if !ok {
		if found, ok = packedDate.scan(text); !ok {
			return nil, nil
		}
	}
	arrangement := s.rules.orderFor(&found)
	if arrangement == unknownOrder {
		if arrangement, err = s.orderOf(&found); err != nil {
			return nil, err
		}
	}
	found.arrange(arrangement, s.rules.firstYear())
	zone := s.rules.zone
	if t.Zone == "" {
		zone = nil
	}
	p.text, err = found.appendTo(p.text[:0], zone)
	return p.text, err
}

// orderOf arranges a date when the user has not said how.
func (s *Style) orderOf(t *stamp) (order, error) {
	switch {
	case t.shortYear:
		return 0, ambiguity("its year has two digits; settle the order with --date-format dmy, mdy or ymd" + s.rules.centuryAdvice())
	case !t.swappable || t.day > 12 || t.day == t.month:
		return dayFirst, nil
	case t.month > 12:
		return monthFirst, nil
	case s.order == dayFirst || s.order == monthFirst:
		return s.order, nil
	case s.order == mixedOrder:
		return 0, ambiguity("the file has dates with the day first and with the month first; correct them, and settle it with --date-format dmy or mdy")
	case t.separator[0] == '.': // nobody puts the month first with points
		return dayFirst, nil
	}
	return 0, ambiguity("its day or its month may come first, and no other date in the file tells; settle it with --date-format dmy or --date-format mdy")
}

// ParseUnsettled is Parse and IsNull for a text in a file whose later rows may yet settle its style.
// It fails only if the text is wrong in every style, and gives null only if it is null in every style or can be nothing else.
// So the value is one that the text may have, and not always the one that it will have.
func (p *Parser) ParseUnsettled(dst []byte, rules *Rules, t *schema.Type, text []byte, origin Origin) (_ []byte, isNull bool, err error) {
	style := Style{rules: rules, mark: rules.mark, trustsPoint: true, takesPlus: true, order: dayFirst}
	if style.IsNull(t.Kind, text, origin) {
		return dst, true, nil
	}
	if rules.mark == 0 {
		style.mark = '.'
	}
	value, err := p.Parse(dst, &style, t, text, origin)
	if err == nil {
		return value, false, nil
	}
	// A text depends on the decimal mark, the order of dates or the spelling of null, never on two of them.
	style.order, style.textNulls, style.quotesAll = monthFirst, ^nullSet(0), true
	if rules.mark == 0 {
		style.mark = ','
	}
	if value, otherErr := p.Parse(dst, &style, t, text, origin); otherErr == nil {
		return value, false, nil
	}
	if style.IsNull(t.Kind, text, origin) {
		return dst, true, nil
	}
	return dst, false, err
}
