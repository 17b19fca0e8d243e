package spelling

import (
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

// Conventions are the locale conventions of one file, as its typed columns show them: its decimal mark, date order and words for null.
type Conventions struct {
	Rules *Rules
	// Delimiter is 0 if the file has none. A semicolon suggests a decimal comma, and a comma suggests a decimal point.
	Delimiter byte
	// QuotesAll means that the file quotes every value, as far as is known.
	QuotesAll bool

	evidence           evidence
	nulls, quotedNulls nullSet
	hasErrorValues     bool
}

// Add adds the evidence from a column that is read as the given kind.
func (c *Conventions) Add(profile *Profile, kind schema.Kind) {
	c.evidence |= profile.evidence & (unquotedEmpty | unquotedValue | quotedWord)
	c.QuotesAll = c.QuotesAll && profile.evidence&(unquotedEmpty|unquotedValue) == 0 && profile.nulls == 0
	if !scalar.IsBytes(kind) && kind != schema.Null {
		c.evidence, c.nulls, c.quotedNulls = c.evidence|profile.evidence, c.nulls|profile.nulls, c.quotedNulls|profile.quotedNulls
		c.hasErrorValues = c.hasErrorValues || profile.errorValues > 0
	}
}

// either returns the column's evidence on two alternatives, or the whole file's if the column has none.
func (c *Conventions) either(profile *Profile, pair evidence) evidence {
	if profile.evidence&pair != 0 {
		return profile.evidence & pair
	}
	return c.evidence & pair
}

// ColumnFormat decides how a column's values are read.
//
// If nothing shows the decimal mark, 1.234 is refused in an integer column and in a file with semicolons. Outside
// comma-separated files it is also refused next to whole numbers in its column, or to dotted dates in its file.
//
// In a text column, an unquoted null word is null only on evidence. NULL, null, <NA> and NaT are null if a non-text column
// has the same word. NA, None and the like also require that the file quotes its text. A spreadsheet's error value is null
// if a non-text column has one, or if the column is new and holds nothing else. If the file quotes every value, "" is null.
func (c *Conventions) ColumnFormat(profile *Profile) ColumnFormat {
	f := ColumnFormat{rules: c.Rules, decimalMark: c.Rules.decimalMark, textNulls: backslashN, heldNulls: profile.nulls, fileNulls: c.nulls, quotesAll: c.QuotesAll}
	f.takesPlus = profile.evidence&signedFraction != 0
	f.errorsAreNull = profile.HasOnlyErrors() || c.hasErrorValues && c.Rules.Nulls == nil
	switch marks := c.either(profile, decimalPoint|decimalComma); {
	case f.decimalMark != 0:
		f.trustsPoint = true
	case marks == decimalPoint:
		f.decimalMark, f.trustsPoint = '.', true
	case marks == decimalComma:
		f.decimalMark, f.trustsPoint = ',', (c.evidence|profile.evidence)&pointGroups != 0
	case marks == 0:
		// Outside comma-separated files, 1.200 next to 15 or to 24.12.2026 is more likely from a locale with a decimal comma.
		isPlainFile := c.Delimiter == ',' || c.Delimiter != ';' && profile.evidence&wholeNumber == 0 && c.evidence&dottedDate == 0
		f.trustsPoint, f.isPointAssumed = isPlainFile, true
	}
	f.order = map[evidence]dateOrder{sawDayFirst: dayFirst, sawMonthFirst: monthFirst, sawDayFirst | sawMonthFirst: mixedOrder}[c.either(profile, sawDayFirst|sawMonthFirst)]
	// A word such as NA is null in text only if real text would have been quoted, as in files from R and in database dumps.
	switch {
	case c.QuotesAll:
		f.textNulls, f.heldNulls, f.fileNulls = f.textNulls|emptyText|c.quotedNulls&nullKeywords, profile.quotedNulls&^emptyText, c.quotedNulls
	case c.evidence&quotedWord != 0 && profile.evidence&unquotedValue == 0:
		f.textNulls |= c.nulls
	default:
		f.textNulls |= c.nulls & (profile.quotedNulls | nullKeywords)
	}
	if c.evidence&unquotedEmpty == 0 {
		f.textNulls |= c.quotedNulls & emptyText
	}
	if c.Rules.Nulls != nil {
		f.textNulls &= emptyText
	}
	return f
}

// Inferrer returns the type inference for a column under the file's conventions.
func (c *Conventions) Inferrer(profile *Profile) scalar.Inferrer {
	g, format := profile.inferrer, c.ColumnFormat(profile)
	if format.decimalMark == ',' {
		g.Merge(&profile.byMark[1])
	} else {
		g.Merge(&profile.byMark[0])
	}
	has := func(all evidence) bool { return profile.evidence&all == all }
	if has(sawTrue|sawFalse) || has(pointGroups) && (c.Rules.decimalMark == ',' || c.evidence&decimalComma != 0) {
		g.ConfirmAmbiguous()
	}
	marks := profile.evidence & (decimalPoint | decimalComma)
	switch {
	case profile.Known != nil:
	case has(declaredText), profile.notPairs|codePair == allPairs, profile.needsOrder(c.Rules), marks == decimalPoint|decimalComma,
		marks == decimalPoint && c.Rules.decimalMark == ',', marks == decimalComma && c.Rules.decimalMark == '.',
		marks == decimalComma && c.Rules.decimalMark == 0 && c.Delimiter == ',' && c.evidence&decimalPoint != 0, // a list, like "3,14"
		profile.Values > 0 && !has(notJustQuoted) && (c.evidence&unquotedValue != 0 || c.Delimiter == 0):        // the file quotes only its text
		g.AddString()
	}
	return g
}

// Type returns the inferred type. A timestamp gets the zone of --timezone, or UTC if a schema cannot declare that zone.
func (r *Rules) Type(g *scalar.Inferrer) schema.Type {
	t := g.Type()
	if t.Kind == schema.Timestamp && r.zone != nil {
		t.Zone = scalar.PortableZone(r.zone.String())
	}
	return t
}
