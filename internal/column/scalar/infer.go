package scalar

import (
	"bytes"

	"lakefs-mount/schema"
)

// Family is the broad class of value that a text spells.
type Family uint8

// The families.
const (
	Text Family = iota // only a string can hold the value
	Boolean
	Number
	Temporal
)

// Inferrer finds the narrowest type that holds, without loss, every text that it is given. The zero value is ready to use.
type Inferrer struct {
	seen, ruledOut     candidates
	wholeDigits, scale int
}

// candidates is a set of the types that can hold a value, and of flags about how the value is written.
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
	ambiguous // such as 12:30 or NaN: a string, unless the column also has an unambiguous value
	whole     // written with no point and no sign in an exponent
	codeLike  // whole but with an exponent, such as 12E45
)

var preferredTypes = []struct {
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
	for _, option := range preferredTypes {
		if r := option.result; r.Kind == t.Kind && r.Unit == t.Unit && (r.Zone == "") == (t.Zone == "") {
			if candidate = option.candidate; t.Scale == 0 {
				break
			}
		}
	}
	return candidate
}

// Add records the text of one value and returns its family. A value of the family Text is not recorded.
func (in *Inferrer) Add(text []byte) Family { return in.add(text, 0) }

// AddCommon is a faster Add for short numbers, dates, and timestamps in whole seconds. It returns Text for any other value.
func (in *Inferrer) AddCommon(text []byte) (_ Family, hasPoint bool) {
	if len(text) >= dateLength && text[4] == '-' {
		if seconds, ok := scanCommonDateTime(text); ok {
			in.allow(classifyDateTime(dateTime{seconds: seconds, hasTime: len(text) > dateLength}))
			return Temporal, false
		}
	} else if n, ok := scanShort(text); ok {
		in.allow(in.classifyShort(n))
		return Number, n.scale > 0
	}
	return Text, false
}

// AddOrString is like Add, but records a value of the family Text as a string.
func (in *Inferrer) AddOrString(text []byte) {
	if in.Add(text) == Text {
		in.AddString()
	}
}

// AddAmbiguous is like Add, for a value that counts as its family only if the column also has an unambiguous value.
func (in *Inferrer) AddAmbiguous(text []byte) Family { return in.add(text, ambiguous) }

// ConfirmAmbiguous lets the ambiguous values count as their family.
func (in *Inferrer) ConfirmAmbiguous() { in.ruledOut |= ambiguous }

// AddString records a value that is known to be a string, whatever it looks like.
func (in *Inferrer) AddString() { in.allow(0) }

// AddDuration records a duration of whole milliseconds. Add never infers a duration from text, as 90s may mean a decade.
func (in *Inferrer) AddDuration() { in.allow(asDuration) }

// Merge records all the values that another Inferrer has recorded.
func (in *Inferrer) Merge(other *Inferrer) {
	in.seen, in.ruledOut = in.seen|other.seen, in.ruledOut|other.ruledOut
	in.wholeDigits, in.scale = max(in.wholeDigits, other.wholeDigits), max(in.scale, other.scale)
}

func (in *Inferrer) add(text []byte, extra candidates) Family {
	fits, family := in.classify(text)
	if fits == 0 {
		return Text
	}
	in.allow(fits | extra)
	return family
}

func (in *Inferrer) allow(fits candidates) {
	in.seen |= fits | asString
	in.ruledOut |= ^(fits | asString)
}

// Type returns the inferred type, which is Null if there were no values.
func (in *Inferrer) Type() schema.Type {
	if in.seen == 0 {
		return schema.Type{Kind: schema.Null}
	}
	if in.ruledOut&ambiguous == 0 || in.seen&codeLike != 0 && in.ruledOut&whole == 0 {
		return schema.Type{Kind: schema.String}
	}
	for _, option := range preferredTypes {
		if in.ruledOut&option.candidate != 0 {
			continue
		}
		t := option.result
		if t.Kind == schema.Decimal {
			if in.wholeDigits+in.scale > schema.MaxPrecision {
				break
			}
			t.Precision, t.Scale = schema.MaxPrecision, in.scale
		}
		return t
	}
	return schema.Type{Kind: schema.String}
}

