package delimited

import (
	"bytes"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/input/spelling"
)

// label classifies the first value of a record by how strongly it suggests a footer.
type label uint8

const (
	noLabel      label = iota
	weakTotal          // Total Wine, East Total, All: usually a real name
	plainTotal         // Total, which is also a company and a category
	certainTotal       // Grand Total, Subtotal, Total:
	noteLabel          // Source: annual report
)

var (
	certainTotals = strings.Split("grand total|grand totals|subtotal|subtotals|sub-total|sub total|overall total|gesamtsumme|gesamtergebnis|zwischensumme|"+
		"teilergebnis|endsumme|total général|total general|sous-total|sous total|total geral|suma total|totale complessivo|totale generale|subtotale|"+
		"eindtotaal|subtotaal|totalsumma|delsumma|suma końcowa|genel toplam|ara toplam|общий итог|总计|總計|総計|小计|小計|총합계|소계", "|")
	plainTotals = strings.Split("total|totals|sum|summe|gesamt|insgesamt|ergebnis|totaux|somme|totales|totais|totale|totali|totaal|"+
		"totalt|i alt|yhteensä|razem|ogółem|celkem|összesen|toplam|итого|итог|всего|разом|σύνολο|合计|合計|합계|총계|المجموع|jumlah", "|")
	weakTotals = []string{"all", "overall", "average", "mean", "suma", "soma", "somma", "summa"}
	noteWords  = strings.Split("source|sources|data source|note|notes|footnote|footnotes|quelle|quellen|hinweis|anmerkung|anmerkungen|stand|remarque|"+
		"fuente|fuentes|nota|notas|fonte|bron|källa|kilde|źródło|источник|примечание|注|来源|资料来源|出典|資料", "|")
	noteStart = base.LazyRegexp(`^(\*+ ?\pL|# |©|copyright |(generated|exported|printed|downloaded|last updated)(:| on | at | by )|\(\d+ rows?( affected)?\)$)`)
)

// labelFilter rules out most texts with no string comparison. For each word that a label may start or end with,
// words marks the word's hash, and edges marks the hashes of its first and last three bytes.
type labelFilter struct{ words, edges hashSet }

// hashSet has a bit for each hash, so that it stays in the processor's cache.
type hashSet [1 << 16 / 64]uint64

func (s *hashSet) add(hash uint16)      { s[hash/64] |= 1 << (hash % 64) }
func (s *hashSet) has(hash uint16) bool { return s[hash/64]&(1<<(hash%64)) != 0 }

// loadLabelFilter builds the filter on first use, since that takes 0.2 ms and most commands read no CSV.
var loadLabelFilter = sync.OnceValue(func() *labelFilter {
	f, starts := new(labelFilter), []string{"copyright", "generated", "exported", "printed", "downloaded", "last"}
	for _, phrase := range slices.Concat(certainTotals, plainTotals, weakTotals, noteWords, starts) {
		_, size := utf8.DecodeRuneInString(phrase)
		for _, form := range []string{phrase, strings.ToUpper(phrase), strings.ToUpper(phrase[:size]) + phrase[size:]} {
			text := []byte(form)
			f.words.add(hashOfFirstWord(text))
			f.edges.add(hashOfEdge(text))
			f.edges.add(hashOfEdge(text[len(text)-edgeBytes:]))
		}
	}
	return f
})

const edgeBytes = 3

// hashOfEdge hashes the first three bytes of text, ignoring the case of ASCII letters.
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

// mayBeLabel is the fast test that runs on every row. It rules out most texts by their first and last bytes, with no loop.
func mayBeLabel(text []byte) bool {
	if len(text) < edgeBytes {
		return false
	}
	filter := loadLabelFilter()
	if text[0] == '*' || text[0] == '#' || text[0] == '(' || text[0] == "©"[0] || filter.edges.has(hashOfEdge(text)) && filter.words.has(hashOfFirstWord(text)) {
		return true
	}
	if last := text[len(text)-1]; !filter.edges.has(hashOfEdge(text[len(text)-edgeBytes:])) && last != ':' && last != '*' && last != "："[2] {
		return false
	}
	space := bytes.LastIndexByte(text, ' ')
	return space >= 0 && filter.words.has(hashOfFirstWord(text[space+1:]))
}

// IsLabel reports whether an export must quote a text, so that its row is not read back as a total row or a note.
func (h *Hints) IsLabel(text []byte) bool { return !h.Skip.KeepsAll && labelOf(text) != noLabel }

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
	isPart := func(word string) bool {
		return slices.Contains(plainTotals, word) || slices.Contains(certainTotals, word)
	}
	switch parts := strings.FieldsFunc(bare, func(r rune) bool { return unicode.IsSpace(r) || r == ':' }); {
	case slices.Contains(certainTotals, bare), isPart(bare) && hasColon:
		return certainTotal
	case isPart(bare):
		return plainTotal
	case hasColon && slices.Contains(noteWords, strings.TrimSpace(head)), noteStart().MatchString(lower):
		return noteLabel
	case slices.Contains(weakTotals, bare), len(parts) > 1 && (isPart(parts[0]) || isPart(parts[len(parts)-1])):
		return weakTotal
	}
	return noLabel
}
