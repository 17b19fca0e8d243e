package spelling

import (
	"bytes"
	"slices"
)

// usualNulls are how programs and people write a null. A nullSet has a bit for each.
var usualNulls = []string{"", `\N`, "NA", "N/A", "n/a", "na", "#N/A", "NULL", "null", "Null", "None", "none", "nil", "NaT", "<NA>"}

type nullSet uint16

const (
	emptyText nullSet = 1 << iota
	backslashN
	namibia

	longestNull = 4
)

func usualNull(text []byte) nullSet {
	if len(text) > longestNull || len(text) > 0 && !startsNull[text[0]] {
		return 0
	}
	if i := slices.Index(usualNulls, string(text)); i >= 0 {
		return 1 << i
	}
	return 0
}

var startsNull = func() (starts [256]bool) {
	for _, text := range usualNulls[1:] {
		starts[text[0]] = true
	}
	return starts
}()

// truths are the words for true and false. A word with a sign says so only beside a sure one, or
// beside its opposite: alone, F may be a sex and NO a country.
var truths = []struct {
	word  string
	value bool
	sign  signs
}{
	{"true", true, 0}, {"false", false, 0}, {"yes", true, 0}, {"no", false, sawN},
	{"y", true, sawY}, {"n", false, sawN}, {"t", true, sawT}, {"f", false, sawF},
	// As spreadsheets save them in German, French, Spanish, Portuguese, Italian and Dutch.
	{"wahr", true, 0}, {"falsch", false, 0}, {"vrai", true, 0}, {"faux", false, sawF}, {"verdadero", true, 0},
	{"verdadeiro", true, 0}, {"vero", true, sawT}, {"falso", false, 0}, {"waar", true, sawT}, {"onwaar", false, 0},
}

var trueText, falseText = []byte("true"), []byte("false")

func respellTruth(text []byte) (canonical []byte, sign signs) {
	for _, truth := range truths {
		if len(text) == len(truth.word) && bytes.EqualFold(text, []byte(truth.word)) {
			if truth.value {
				return trueText, truth.sign
			}
			return falseText, truth.sign
		}
	}
	return nil, 0
}

// respellSwitch reads what is true or false only in a column that is known to be bool.
func respellSwitch(text []byte) []byte {
	switch string(bytes.ToLower(text)) {
	case "1", "1.0", "on":
		return trueText
	case "0", "0.0", "off":
		return falseText
	}
	canonical, _ := respellTruth(text)
	return canonical
}
