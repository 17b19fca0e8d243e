package spelling

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"time"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

// ColumnFormat holds the conventions by which one column of one file is read.
type ColumnFormat struct {
	rules          *Rules
	decimalMark    byte      // 0 if unknown
	trustsPoint    bool      // 1.234 has a decimal point
	isPointAssumed bool      // trustsPoint is a default, with no evidence in the file
	order          dateOrder // from the file's dates, not from the user
	quotesAll      bool
	textNulls      nullSet // the null words that are null in a text column too
	heldNulls      nullSet
	fileNulls      nullSet // the null words in the file's typed columns
	takesPlus      bool    // the column has values like +5.2, so +5 is a number and not a code
	errorsAreNull  bool    // a spreadsheet's error value is null in a text column too
}

// IsNull reports whether a text means null in a column of the given kind.
func (f *ColumnFormat) IsNull(kind schema.Kind, text []byte, syntax Syntax) bool {
	if syntax == Quoted && f.quotesAll {
		syntax = Unquoted
	}
	switch {
	case syntax == Typed:
		return IsErrorValue(text) || f.rules.NamesNull(text)
	case !scalar.IsBytes(kind):
		text = Trim(text)
		return f.rules.IsNull(text) || f.rules.Nulls == nil && !kind.IsFloat() && bytes.EqualFold(text, []byte("NaN"))
	case f.errorsAreNull && syntax == Unquoted && IsErrorValue(Trim(text)):
		return true
	case len(text) == 0:
		return syntax == Unquoted || syntax == Quoted && f.textNulls&emptyText != 0
	case string(text) == `\N`:
		return syntax == Unquoted
	case f.rules.Nulls != nil:
		return syntax != Quoted && f.rules.NamesNull(text)
	}
	return syntax == Unquoted && commonNull(text)&f.textNulls != 0
}

// Parser parses values under any ColumnFormat. It holds buffers, so it is not safe for concurrent use.
type Parser struct {
	numbers numberCandidates
	text    []byte
}

// Parse appends the value of a text that is not null. Its error quotes the text and gives the cause and advice.
func (p *Parser) Parse(dst []byte, f *ColumnFormat, t *schema.Type, text []byte, syntax Syntax) ([]byte, error) {
	canonical, err := p.normalize(f, t, text, syntax)
	if ambiguity, isAmbiguous := errors.AsType[ambiguityError](err); isAmbiguous {
		return dst, fmt.Errorf("the value %.80q is ambiguous: %w", text, ambiguity)
	}
	if err == nil {
		if f.takesPlus && !scalar.IsWhole(t) && scalar.IsNumber(t.Kind) && scalar.IsCode(canonical) {
			canonical = bytes.TrimPrefix(canonical, []byte("+"))
		}
		if err := f.rules.CheckNumeral(t, canonical, text); err != nil {
			return dst, err
		}
		dst, err = scalar.Parse(dst, t, canonical)
	}
	if err != nil {
		return dst, scalar.ValueError(text, t, err)
	}
	return dst, nil
}

// ambiguityError says what a value may mean, and which option resolves that.
type ambiguityError string

func (a ambiguityError) Error() string { return string(a) }

// normalize returns the canonical form of a text. A text that has none is returned unchanged, for scalar.Parse to refuse.
func (p *Parser) normalize(f *ColumnFormat, t *schema.Type, text []byte, syntax Syntax) (canonical []byte, err error) {
	if scalar.IsBytes(t.Kind) {
		return text, nil
	}
	switch text = Trim(text); {
	case t.Kind == schema.Bool:
		canonical = normalizeBool(text)
	case scalar.IsNumber(t.Kind) && syntax != Typed:
		canonical, err = p.number(f, t, text)
	case t.Kind == schema.Duration:
		canonical = normalizeDuration(p.text[:0], text)
	case t.Kind == schema.Date || t.Kind == schema.Timestamp || t.Kind == schema.Time:
		canonical, err = p.dateTime(f, t, text, syntax)
	}
	if canonical == nil {
		return text, err
	}
	return canonical, err
}

func (p *Parser) number(f *ColumnFormat, t *schema.Type, text []byte) ([]byte, error) {
	r := &p.numbers
	if r.read(text); r.differ() {
		trustsPoint := f.trustsPoint && (!f.isPointAssumed || !t.Kind.IsInteger())
		if hasPoint := r.point.hasFraction; hasPoint && !trustsPoint || !hasPoint && f.decimalMark == 0 {
			return nil, ambiguityError(fmt.Sprintf("it is %s with a decimal point and %s with a decimal comma, and the file may use either; "+
				"settle it with --decimal . or --decimal ,", r.point.canonical, r.comma.canonical))
		}
		return r.with(f.decimalMark).canonical, nil
	}
	n, _ := r.only()
	if mark := f.rules.decimalMark; mark != 0 && n.canonical != nil && r.with(mark).canonical == nil {
		return nil, fmt.Errorf("the decimal mark is set to %q", mark)
	}
	return n.canonical, nil
}

