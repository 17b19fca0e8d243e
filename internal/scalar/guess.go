package scalar

import (
	"bytes"

	"lakefs-mount/schema"
)

// Guess finds the narrowest type that holds every text it is shown, with no loss.
type Guess struct {
	seen, ruledOut     candidates
	wholeDigits, scale int
}

type candidates uint16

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
	asString
	onlyNaN // nan and inf are words, unless a real number stands beside them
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
}

// Add takes in the text of one value.
func (g *Guess) Add(text []byte) {
	if g.ruledOut != ^asString {
		g.allow(g.classify(text))
	}
}

// AddString takes in a value that is known to be a string, whatever it looks like.
func (g *Guess) AddString() { g.allow(0) }

func (g *Guess) allow(fits candidates) {
	g.seen |= fits | asString
	g.ruledOut |= ^(fits | asString)
}

// Type returns the result, which is Null if there were no values.
func (g *Guess) Type() schema.Type {
	if g.seen == 0 {
		return schema.Type{Kind: schema.Null}
	}
	for _, option := range guessOrder {
		if g.ruledOut&option.candidate != 0 || g.ruledOut&onlyNaN == 0 {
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

func (g *Guess) classify(text []byte) candidates {
	var buffer [24]byte
	if n, ok := splitNumber(buffer[:], text); ok {
		return g.classifyNumber(n, text)
	}
	if m, ok := parseMoment(text); ok {
		return classifyMoment(m)
	}
	if _, err := parseBool(buffer[:0], text); err == nil {
		return asBool
	}
	if _, err := parseFloat(buffer[:0], 8, text); err == nil {
		return asFloat | onlyNaN
	}
	return 0
}

func (g *Guess) classifyNumber(n number, text []byte) candidates {
	// A leading zero or plus marks a code or a phone number, which a number would change.
	unsigned := bytes.TrimPrefix(text, []byte("-"))
	if unsigned[0] == '+' || len(unsigned) > 1 && unsigned[0] == '0' && isDigit(unsigned[1]) {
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
		return fits
	}
	fits |= asBigInteger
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

func classifyMoment(m moment) (fits candidates) {
	micros, nanos := asMicros, asNanos
	if m.zoned {
		micros, nanos = asZonedMicros, asZonedNanos
	}
	// Longer years parse, but text like 123456-01-02 is more likely a code.
	const firstSecond, lastSecond = -62135596800, 253402300799
	if m.seconds < firstSecond || m.seconds > lastSecond {
		return 0
	}
	if !m.hasTime {
		fits |= asDate
	}
	if m.nanos%1000 == 0 {
		fits |= micros
	}
	if _, err := Ticks(m.seconds, m.nanos, schema.Nano); err == nil {
		fits |= nanos
	}
	return fits
}
