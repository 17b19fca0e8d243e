package spelling

import "bytes"

// boolWords lists the pairs of words for true and false, in English and as spreadsheets save them in other languages.
// An ambiguous word counts only if its column also has the opposite: alone, N may be north and NO a country.
var boolWords = []struct {
	words     [2]string
	ambiguous [2]bool
}{
	{words: [2]string{"true", "false"}},
	{[2]string{"yes", "no"}, [2]bool{false, true}}, {[2]string{"y", "n"}, [2]bool{true, true}}, {[2]string{"t", "f"}, [2]bool{true, true}},
	{words: [2]string{"wahr", "falsch"}}, {[2]string{"vrai", "faux"}, [2]bool{false, true}}, {[2]string{"waar", "onwaar"}, [2]bool{true, false}},
	{words: [2]string{"verdadero", "falso"}}, {words: [2]string{"verdadeiro", "falso"}}, {[2]string{"vero", "falso"}, [2]bool{true, false}},
}

// boolPairSet has a bit for each pair in boolWords.
type boolPairSet uint16

var allPairs = boolPairSet(1<<len(boolWords) - 1)

// codePair is the pair t and f, which are also grades and other codes. They are booleans only in a column that is known to be bool.
const codePair boolPairSet = 1 << 3

var trueText, falseText = []byte("true"), []byte("false")

// boolWord is the result of looking a text up in boolWords.
type boolWord struct {
	canonical   []byte // "true" or "false", or nil if the text is in no pair
	isAmbiguous bool
	notPairs    boolPairSet // the pairs that do not contain the word
}

func findBoolWord(text []byte) boolWord {
	found := boolWord{notPairs: allPairs}
	for pair := range boolWords {
		for i, word := range boolWords[pair].words {
			if len(text) == len(word) && bytes.EqualFold(text, []byte(word)) {
				found = boolWord{[][]byte{trueText, falseText}[i], boolWords[pair].ambiguous[i], found.notPairs &^ (1 << pair)}
			}
		}
	}
	return found
}

// normalizeBool returns the canonical form of a value in a column that is known to be bool, where 1, 0, on and off count too.
func normalizeBool(text []byte) []byte {
	switch string(bytes.ToLower(text)) {
	case "1", "1.0", "on":
		return trueText
	case "0", "0.0", "off":
		return falseText
	}
	return findBoolWord(text).canonical
}