var packedDate = pattern("%Y%m%d")

func (p *Parser) dateTime(f *ColumnFormat, t *schema.Type, text []byte, syntax Syntax) (_ []byte, err error) {
	found, ok := f.rules.scanDateTime(text)
	if syntax == Typed && bytes.IndexByte(text, '-') >= 0 {
		found, ok = scanDateTime(text)
	}
	if !ok {
		if found, ok = packedDate.scan(text); !ok {
			return nil, nil
		}
	}
	arrangement := f.rules.orderFor(&found)
	if arrangement == unknownOrder {
		if arrangement, err = f.orderOf(&found); err != nil {
			return nil, err
		}
	}
	found.arrange(arrangement, f.rules.firstYear())
	zone := f.rules.zone
	if t.Zone == "" {
		zone = nil
	}
	p.text, err = found.appendTo(p.text[:0], zone)
	return p.text, err
}

// orderOf chooses a date's order when the user has not given one.
func (f *ColumnFormat) orderOf(t *dateTime) (dateOrder, error) {
	switch {
	case t.shortYear:
		return 0, ambiguityError("its year has two digits; settle the order with --date-format dmy, mdy or ymd" + f.rules.centuryAdvice())
	case !t.swappable || t.day > 12 || t.day == t.month:
		return dayFirst, nil
	case t.month > 12:
		return monthFirst, nil
	case f.order == dayFirst || f.order == monthFirst:
		return f.order, nil
	case f.order == mixedOrder:
		return 0, ambiguityError("the file has dates with the day first and with the month first; correct them, and settle it with --date-format dmy or mdy")
	case t.separator[0] == '.': // no locale writes the month first with dots
		return dayFirst, nil
	}
	return 0, ambiguityError("its day or its month may come first, and no other date in the file tells; settle it with --date-format dmy or --date-format mdy")
}

// ParseProvisional combines Parse and IsNull for incremental validation, where later rows may still change the
// ColumnFormat. It fails only if the text is invalid under every format. It gives null only if the text is null under every
// format or can be nothing else. The value is therefore a possible one, and not always the one that the write will store.
func (p *Parser) ParseProvisional(dst []byte, rules *Rules, t *schema.Type, text []byte, syntax Syntax) (_ []byte, isNull bool, err error) {
	format := ColumnFormat{rules: rules, decimalMark: rules.decimalMark, trustsPoint: true, takesPlus: true, order: dayFirst}
	if format.IsNull(t.Kind, text, syntax) {
		return dst, true, nil
	}
	if rules.decimalMark == 0 {
		format.decimalMark = '.'
	}
	value, err := p.Parse(dst, &format, t, text, syntax)
	if err == nil {
		return value, false, nil
	}
	// One more try covers all the alternatives, as a text depends on only one of the decimal mark, the date order and the null words.
	format.order, format.textNulls, format.quotesAll = monthFirst, ^nullSet(0), true
	if rules.decimalMark == 0 {
		format.decimalMark = ','
	}
	if value, otherErr := p.Parse(dst, &format, t, text, syntax); otherErr == nil {
		return value, false, nil
	}
	if format.IsNull(t.Kind, text, syntax) {
		return dst, true, nil
	}
	return dst, false, err
}

var durationForm = base.LazyRegexp(`^(?:(-?\d{1,9}) days?(?:$|,? ))?(?:([+-]?)(\d{1,9}):([0-5]\d):([0-5]\d)(?:[.,](\d{1,9}))?)?$`)

// normalizeDuration returns the canonical form of 26:30:00, or of 1 days 02:30:00 as pandas, Python and
// PostgreSQL write it. It returns nil for any other text.
func normalizeDuration(dst, text []byte) []byte {
	parts := durationForm().FindStringSubmatch(string(text))
	if parts == nil {
		return nil
	}
	value := func(digits string) int64 {
		n, _ := strconv.ParseInt(digits, 10, 64) // an absent part is 0
		return n
	}
	seconds, nanos := 3600*value(parts[3])+60*value(parts[4])+value(parts[5]), value((parts[6] + "000000000")[:9])
	if parts[2] == "-" {
		seconds, nanos = -seconds, -nanos
	}
	seconds += 24 * 3600 * value(parts[1])
	length := time.Unix(seconds, nanos) // carries between the two parts, whose signs may differ
	if length.Unix() < 0 {
		dst, length = append(dst, '-'), time.Unix(-seconds, -nanos)
	}
	return fmt.Appendf(dst, "%d.%09ds", length.Unix(), length.Nanosecond())
}
