package spelling

import (
	"bytes"
	"slices"
)

// usualNulls are how programs and people write a null. A nullSet has a bit for each.
var usualNulls = []string{"", `\N`, "NA", "N/A", "n/a", "na", "NULL", "null", "Null", "None", "none", "nil", "NaT", "<NA>"}

type nullSet uint16

const (
	emptyText nullSet = 1 << iota
	backslashN

	longestNull = 4
)

// markers are the usual nulls that only programs write. The others are words too: NA is a region, and None an answer.
var markers = usualNull([]byte("NULL")) | usualNull([]byte("null")) | usualNull([]byte("NaT")) | usualNull([]byte("<NA>"))

func usualNull(text []byte) nullSet {
	if len(text) > 0 && nullLengths[text[0]]>>len(text)&1 == 0 {
		return 0
	}
	if i := slices.Index(usualNulls, string(text)); i >= 0 {
		return 1 << i
	}
	return 0
}

// nullLengths has, for each first byte, a bit for the length of each usual null and error value that starts so.
var nullLengths = func() (lengths [256]uint32) {
	for _, text := range slices.Concat(usualNulls[1:], errorValues, []string{numberedError}) {
		lengths[text[0]] |= 1 << len(text)
	}
	return lengths
}()

// truths are the words for true and false, in pairs. The doubtful ones say so only beside their opposite:
// alone, N may be north and NO a country. The last are as spreadsheets save them in other languages.
var truths = []struct {
	words    [2]string
	doubtful [2]bool
}{
	{words: [2]string{"true", "false"}},
	{[2]string{"yes", "no"}, [2]bool{false, true}}, {[2]string{"y", "n"}, [2]bool{true, true}}, {[2]string{"t", "f"}, [2]bool{true, true}},
	{words: [2]string{"wahr", "falsch"}}, {[2]string{"vrai", "faux"}, [2]bool{false, true}}, {[2]string{"waar", "onwaar"}, [2]bool{true, false}},
	{words: [2]string{"verdadero", "falso"}}, {words: [2]string{"verdadeiro", "falso"}}, {[2]string{"vero", "falso"}, [2]bool{true, false}},
}

// truthSet has a bit for each pair of truths.
type truthSet uint16

var allPairs = truthSet(1<<len(truths) - 1)

// codePair is t and f, which are grades and other codes too. They are true and false only in a column that is known to be bool.
const codePair truthSet = 1 << 3

var trueText, falseText = []byte("true"), []byte("false")

// truth is a word for true or false.
type truth struct {
	canonical  []byte // nil for any other text
	isDoubtful bool
	foreignTo  truthSet // the pairs that do not have it
}

func respellTruth(text []byte) truth {
	found := truth{foreignTo: allPairs}
	for pair := range truths {
		for i, word := range truths[pair].words {
			if len(text) == len(word) && bytes.EqualFold(text, []byte(word)) {
				found = truth{[][]byte{trueText, falseText}[i], truths[pair].doubtful[i], found.foreignTo &^ (1 << pair)}
			}
		}
	}
	return found
}

// respellSwitch reads what is true or false only in a column that is known to be bool.
func respellSwitch(text []byte) []byte {
	switch string(bytes.ToLower(text)) {
	case "1", "1.0", "on":
		return trueText
	case "0", "0.0", "off":
		return falseText
	}
	return respellTruth(text).canonical
}
