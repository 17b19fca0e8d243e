package spelling

import (
	"bytes"
	"errors"
	"time"
	"unicode"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

// Profiler adds values to profiles. It holds buffers, so it is not safe for concurrent use.
type Profiler struct {
	Rules *Rules
	// Row is the number of the current row.
	Row int64

	numbers     numberCandidates
	text, value []byte
}

// Add adds one value to a column's profile.
func (p *Profiler) Add(profile *Profile, text []byte, syntax Syntax) {
	const textMargin = 16
	isText := profile.untyped > profile.typed+textMargin
	switch { // fast paths, which most values take
	case p.Rules.Nulls != nil || p.Rules.pattern != nil || p.Rules.zone != nil:
	case isText && len(text) > longestNull && !IsErrorValue(text):
		profile.addValue(text, syntax)
		return
	case !isText && (syntax == Unquoted || syntax == Typed) && profile.addCommon(text, syntax):
		if profile.Known != nil {
			p.checkFit(profile, text)
		}
		return
	case !isText && syntax == JSONString && profile.Known == nil && profile.addCommonDate(text):
		return
	}
	written := text
	if text = Trim(text); p.isNull(profile, text, syntax) {
		return
	}
	if profile.addValue(written, syntax); isText {
		return
	}
	family := p.addTyped(profile, text, syntax)
	if family != scalar.Text {
		profile.typed++
	} else if profile.untyped++; profile.untyped == 1 {
		profile.inferrer.AddString()
		p.keep(&profile.firstText, text)
	}
	// A JSON string is text, unless it holds a date, NaN or an infinity, which JSON can write in no other way.
	if syntax == JSONString && family != scalar.Temporal && !bytes.HasSuffix(text, []byte("NaN")) && !bytes.Contains(text, []byte("Inf")) {
		profile.evidence |= declaredText
	}
}

// keep stores a value as the example, unless there is one already.
func (p *Profiler) keep(e *Example, text []byte) {
	const enoughBytes = 200
	if e.Text == "" {
		*e = Example{Row: p.Row, Text: string(text[:min(len(text), enoughBytes)])}
	}
}

// addValue counts a value that is not null, and notes how it is quoted.
func (p *Profile) addValue(text []byte, syntax Syntax) {
	switch p.Values++; {
	case syntax == Unquoted || syntax == Typed:
		p.evidence |= unquotedValue | notJustQuoted
	case syntax == Quoted && p.evidence&quotedWord == 0 && !bytes.ContainsFunc(text, mayNeedQuotes):
		p.evidence |= quotedWord
	}
}

func mayNeedQuotes(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }

func (p *Profile) addCommon(text []byte, syntax Syntax) bool {
	if !IsPlainNumber(text) {
		return false
	}
	family, hasPoint := p.inferrer.AddCommon(text)
	if family == scalar.Text {
		return false
	}
	p.Values, p.typed, p.evidence = p.Values+1, p.typed+1, p.evidence|unquotedValue|notJustQuoted
	if hasPoint && syntax == Unquoted {
		p.evidence |= decimalPoint
	} else if !hasPoint {
		p.evidence |= wholeNumber
	}
	return true
}

// addCommonDate adds a JSON string if it is a date or a timestamp in the most common form.
func (p *Profile) addCommonDate(text []byte) bool {
	if len(text) < len(time.DateOnly) || text[len("2026")] != '-' {
		return false
	} else if family, _ := p.inferrer.AddCommon(text); family == scalar.Text {
		return false
	}
	p.Values, p.typed, p.evidence = p.Values+1, p.typed+1, p.evidence|notJustQuoted
	return true
}

func (p *Profiler) isNull(profile *Profile, text []byte, syntax Syntax) bool {
	if IsErrorValue(text) && !p.Rules.NamesNull(text) {
		if profile.errorValues++; syntax != Unquoted && syntax != Typed {
			profile.evidence |= errorAsText
		}
		p.keep(&profile.firstError, text)
		return true
	}
	if len(text) > 0 && p.Rules.Nulls != nil {
		return p.Rules.IsNull(text)
	}
	null := commonNull(text)
	switch {
	case syntax == Quoted:
		profile.quotedNulls |= null
	case null == emptyText && syntax == Unquoted:
		profile.evidence |= unquotedEmpty
	case syntax == Unquoted:
		profile.nulls |= null
	}
	return null != 0
}

// addTyped adds a number, boolean, date or time, and returns its family. For any other value it returns scalar.Text.
func (p *Profiler) addTyped(profile *Profile, text []byte, syntax Syntax) scalar.Family {
	if syntax == Typed && bytes.HasSuffix(text, []byte("ms")) {
		profile.inferrer.AddDuration()
		return scalar.Temporal
	}
	if (p.Rules.pattern != nil && syntax != Typed || p.Rules.zone != nil) && p.addDateTime(profile, text) {
		return scalar.Temporal
	}
	if syntax == Typed {
		return p.addCanonical(profile, &profile.inferrer, text, false)
	}
	if IsPlainNumber(text) {
		family := p.addCanonical(profile, &profile.inferrer, text, false)
		switch {
		case family == scalar.Temporal:
			profile.evidence |= notJustQuoted
		case family == scalar.Number && bytes.IndexByte(text, '.') >= 0:
			profile.evidence |= decimalPoint
		case family == scalar.Number && isDigit(text[len(text)-1]) && !bytes.ContainsAny(text, "eE"):
			profile.evidence |= wholeNumber
		case family == scalar.Boolean:
			profile.notPairs |= findBoolWord(text).notPairs
		}
		if family != scalar.Text {
			return family
		}
	}
	if p.addNumber(profile, text) {
		if !bytes.Equal(text, p.numbers.point.canonical) {
			profile.evidence |= notJustQuoted
		}
		return scalar.Number
	}
	if t := findBoolWord(text); t.canonical != nil {
		sign := sawFalse
		if t.canonical[0] == 't' {
			sign = sawTrue
		}
		profile.evidence, profile.notPairs = profile.evidence|sign|notJustQuoted, profile.notPairs|t.notPairs
		return p.addCanonical(profile, &profile.inferrer, t.canonical, t.isAmbiguous)
	}
	if p.addDateTime(profile, text) {
		return scalar.Temporal
	}
	return scalar.Text
}

func (p *Profiler) addCanonical(profile *Profile, to *scalar.Inferrer, text []byte, isAmbiguous bool) (family scalar.Family) {
	switch {
	case profile.Known == nil:
		if profile.rounded.Text == "" && scalar.IsRounded(text) {
			p.keep(&profile.rounded, text)
		}
	case scalar.IsWhole(profile.Known) && !p.Rules.LooseNumbers && scalar.IsRounded(text):
		return scalar.Number // the value will be refused, and must not widen the column to a float
	case scalar.IsNumber(profile.Known.Kind) && scalar.IsCode(text):
		if text[0] == '+' && bytes.IndexByte(text, '.') >= 0 {
			profile.evidence |= signedFraction
		}
		text = withoutPadding(text)
	}
	if isAmbiguous {
		family = to.AddAmbiguous(text)
	} else {
		family = to.Add(text)
	}
	if profile.Known != nil && family != scalar.Text && to == &profile.inferrer {
		p.checkFit(profile, text)
	}
	return family
}

func (p *Profiler) checkFit(profile *Profile, canonical []byte) {
	var err error
	if p.value, err = scalar.Parse(p.value[:0], profile.Known, canonical); errors.Is(err, scalar.ErrRange) || errors.Is(err, scalar.ErrDigits) {
		profile.evidence |= tooNarrow
	}
}

func (p *Profiler) addNumber(profile *Profile, text []byte) bool {
	p.numbers.read(text)
	if p.numbers.differ() {
		if profile.Known != nil {
			p.checkFit(profile, p.numbers.with(p.Rules.decimalMark).canonical)
		}
		p.addCanonical(profile, &profile.byMark[0], p.numbers.point.canonical, false)
		return p.addCanonical(profile, &profile.byMark[1], p.numbers.comma.canonical, false) != scalar.Text
	}
	n, sign := p.numbers.only()
	if n.canonical == nil || p.addCanonical(profile, &profile.inferrer, n.canonical, n.isAmbiguous()) != scalar.Number {
		return false
	}
	profile.evidence |= sign
	return true
}

func (p *Profiler) addDateTime(profile *Profile, text []byte) bool {
	t, ok := p.Rules.scanDateTime(text)
	if !ok {
		return false
	}
	sign, arrangement, hasShortYear := t.orderEvidence(), p.Rules.orderFor(&t), t.shortYear
	if hasShortYear && arrangement == unknownOrder {
		if t.swappable && t.separator != "/" && len(text) < len("01.02.26") { // 1.2.26 is more likely a version
			return false
		}
		arrangement, sign = t.possibleOrders(p.Rules)
	}
	if arrangement == unknownOrder && t.month > 12 {
		arrangement = monthFirst
	}
	if t.swappable && t.separator[0] == '.' {
		sign |= dottedDate
	}
	t.arrange(arrangement, p.Rules.firstYear())
	t.zoned = t.zoned && p.Rules.zone == nil // Rules.Type gives all the values the user's zone
	var err error
	if p.text, err = t.appendTo(p.text[:0], nil); err != nil {
		return false
	}
	if hasShortYear {
		p.keep(&profile.shortYear, text)
		profile.addYears(t.year, t.year)
	}
	profile.evidence |= sign | notJustQuoted
	return p.addCanonical(profile, &profile.inferrer, p.text, !t.hasDate && !t.hasSeconds) != scalar.Text
}

// Family returns the type family of a single value, with no evidence from other values.
func (p *Profiler) Family(text []byte, syntax Syntax) scalar.Family {
	var profile Profile
	p.Add(&profile, text, syntax)
	profile.inferrer.Merge(&profile.byMark[0])
	switch kind := profile.inferrer.Type().Kind; {
	case kind == schema.Bool:
		return scalar.Boolean
	case scalar.IsNumber(kind):
		return scalar.Number
	case kind == schema.String || kind == schema.Null:
		return scalar.Text
	}
	return scalar.Temporal
}
