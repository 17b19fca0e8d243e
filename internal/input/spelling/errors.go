package spelling

import (
	"bytes"
	"slices"
	"strings"
)

// errorValues are what a spreadsheet shows for a formula that fails: in English, then
// in the languages of truths (German, French, Spanish, Portuguese, Italian and Dutch).
var errorValues = strings.Fields(`#N/A #DIV/0! #NAME? #NULL! #NUM! #REF! #VALUE! #ERROR! #SPILL! #CALC! #FIELD! #BLOCKED!
	#CONNECT! #BUSY! #UNKNOWN! #EXTERNAL! #PYTHON! #TIMEOUT! #GETTING_DATA
	#NV #WERT! #BEZUG! #ZAHL! #ÜBERLAUF! #VALEUR! #NOM? #NOMBRE! #NUL! #N/D #¡DIV/0! #¡VALOR! #¡REF! #¿NOMBRE? #¡NUM! #¡NULO!
	#VALOR! #NOME? #NÚM! #NULO! #VALORE! #RIF! #NULLO! #N/B #DEEL/0! #WAARDE! #VERW! #NAAM? #GETAL! #LEEG!`)

// numberedError is one of LibreOffice's error values, which differ in their last two digits.
const numberedError = "Err:502"

// IsErrorValue reports a spreadsheet's error value, such as #DIV/0! or LibreOffice's Err:502.
func IsErrorValue(text []byte) bool {
	return len(text) > 2 && (text[0] == '#' || text[0] == 'E') && isListedError(text)
}

func isListedError(text []byte) bool {
	if text[0] == '#' {
		return slices.Contains(errorValues, string(text))
	}
	return len(text) == len(numberedError) && bytes.HasPrefix(text, []byte("Err:5")) && isDigit(text[5]) && isDigit(text[6])
}
