package spelling

import (
	"bytes"
	"slices"
	"strings"
)

// commonNulls are the usual ways to write a null. A nullSet has a bit for each.
var commonNulls = []string{"", `\N`, "NA", "N/A", "n/a", "na", "NULL", "null", "Null", "None", "none", "nil", "NaT", "<NA>"}

type nullSet uint16

const (
	emptyText nullSet = 1 << iota
	backslashN

	longestNull = 4
)

// nullKeywords are the commonNulls that only programs write. The others are also words: NA is a region, and None an answer.
var nullKeywords = commonNull([]byte("NULL")) | commonNull([]byte("null")) | commonNull([]byte("NaT")) | commonNull([]byte("<NA>"))

func commonNull(text []byte) nullSet {
	if len(text) > 0 && nullLengths[text[0]]>>len(text)&1 == 0 {
		return 0
	}
	if i := slices.Index(commonNulls, string(text)); i >= 0 {
		return 1 << i
	}
	return 0
}

// nullLengths is a quick filter. For each first byte, it has a bit for the length of each common null and error value with that start.
var nullLengths = func() (lengths [256]uint32) {
	for _, text := range slices.Concat(commonNulls[1:], errorValues, []string{numberedError}) {
		lengths[text[0]] |= 1 << len(text)
	}
	return lengths
}()

// errorValues are what a spreadsheet shows for a failed formula, in English, German, French, Spanish, Portuguese, Italian and Dutch.
var errorValues = strings.Fields(`#N/A #DIV/0! #NAME? #NULL! #NUM! #REF! #VALUE! #ERROR! #SPILL! #CALC! #FIELD! #BLOCKED!
	#CONNECT! #BUSY! #UNKNOWN! #EXTERNAL! #PYTHON! #TIMEOUT! #GETTING_DATA
	#NV #WERT! #BEZUG! #ZAHL! #ÜBERLAUF! #VALEUR! #NOM? #NOMBRE! #NUL! #N/D #¡DIV/0! #¡VALOR! #¡REF! #¿NOMBRE? #¡NUM! #¡NULO!
	#VALOR! #NOME? #NÚM! #NULO! #VALORE! #RIF! #NULLO! #N/B #DEEL/0! #WAARDE! #VERW! #NAAM? #GETAL! #LEEG!`)

// numberedError is one of LibreOffice's error values, which differ in their last two digits.
const numberedError = "Err:502"

// IsErrorValue reports whether a text is a spreadsheet's error value, such as #DIV/0! or LibreOffice's Err:502.
func IsErrorValue(text []byte) bool {
	return len(text) > 2 && (text[0] == '#' || text[0] == 'E') && isListedError(text)
}

func isListedError(text []byte) bool {
	if text[0] == '#' {
		return slices.Contains(errorValues, string(text))
	}
	return len(text) == len(numberedError) && bytes.HasPrefix(text, []byte("Err:5")) && isDigit(text[5]) && isDigit(text[6])
}

func (set nullSet) texts() (texts []string) {
	for i, text := range commonNulls {
		if set&(1<<i) != 0 {
			texts = append(texts, text)
		}
	}
	return texts
}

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
