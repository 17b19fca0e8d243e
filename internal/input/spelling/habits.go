package spelling

import (
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

// Habits are how one file writes its values, as its typed columns show.
type Habits struct {
	Rules *Rules
	// Delimiter is 0 if the file has none. Semicolons hint at a decimal comma, and commas against it.
	Delimiter byte
	// QuotesAll means that the file starts as if it quoted every value.
	QuotesAll bool

	signs              signs
	nulls, quotedNulls nullSet
	hasErrorValues     bool
}

// Add takes in a column that is read as some kind.
func (h *Habits) Add(c *Clues, kind schema.Kind) {
	h.signs |= c.signs & (bareEmpty | bareValue | quotedWord)
	h.QuotesAll = h.QuotesAll && c.signs&(bareEmpty|bareValue) == 0 && c.nulls == 0
	if !scalar.IsBytes(kind) && kind != schema.Null {
		h.signs, h.nulls, h.quotedNulls = h.signs|c.signs, h.nulls|c.nulls, h.quotedNulls|c.quotedNulls
		h.hasErrorValues = h.hasErrorValues || c.errorValues > 0
	}
}

// either returns the pair of signs as the column shows them, or if it shows neither, as the file does.
func (h *Habits) either(c *Clues, pair signs) signs {
	if c.signs&pair != 0 {
		return c.signs & pair
	}
	return h.signs & pair
}

// Style returns how to read a column.
func (h *Habits) Style(c *Clues) Style {
	s := Style{rules: h.Rules, mark: h.Rules.mark, textNulls: backslashN, heldNulls: c.nulls, fileNulls: h.nulls, quotesAll: h.QuotesAll}
	s.takesPlus = c.signs&signedFraction != 0
	s.errorsAreNull = c.HasOnlyErrors() || h.hasErrorValues && h.Rules.nulls == nil
	switch marks := h.either(c, decimalPoint|decimalComma); {
	case s.mark != 0:
		s.trustsPoint = true
	case marks == decimalPoint:
		s.mark, s.trustsPoint = '.', true
	case marks == decimalComma:
		s.mark, s.trustsPoint = ',', (h.signs|c.signs)&pointGroups != 0
	case marks == 0:
		// Elsewhere, 1.200 beside 15, or beside 24.12.2026, is likelier to be from a country that has a decimal comma.
		isPlainFile := h.Delimiter == ',' || h.Delimiter != ';' && c.signs&wholeNumber == 0 && h.signs&dottedDate == 0
		s.trustsPoint, s.isPointAssumed = isPlainFile, true
	}
	s.order = map[signs]order{sawDayFirst: dayFirst, sawMonthFirst: monthFirst, sawDayFirst | sawMonthFirst: mixedOrder}[h.either(c, sawDayFirst|sawMonthFirst)]
	// Unlike a marker, a word is null in text only where quotes would have marked it as text, as R and database dumps write it.
	switch {
	case h.QuotesAll:
		s.textNulls, s.heldNulls, s.fileNulls = s.textNulls|emptyText|h.quotedNulls&markers, c.quotedNulls&^emptyText, h.quotedNulls
	case h.signs&quotedWord != 0 && c.signs&bareValue == 0:
		s.textNulls |= h.nulls
	default:
		s.textNulls |= h.nulls & (c.quotedNulls | markers)
	}
	if h.signs&bareEmpty == 0 {
		s.textNulls |= h.quotedNulls & emptyText
	}
	if h.Rules.nulls != nil {
		s.textNulls &= emptyText
	}
	return s
}

// Guess returns the types that hold a column.
func (h *Habits) Guess(c *Clues) scalar.Inferrer {
	g, style := c.guess, h.Style(c)
	if style.mark == ',' {
		g.Merge(&c.byMark[1])
	} else {
		g.Merge(&c.byMark[0])
	}
	has := func(all signs) bool { return c.signs&all == all }
	if has(sawTrue|sawFalse) || has(pointGroups) && (h.Rules.mark == ',' || h.signs&decimalComma != 0) {
		g.ConfirmAmbiguous()
	}
	marks := c.signs & (decimalPoint | decimalComma)
	switch {
	case c.Known != nil:
	case has(declaredText), c.notPairs|codePair == allPairs, c.needsOrder(h.Rules), marks == decimalPoint|decimalComma,
		marks == decimalPoint && h.Rules.mark == ',', marks == decimalComma && h.Rules.mark == '.',
		marks == decimalComma && h.Rules.mark == 0 && h.Delimiter == ',' && h.signs&decimalPoint != 0, // a list, like "3,14"
		c.values > 0 && !has(notJustQuoted) && (h.signs&bareValue != 0 || h.Delimiter == 0):           // the file quotes only its text
		g.AddString()
	}
	return g
}

// Type returns the type of a guess. With the user's zone, a timestamp has that, or UTC if a table cannot.
func (r *Rules) Type(g *scalar.Inferrer) schema.Type {
	t := g.Type()
	if t.Kind == schema.Timestamp && r.zone != nil {
		t.Zone = scalar.PortableZone(r.zone.String())
	}
	return t
}
