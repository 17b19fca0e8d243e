package delimited

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/input/spelling"
)

// label is what the first value of a record says it is, if not a row.
type label uint8

const (
	noLabel    label = iota
	weakTotal        // Total Wine, East Total, All: as a rule a real name
	plainTotal       // Total, which is also a company and a category
	sureTotal        // Grand Total, Subtotal, Total:
	remark           // Source: a survey
)

var (
	sureTotals = strings.Split("grand total|grand totals|subtotal|subtotals|sub-total|sub total|overall total|gesamtsumme|gesamtergebnis|zwischensumme|"+
		"teilergebnis|endsumme|total général|total general|sous-total|sous total|total geral|suma total|totale complessivo|totale generale|subtotale|"+
		"eindtotaal|subtotaal|totalsumma|delsumma|suma końcowa|genel toplam|ara toplam|общий итог|总计|總計|総計|小计|小計|총합계|소계", "|")
	plainTotals = strings.Split("total|totals|sum|summe|gesamt|insgesamt|ergebnis|totaux|somme|totales|totais|totale|totali|totaal|"+
		"totalt|i alt|yhteensä|razem|ogółem|celkem|összesen|toplam|итого|итог|всего|разом|σύνολο|合计|合計|합계|총계|المجموع|jumlah", "|")
	weakTotals  = []string{"all", "overall", "average", "mean", "suma", "soma", "somma", "summa"}
	remarkWords = strings.Split("source|sources|data source|note|notes|footnote|footnotes|quelle|quellen|hinweis|anmerkung|anmerkungen|stand|remarque|"+
		"fuente|fuentes|nota|notas|fonte|bron|källa|kilde|źródło|источник|примечание|注|来源|资料来源|出典|資料", "|")
	remarkStart = base.LazyRegexp(`^(\*+ ?\pL|# |©|copyright |(generated|exported|printed|downloaded|last updated)(:| on | at | by )|\(\d+ rows?( affected)?\)$)`)
)

// For each word that a label may start or end with, labelWords marks its hash, and labelEdges those of its first and last three bytes.
var labelWords, labelEdges = func() (words, edges [1 << 16]bool) {
	starts := []string{"copyright", "generated", "exported", "printed", "downloaded", "last"}
	for _, phrase := range slices.Concat(sureTotals, plainTotals, weakTotals, remarkWords, starts) {
		_, size := utf8.DecodeRuneInString(phrase)
		for _, form := range []string{phrase, strings.ToUpper(phrase), strings.ToUpper(phrase[:size]) + phrase[size:]} {
			text := []byte(form)
			words[hashOfFirstWord(text)], edges[hashOfEdge(text)], edges[hashOfEdge(text[len(text)-edgeBytes:])] = true, true, true
		}
	}
	return words, edges
}()

const edgeBytes = 3

// hashOfEdge takes the start of a text, and ignores the case of ASCII letters.
func hashOfEdge(text []byte) uint16 {
	return uint16((uint32(text[2]) | uint32(text[1])<<8 | uint32(text[0])<<16 | 0x202020) * 0x9e3779b1 >> 16)
}

// hashOfFirstWord ignores the case of ASCII letters. A word ends at a byte below A, or at a full-width form such as that of the colon.
func hashOfFirstWord(text []byte) uint16 {
	const fullWidthStart = 0xef
	var hash uint32
	for _, b := range text {
		if b < 'A' || b == fullWidthStart {
			break
		}
		hash = hash*31 + uint32(b|0x20)
	}
	return uint16(hash * 0x9e3779b1 >> 16)
}

// mayBeLabel rules out most texts by their edges, with no loop whose length the processor must guess.
func mayBeLabel(text []byte) bool {
	if len(text) < edgeBytes {
		return false
	}
	if text[0] == '*' || text[0] == '#' || text[0] == '(' || text[0] == "©"[0] || labelEdges[hashOfEdge(text)] && labelWords[hashOfFirstWord(text)] {
		return true
	}
	if last := text[len(text)-1]; !labelEdges[hashOfEdge(text[len(text)-edgeBytes:])] && last != ':' && last != '*' && last != "："[2] {
		return false
	}
	space := bytes.LastIndexByte(text, ' ')
	return space >= 0 && labelWords[hashOfFirstWord(text[space+1:])]
}

// IsLabel reports a text that a writer must quote, lest its row pass for totals or a note.
func (h *Hints) IsLabel(text []byte) bool { return !h.Skip.takesAll && labelOf(text) != noLabel }

func labelOf(text []byte) label {
	const enoughBytes = 80
	if text = spelling.Trim(text); !mayBeLabel(text) {
		return noLabel
	}
	lower := strings.ToLower(string(text[:min(len(text), enoughBytes)]))
	head, _, hasColon := strings.Cut(strings.Replace(lower, "：", ":", 1), ":")
	bare := strings.Trim(lower, "*: ")
	if before, _, found := strings.Cut(bare, " ("); found && strings.HasSuffix(bare, ")") { // as in Total (EUR)
		bare = before
	}
	isPart := func(word string) bool { return slices.Contains(plainTotals, word) || slices.Contains(sureTotals, word) }
	switch parts := strings.FieldsFunc(bare, func(r rune) bool { return unicode.IsSpace(r) || r == ':' }); {
	case slices.Contains(sureTotals, bare), isPart(bare) && hasColon:
		return sureTotal
	case isPart(bare):
		return plainTotal
	case hasColon && slices.Contains(remarkWords, strings.TrimSpace(head)), remarkStart().MatchString(lower):
		return remark
	case slices.Contains(weakTotals, bare), len(parts) > 1 && (isPart(parts[0]) || isPart(parts[len(parts)-1])):
		return weakTotal
	}
	return noLabel
}

var units = strings.Fields(`% ‰ ° °C °F degC degF deg rad K m km cm mm µm um nm ft in mi g kg mg µg ug t kt lb lbs oz l L dl dL ml mL µL uL gal s ms µs us ns sec min h hr hrs d
	days weeks months years yr yrs hours minutes seconds meters metres feet inches miles degrees Hz kHz MHz GHz rpm mph kph knots mpg hp Pa hPa kPa MPa bar mbar psi mmHg atm N kN Nm J kJ MJ
	cal kcal W kW MW GW Wh kWh MWh GWh V mV kV A mA Ah mAh ohm Ω dB dBm lux mol mmol µmol umol ppm ppb pct percent ha B kB KB MB GB TB bytes bpm pcs count Stück
	USD EUR GBP CHF JPY CNY INR CAD AUD SEK NOK DKK PLN BRL $ € £ ¥ k€ T€ TEUR Mio Mrd mn bn thousand thousands million millions billion billions`)

// IsUnit reports a text such as kg, [m/s], m² or EUR million. A writer quotes it in the first row, lest that pass for units.
func IsUnit(text []byte) bool {
	const longest = 24
	if text = spelling.Trim(text); len(text) > longest || len(text) == 0 || text[0]-'0' <= 9 {
		return false
	}
	if last := text[len(text)-1]; len(text) > 2 && text[0] == '[' && last == ']' && bytes.ContainsFunc(text, unicode.IsLetter) && !bytes.ContainsAny(text, `",`) {
		return true
	}
	parts := strings.FieldsFunc(string(text), func(r rune) bool { return strings.ContainsRune("()[]/*·. ", r) })
	return len(parts) > 0 && spelling.IsPlainText(text) && !slices.ContainsFunc(parts, func(part string) bool {
		return !slices.Contains(units, part) && (len(part) == 2 && part[0] != 'm' || !slices.Contains(units, strings.TrimRight(part, "^-123²³")))
	})
}
