package spelling

import "bytes"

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
