package spelling

import "bytes"

// truths are the words for true and false, in pairs. The doubtful ones say so only beside their opposite:
// alone, N may be north and NO a country. The last are as spreadsheets save them in other languages.
var boolWords = []struct {
	words     [2]string
	ambiguous [2]bool
}{
	{words: [2]string{"true", "false"}},
	{[2]string{"yes", "no"}, [2]bool{false, true}}, {[2]string{"y", "n"}, [2]bool{true, true}}, {[2]string{"t", "f"}, [2]bool{true, true}},
	{words: [2]string{"wahr", "falsch"}}, {[2]string{"vrai", "faux"}, [2]bool{false, true}}, {[2]string{"waar", "onwaar"}, [2]bool{true, false}},
	{words: [2]string{"verdadero", "falso"}}, {words: [2]string{"verdadeiro", "falso"}}, {[2]string{"vero", "falso"}, [2]bool{true, false}},
}

// boolPairSet has a bit for each pair of truths.
type boolPairSet uint16

var allPairs = boolPairSet(1<<len(boolWords) - 1)

// codePair is t and f, which are grades and other codes too. They are true and false only in a column that is known to be bool.
const codePair boolPairSet = 1 << 3

var trueText, falseText = []byte("true"), []byte("false")

// truth is a word for true or false.
type boolWord struct {
	canonical   []byte // nil for any other text
	isAmbiguous bool
	notPairs    boolPairSet // the pairs that do not have it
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

// normalizeBool reads what is true or false only in a column that is known to be bool.
func normalizeBool(text []byte) []byte {
	switch string(bytes.ToLower(text)) {
	case "1", "1.0", "on":
		return trueText
	case "0", "0.0", "off":
		return falseText
	}
	return findBoolWord(text).canonical
}
