package scalar

import (
	"bytes"
	"strings"

	"lakefs-mount/schema"
)

// Family is the sort of thing that a text spells.
type Family uint8

// The families.
const (
	Text Family = iota // nothing but a string holds it
	Boolean
	Number
	Temporal
)

// Inferrer finds the narrowest type that holds every text it is shown, with no loss.
type Inferrer struct {
	seen, ruledOut     candidates
	wholeDigits, scale int
}

type candidates uint32

const (
	asBool candidates = 1 << iota
	asInt64
	asUint64
	asBigInteger
	asFloat
	asDecimal
	asDate
	asMicros
	asNanos
	asZonedMicros
	asZonedNanos
	asTimeMicros
	asTimeNanos
	asDuration
	asString
	doubtful // such values are words, unless a sure one stands beside them
	whole    // written with no point and no sign in an exponent
	codeLike // whole, but with an exponent, as 12E45 is
)

var guessOrder = []struct {
	candidate candidates
	result    schema.Type
}{
	{asBool, schema.Type{Kind: schema.Bool}},
	{asInt64, schema.Type{Kind: schema.Int64}},
	{asUint64, schema.Type{Kind: schema.Uint64}},
	{asBigInteger, schema.Type{Kind: schema.Decimal}},
	{asFloat, schema.Type{Kind: schema.Float64}},
	{asDecimal, schema.Type{Kind: schema.Decimal}},
	{asDate, schema.Type{Kind: schema.Date}},
	{asMicros, schema.Type{Kind: schema.Timestamp, Unit: schema.Micro}},
	{asNanos, schema.Type{Kind: schema.Timestamp, Unit: schema.Nano}},
	{asZonedMicros, schema.Type{Kind: schema.Timestamp, Unit: schema.Micro, Zone: "UTC"}},
	{asZonedNanos, schema.Type{Kind: schema.Timestamp, Unit: schema.Nano, Zone: "UTC"}},
	{asTimeMicros, schema.Type{Kind: schema.Time, Unit: schema.Micro}},
	{asTimeNanos, schema.Type{Kind: schema.Time, Unit: schema.Nano}},
	{asDuration, schema.Type{Kind: schema.Duration, Unit: schema.Milli}},
}

func candidateFor(t *schema.Type) (candidate candidates) {
	for _, option := range guessOrder {
		if r := option.result; r.Kind == t.Kind && r.Unit == t.Unit && (r.Zone == "") == (t.Zone == "") {
			if candidate = option.candidate; t.Scale == 0 {
				break
			}
		}
	}
	return candidate
}

// Add takes in the text of one value, unless that is Words.
func (g *Inferrer) Add(text []byte) Family { return g.add(text, 0) }

// AddCommon is a quicker Add for short numbers and for dates and timestamps in whole seconds. It returns Words for all else.
func (g *Inferrer) AddCommon(text []byte) (_ Family, hasPoint bool) {
	if len(text) >= dateLength && text[4] == '-' {
		if seconds, ok := scanUsualMoment(text); ok {
			g.allow(classifyMoment(moment{seconds: seconds, hasTime: len(text) > dateLength}))
			return Temporal, false
		}
	} else if n, ok := scanShort(text); ok {
		g.allow(g.classifyShort(n))
		return Number, n.scale > 0
	}
	return Text, false
}

// AddOrString takes in the text of one value, whatever it is.
func (g *Inferrer) AddOrString(text []byte) {
	if g.Add(text) == Text {
		g.AddString()
	}
}

// AddAmbiguous is Add for a value that counts only beside one that is not doubtful.
func (g *Inferrer) AddAmbiguous(text []byte) Family { return g.add(text, doubtful) }

// ConfirmAmbiguous ends the doubt about the values so far.
func (g *Inferrer) ConfirmAmbiguous() { g.ruledOut |= doubtful }

// AddString takes in a value that is known to be a string, whatever it looks like.
func (g *Inferrer) AddString() { g.allow(0) }

// AddDuration takes in a duration of whole milliseconds. No text is taken for one, as 90s may be a decade.
func (g *Inferrer) AddDuration() { g.allow(asDuration) }

// Merge takes in all that another guess has.
func (g *Inferrer) Merge(other *Inferrer) {
	g.seen, g.ruledOut = g.seen|other.seen, g.ruledOut|other.ruledOut
	g.wholeDigits, g.scale = max(g.wholeDigits, other.wholeDigits), max(g.scale, other.scale)
}

func (g *Inferrer) add(text []byte, extra candidates) Family {
	fits, family := g.classify(text)
	if fits == 0 {
		return Text
	}
	g.allow(fits | extra)
	return family
}

func (g *Inferrer) allow(fits candidates) {
	g.seen |= fits | asString
	g.ruledOut |= ^(fits | asString)
}

