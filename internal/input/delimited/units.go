package delimited

import (
	"bytes"
	"slices"
	"strings"
	"unicode"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/input/spelling"
	"lakefs-mount/schema"
)

// columnSummary is what the sniffed sample shows of one column. It helps to tell data rows from other records.
type columnSummary struct {
	family scalar.Family
	isText bool // the table's column is a string, whatever the file holds
	// mostSpaces is the largest number of spaces in a value, among rows that have other values too.
	mostSpaces int
}

// describeColumns fills in h.columns. Text in records that may not be data does not make a column's family text.
func (s *sniffer) describeColumns(h *Header, rows []*record) {
	h.columns = make([]columnSummary, len(h.Names))
	rows = slices.DeleteFunc(slices.Clone(rows), func(rec *record) bool { return labelOf(rec.first().Text) != noLabel && len(rows) > 1 })
	for i := range h.columns {
		var family scalar.Family
		var typed, ignored int
		for _, rec := range rows {
			if rec.filled > 1 && rec.has(i) {
				h.columns[i].mostSpaces = max(h.columns[i].mostSpaces, rec.cells[i].spaces())
			}
		}
		for n, rec := range rows {
			if !rec.has(i) || !spelling.IsPlainText(spelling.Trim(rec.cells[i].Text)) {
				continue
			}
			if next := s.writtenFamily(h, rec.cells[i]); next != scalar.Text && (typed == 0 || next == family) {
				family, typed = next, typed+1
			} else if h.isShort(rec.cells) || rec.filled == 1 && h.width > 1 || n == 0 && !slices.ContainsFunc(rec.cells, s.isTyped) {
				ignored++
			} else {
				typed = 0
				break
			}
		}
		if typed > 0 && typed+2 >= ignored {
			h.columns[i].family = family
		}
		if known := s.known.Find(h.Names[i]); known >= 0 {
			kind := s.Known.Fields[known].Type.Kind
			if h.columns[i].isText = kind == schema.String; scalar.IsNumber(kind) {
				h.columns[i].family = scalar.Number
			}
		}
	}
}

func (s *sniffer) isTyped(c Cell) bool { return s.family(c) != scalar.Text }

func (s *sniffer) writtenFamily(h *Header, c Cell) scalar.Family {
	if h.isMarkedAsText(c) && bytes.IndexByte(c.Text, h.Delimiter) < 0 {
		return scalar.Text
	}
	return s.family(c)
}

// isMarkedAsText reports whether a value is quoted in a file that quotes only where needed. An export marks a
// row in this way if it could be mistaken for a footer or for units.
func (h *Header) isMarkedAsText(c Cell) bool { return c.Syntax == spelling.Quoted && !h.quotesNames }

var placeholders = []string{"-", "–", "—", "--", "[-]", ".", "..", "...", "?", "x", "unknown", "missing", "tbd", "nan", "inf", "-inf", "unit", "units"}

// isPlaceholder reports whether a cell is empty, a null, or a stand-in for one such as "-".
func isPlaceholder(c Cell) bool {
	text := spelling.Trim(c.Text)
	return !spelling.IsPlainText(text) || slices.ContainsFunc(placeholders, func(p string) bool { return bytes.EqualFold(text, []byte(p)) })
}

// classifyFirstRow checks whether the record under the header holds units or more column names: it has only text where
// the other rows have numbers. In a prefix, the other rows may be missing, so any record with a unit is suspicious.
func (s *sniffer) classifyFirstRow(h *Header, rows []*record) {
	if len(rows) == 0 || h.cells == nil || h.skip.KeepsAll || slices.ContainsFunc(rows[0].cells, s.isTyped) {
		return
	}
	var unitsAbove, letters, wordsAbove, otherText, unnamed, dashes int
	for i, c := range rows[0].cells[:min(len(rows[0].cells), len(h.columns))] {
		isAboveNumbers, isUnit := h.columns[i].family == scalar.Number || s.isPrefix, IsUnit(c.Text)
		dashes += oneIf(h.columns[i].family == scalar.Number && !h.columns[i].isText && string(c.Text) == "-" && !s.Rules.NamesNull(c.Text))
		switch {
		case c.isEmpty() && h.columns[i].family == scalar.Text, i == 0 && h.columns[i].family != scalar.Text && isPlaceholder(c):
			unnamed++
		case isPlaceholder(c):
		case h.isMarkedAsText(c) && isUnit:
			return
		case isUnit && isAboveNumbers:
			unitsAbove, letters = unitsAbove+1, letters+oneIf(len(c.Text) == 1 && unicode.IsLetter(rune(c.Text[0])))
		case isUnit || h.columns[i].family != scalar.Number && bytes.ContainsAny(c.Text, "/-:") && bytes.Contains(bytes.ToLower(c.Text), []byte("mm")): // a unit, or a date format like YYYY-MM-DD
		case h.columns[i].family != scalar.Text && !h.columns[i].isText && !bytes.ContainsAny(c.Text, "0123456789"):
			wordsAbove++
		default:
			otherText++
		}
	}
	areLetters := unitsAbove > 0 && letters == unitsAbove && unnamed == 0 // single letters may be data, like the size m
	switch first := (&NonDataRecord{Line: s.lineOf(rows[0]), Text: excerpt(rows[0].cells, h.Delimiter), Kind: Units}); {
	case areLetters && h.width == 1 && !s.isPrefix:
	case unitsAbove > 0:
		h.firstRow, first.isCertain = first, wordsAbove+otherText == 0 && !areLetters && len(rows) > 1
	case wordsAbove > 0 && otherText == 0 && h.width > 1 && wordsAbove+unnamed > 1 && len(rows) > 1:
		h.firstRow, first.Kind = first, moreNames
	case dashes > 0 && dashes == rows[0].filled && h.width > 1 && len(rows) > 1: // a dash is the unit of a dimensionless number
		h.firstRow = first
	}
}

// excerpt returns the start of a record, for a message.
func excerpt(cells []Cell, delimiter byte) string {
	const enoughBytes = 200
	var text []byte
	for _, c := range cells {
		if text = append(append(text, c.Text[:min(len(c.Text), enoughBytes)]...), delimiter); len(text) > enoughBytes {
			break
		}
	}
	return string(bytes.TrimRight(text, string(delimiter)))
}

var units = strings.Fields(`% ‰ ° °C °F degC degF deg rad K m km cm mm µm um nm ft in mi g kg mg µg ug t kt lb lbs oz l L dl dL ml mL µL uL gal s ms µs us ns sec min h hr hrs d
	days weeks months years yr yrs hours minutes seconds meters metres feet inches miles degrees Hz kHz MHz GHz rpm mph kph knots mpg hp Pa hPa kPa MPa bar mbar psi mmHg atm N kN Nm J kJ MJ
	cal kcal W kW MW GW Wh kWh MWh GWh V mV kV A mA Ah mAh ohm Ω dB dBm lux mol mmol µmol umol ppm ppb pct percent ha B kB KB MB GB TB bytes bpm pcs count Stück
	USD EUR GBP CHF JPY CNY INR CAD AUD SEK NOK DKK PLN BRL $ € £ ¥ k€ T€ TEUR Mio Mrd mn bn thousand thousands million millions billion billions`)

// IsUnit reports whether a text is a unit, such as kg, [m/s], m² or EUR million. An export quotes such a text in
// its first row, so that the row is not read back as a row of units.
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