// HasOnlyWholeNumbers reports whether every number so far has a fraction of zero.
func (in *Inferrer) HasOnlyWholeNumbers() bool { return in.scale == 0 }

// Decimal returns the narrowest decimal type that holds the values, and whether such a type exists.
func (in *Inferrer) Decimal() (schema.Type, bool) {
	t := schema.Type{Kind: schema.Decimal, Precision: max(1, in.wholeDigits+in.scale), Scale: in.scale}
	return t, in.ruledOut&asDecimal == 0 && t.Precision <= schema.MaxPrecision
}

func (in *Inferrer) classify(text []byte) (candidates, Family) {
	if len(text) == 0 || text[0] > '9' { // no number, date or time starts with a letter
		return classifyWord(text)
	}
	if len(text) >= dateLength && text[4] == '-' {
		if m, ok := parseDateTime(text); ok {
			return classifyDateTime(m), Temporal
		}
	}
	var buffer [24]byte
	if n, ok := splitNumber(buffer[:], text); ok {
		return in.classifyNumber(n, text), Number
	}
	if len(text) >= len("12:30") && text[len("12")] == ':' {
		if _, nanos, ok := parseTimeOfDay(text); ok {
			return classifyTime(nanos, text), Temporal
		}
	}
	return classifyWord(text)
}

var startsWord = [256]bool{'t': true, 'T': true, 'f': true, 'F': true, 'n': true, 'N': true, 'i': true, 'I': true, '+': true, '-': true}

// classifyWord recognises the words that have a type: true, false, NaN and infinity.
func classifyWord(text []byte) (candidates, Family) {
	switch {
	case len(text) == 0 || len(text) > len("-infinity") || !startsWord[text[0]]:
	case bytes.EqualFold(text, []byte("true")), bytes.EqualFold(text, []byte("false")):
		return asBool, Boolean
	case isNonFinite(text):
		return asFloat | ambiguous, Number
	}
	return 0, Text
}

// isNonFinite reports whether text spells NaN or an infinity, as strconv.ParseFloat reads them.
func isNonFinite(text []byte) bool {
	if bytes.EqualFold(text, []byte("nan")) {
		return true
	} else if len(text) > 0 && (text[0] == '+' || text[0] == '-') {
		text = text[1:]
	}
	return bytes.EqualFold(text, []byte("inf")) || bytes.EqualFold(text, []byte("infinity"))
}

func (in *Inferrer) classifyShort(n shortNumber) candidates {
	fits := asDecimal | asFloat
	if n.scale == 0 {
		if fits |= asBigInteger | asInt64 | whole; n.sign > 0 {
			fits |= asUint64
		}
	}
	if n.digits >= int64(powersOfTen[n.scale]) {
		in.wholeDigits = max(in.wholeDigits, n.whole)
	}
	for ; n.scale > in.scale && n.digits%10 == 0; n.scale-- {
		n.digits /= 10
	}
	in.scale = max(in.scale, n.scale)
	return fits
}

func (in *Inferrer) classifyNumber(n number, text []byte) candidates {
	if IsCode(text) {
		return 0
	}
	in.wholeDigits, in.scale = max(in.wholeDigits, n.wholeDigits()), max(in.scale, -n.exponent)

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
	case len(text) == len("12:30"): // this may also be minutes and seconds, or a score
		return asTimeMicros | asTimeNanos | ambiguous
	case nanos%1000 == 0:
		return asTimeMicros | asTimeNanos
	}
	return asTimeNanos
}

func classifyDateTime(m dateTime) (fits candidates) {
	micros, nanos := asMicros, asNanos
	if m.zoned {
		micros, nanos = asZonedMicros, asZonedNanos
	}
	const firstSecond, lastSecond = -62135596800, 253402300799 // the years 1 to 9999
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