// Type returns the result, which is Null if there were no values.
func (g *Inferrer) Type() schema.Type {
	if g.seen == 0 {
		return schema.Type{Kind: schema.Null}
	}
	if g.seen&codeLike != 0 && g.ruledOut&whole == 0 {
		return schema.Type{Kind: schema.String}
	}
	for _, option := range guessOrder {
		if g.ruledOut&option.candidate != 0 || g.ruledOut&doubtful == 0 {
			continue
		}
		t := option.result
		if t.Kind == schema.Decimal {
			if g.wholeDigits+g.scale > schema.MaxPrecision {
				break
			}
			t.Precision, t.Scale = schema.MaxPrecision, g.scale
		}
		return t
	}
	return schema.Type{Kind: schema.String}
}

// HasOnlyWholeNumbers reports that no value so far has a fraction other than zero.
func (g *Inferrer) HasOnlyWholeNumbers() bool { return g.scale == 0 }

// Decimal returns the narrowest decimal that holds the values, if there is one.
func (g *Inferrer) Decimal() (schema.Type, bool) {
	t := schema.Type{Kind: schema.Decimal, Precision: max(1, g.wholeDigits+g.scale), Scale: g.scale}
	return t, g.ruledOut&asDecimal == 0 && t.Precision <= schema.MaxPrecision
}

func (g *Inferrer) classify(text []byte) (candidates, Family) {
	if len(text) >= dateLength && text[4] == '-' {
		if m, ok := parseMoment(text); ok {
			return classifyMoment(m), Temporal
		}
	}
	var buffer [24]byte
	if n, ok := splitNumber(buffer[:], text); ok {
		return g.classifyNumber(n, text), Number
	}
	if _, nanos, ok := parseTimeOfDay(text); ok {
		return classifyTime(nanos, text), Temporal
	}
	if _, err := parseBool(buffer[:0], text); err == nil {
		return asBool, Boolean
	}
	if mayBeNonFinite(text) {
		if _, err := parseFloat(buffer[:0], 8, text); err == nil {
			return asFloat | doubtful, Number
		}
	}
	return 0, Text
}

// mayBeNonFinite spares most words the cost of a failed parse.
func mayBeNonFinite(text []byte) bool {
	return len(text) > 0 && len(text) <= len("-infinity") && strings.IndexByte("nNiI+-", text[0]) >= 0
}

func (g *Inferrer) classifyShort(n shortNumber) candidates {
	fits := asDecimal | asFloat
	if n.scale == 0 {
		if fits |= asBigInteger | asInt64 | whole; n.sign > 0 {
			fits |= asUint64
		}
	}
	if n.digits >= int64(powersOfTen[n.scale]) {
		g.wholeDigits = max(g.wholeDigits, n.whole)
	}
	for ; n.scale > g.scale && n.digits%10 == 0; n.scale-- {
		n.digits /= 10
	}
	g.scale = max(g.scale, n.scale)
	return fits
}

func (g *Inferrer) classifyNumber(n number, text []byte) candidates {
	if IsCode(text) {
		return 0
	}
	g.wholeDigits, g.scale = max(g.wholeDigits, n.wholeDigits()), max(g.scale, -n.exponent)

	var buffer [8]byte
	fits := asDecimal
	if n.alwaysFitsFloat64() {
		fits |= asFloat
	} else if _, err := parseFloat(buffer[:0], 8, text); err == nil {
		fits |= asFloat
	}
	if !n.integer {
		if !bytes.ContainsAny(text, ".+-") {
			fits |= whole | codeLike
		}
		return fits
	}
	fits |= asBigInteger | whole
	short := n.wholeDigits() <= 18
	if short || isInteger(schema.Int64, text) {
		fits |= asInt64
	}
	if !n.negative && (short || isInteger(schema.Uint64, text)) {
		fits |= asUint64
	}
	return fits
}

func isInteger(kind schema.Kind, text []byte) bool {
	_, err := parseInteger(nil, kind, text)
	return err == nil
}

func classifyTime(nanos int64, text []byte) candidates {
	switch {
	case len(text) == len("12:30"): // or minutes and seconds, or a score
		return asTimeMicros | asTimeNanos | doubtful
	case nanos%1000 == 0:
		return asTimeMicros | asTimeNanos
	}
	return asTimeNanos
}

func classifyMoment(m moment) (fits candidates) {
	micros, nanos := asMicros, asNanos
	if m.zoned {
		micros, nanos = asZonedMicros, asZonedNanos
	}
	const firstSecond, lastSecond = -62135596800, 253402300799 // of the years 1 to 9999
	if m.seconds < firstSecond || m.seconds > lastSecond {
		return 0
	}
	if !m.hasTime {
		fits |= asDate
	}
	if m.nanos%1000 == 0 {
		fits |= micros
	}
	const surelyInNanos = 9e9 // seconds
	if max(m.seconds, -m.seconds) < surelyInNanos {
		return fits | nanos
	}
	if _, err := Ticks(m.seconds, m.nanos, schema.Nano); err == nil {
		fits |= nanos
	}
	return fits
}
