package spelling

import (
	"bytes"
	"errors"
	"unicode"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

// Observer adds values to Clues. It is for one goroutine.
type Observer struct {
	Rules *Rules
	// Row is the number of the row that the values are from.
	Row int64

	numbers     readings
	text, value []byte
}

// Add takes in one value.
func (o *Observer) Add(c *Clues, text []byte, origin Origin) {
	const patience = 16
	isText := c.untyped > c.typed+patience
	switch { // most values of most files end here
	case o.Rules.nulls != nil || o.Rules.pattern != nil || o.Rules.zone != nil:
	case isText && len(text) > longestNull && !IsErrorValue(text):
		c.addValue(text, origin)
		return
	case !isText && (origin == Bare || origin == Exact) && c.addUsual(text, origin):
		if c.Known != nil {
			o.checkFit(c, text)
		}
		return
	}
	written := text
	if text = Trim(text); o.isNull(c, text, origin) {
		return
	}
	if c.addValue(written, origin); isText {
		return
	}
	family := o.addTyped(c, text, origin)
	if family != scalar.Text {
		c.typed++
	} else if c.untyped++; c.untyped == 1 {
		c.guess.AddString()
		o.keep(&c.odd, text)
	}
	// JSON has no other way to write a date, NaN or an infinity.
	if origin == String && family != scalar.Temporal && !bytes.HasSuffix(text, []byte("NaN")) && !bytes.Contains(text, []byte("Inf")) {
		c.signs |= declaredText
	}
}

// keep makes a value the example, unless there is one.
func (o *Observer) keep(e *Example, text []byte) {
	const enoughBytes = 200
	if e.Text == "" {
		*e = Example{Row: o.Row, Text: string(text[:min(len(text), enoughBytes)])}
	}
}

// addValue counts a value that is not null, and notes how it is quoted.
func (c *Clues) addValue(text []byte, origin Origin) {
	switch c.values++; {
	case origin == Bare || origin == Exact:
		c.signs |= bareValue | notJustQuoted
	case origin == Quoted && c.signs&quotedWord == 0 && !bytes.ContainsFunc(text, mayNeedQuotes):
		c.signs |= quotedWord
	}
}

func mayNeedQuotes(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }

func (c *Clues) addUsual(text []byte, origin Origin) bool {
	if !IsPlainNumber(text) {
		return false
	}
	family, hasPoint := c.guess.AddCommon(text)
	if family == scalar.Text {
		return false
	}
	c.values, c.typed, c.signs = c.values+1, c.typed+1, c.signs|bareValue|notJustQuoted
	if hasPoint && origin == Bare {
		c.signs |= decimalPoint
	} else if !hasPoint {
		c.signs |= wholeNumber
	}
	return true
}

func (o *Observer) isNull(c *Clues, text []byte, origin Origin) bool {
	if IsErrorValue(text) && !o.Rules.NamesNull(text) {
		if c.errorValues++; origin != Bare && origin != Exact {
			c.signs |= errorAsText
		}
		o.keep(&c.failed, text)
		return true
	}
	if len(text) > 0 && o.Rules.nulls != nil {
		return o.Rules.IsNull(text)
	}
	null := usualNull(text)
	switch {
	case origin == Quoted:
		c.quotedNulls |= null
	case null == emptyText && origin == Bare:
		c.signs |= bareEmpty
	case origin == Bare:
		c.nulls |= null
	}
	return null != 0
}

// addTyped adds a value, unless it is just words.
func (o *Observer) addTyped(c *Clues, text []byte, origin Origin) scalar.Family {
	if origin == Exact && bytes.HasSuffix(text, []byte("ms")) {
		c.guess.AddDuration()
		return scalar.Temporal
	}
	if (o.Rules.pattern != nil && origin != Exact || o.Rules.zone != nil) && o.addStamp(c, text) {
		return scalar.Temporal
	}
	if origin == Exact {
		return o.addCanonical(c, &c.guess, text, false)
	}
	if IsPlainNumber(text) {
		family := o.addCanonical(c, &c.guess, text, false)
		switch {
		case family == scalar.Temporal:
			c.signs |= notJustQuoted
		case family == scalar.Number && bytes.IndexByte(text, '.') >= 0:
			c.signs |= decimalPoint
		case family == scalar.Number && isDigit(text[len(text)-1]) && !bytes.ContainsAny(text, "eE"):
			c.signs |= wholeNumber
		case family == scalar.Boolean:
			c.notPairs |= respellTruth(text).foreignTo
		}
		if family != scalar.Text {
			return family
		}
	}
	if o.addNumber(c, text) {
		if !bytes.Equal(text, o.numbers.point.canonical) {
			c.signs |= notJustQuoted
		}
		return scalar.Number
	}
	if t := respellTruth(text); t.canonical != nil {
		sign := sawFalse
		if t.canonical[0] == 't' {
			sign = sawTrue
		}
		c.signs, c.notPairs = c.signs|sign|notJustQuoted, c.notPairs|t.foreignTo
		return o.addCanonical(c, &c.guess, t.canonical, t.isDoubtful)
	}
	if o.addStamp(c, text) {
		return scalar.Temporal
	}
	return scalar.Text
}

func (o *Observer) addCanonical(c *Clues, to *scalar.Inferrer, text []byte, isDoubtful bool) (family scalar.Family) {
	switch {
	case c.Known == nil:
		if c.rounded.Text == "" && scalar.IsRounded(text) {
			o.keep(&c.rounded, text)
		}
	case scalar.IsWhole(c.Known) && !o.Rules.looseNumbers && scalar.IsRounded(text):
		return scalar.Number // it is refused, and must not widen the column to a float
	case scalar.IsNumber(c.Known.Kind) && scalar.IsCode(text):
		if text[0] == '+' && bytes.IndexByte(text, '.') >= 0 {
			c.signs |= signedFraction
		}
		text = withoutPadding(text)
	}
	if isDoubtful {
		family = to.AddAmbiguous(text)
	} else {
		family = to.Add(text)
	}
	if c.Known != nil && family != scalar.Text && to == &c.guess {
		o.checkFit(c, text)
	}
	return family
}

func (o *Observer) checkFit(c *Clues, canonical []byte) {
	var err error
	if o.value, err = scalar.Parse(o.value[:0], c.Known, canonical); errors.Is(err, scalar.ErrRange) || errors.Is(err, scalar.ErrDigits) {
		c.signs |= tooNarrow
	}
}

func (o *Observer) addNumber(c *Clues, text []byte) bool {
	o.numbers.read(text)
	if o.numbers.differ() {
		if c.Known != nil {
			o.checkFit(c, o.numbers.with(o.Rules.mark).canonical)
		}
		o.addCanonical(c, &c.byMark[0], o.numbers.point.canonical, false)
		return o.addCanonical(c, &c.byMark[1], o.numbers.comma.canonical, false) != scalar.Text
	}
	n, sign := o.numbers.only()
	if n.canonical == nil || o.addCanonical(c, &c.guess, n.canonical, n.isDoubtful()) != scalar.Number {
		return false
	}
	c.signs |= sign
	return true
}

func (o *Observer) addStamp(c *Clues, text []byte) bool {
	t, ok := o.Rules.scanStamp(text)
	if !ok {
		return false
	}
	sign, arrangement, hasShortYear := t.sign(), o.Rules.orderFor(&t), t.shortYear
	if hasShortYear && arrangement == unknownOrder {
		if t.swappable && t.separator != "/" && len(text) < len("01.02.26") { // 1.2.26 is more likely a version
			return false
		}
		arrangement, sign = t.possibleOrders(o.Rules)
	}
	if arrangement == unknownOrder && t.month > 12 {
		arrangement = monthFirst
	}
	if t.swappable && t.separator[0] == '.' {
		sign |= dottedDate
	}
	t.arrange(arrangement, o.Rules.firstYear())
	t.zoned = t.zoned && o.Rules.zone == nil // Rules.Type gives them all that zone
	var err error
	if o.text, err = t.appendTo(o.text[:0], nil); err != nil {
		return false
	}
	if hasShortYear {
		o.keep(&c.shortYear, text)
		c.addYears(t.year, t.year)
	}
	c.signs |= sign | notJustQuoted
	return o.addCanonical(c, &c.guess, o.text, !t.hasDate && !t.hasSeconds) != scalar.Text
}

// orderFor returns the order that the user has given, if a date can have it.
func (r *Rules) orderFor(t *stamp) order {
	if r.order == yearFirst && !t.shortYear {
		return unknownOrder
	}
	return r.order
}

func (r *Rules) scanStamp(text []byte) (stamp, bool) {
	if t, ok := r.pattern.scan(text); ok {
		return t, true
	}
	return scanStamp(text)
}

// Family returns the sort of thing that a text spells by itself.
func (o *Observer) Family(text []byte, origin Origin) scalar.Family {
	var c Clues
	o.Add(&c, text, origin)
	c.guess.Merge(&c.byMark[0])
	switch kind := c.guess.Type().Kind; {
	case kind == schema.Bool:
		return scalar.Boolean
	case scalar.IsNumber(kind):
		return scalar.Number
	case kind == schema.String || kind == schema.Null:
		return scalar.Text
	}
	return scalar.Temporal
}
