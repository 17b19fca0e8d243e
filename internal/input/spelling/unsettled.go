package spelling

import "lakefs-mount/schema"

// ParseUnsettled is Parse and IsNull for a text in a file whose later rows may yet settle its style.
// It fails only if the text is wrong in every style, and gives null only if it is null in every style or can be nothing else.
// So the value is one that the text may have, and not always the one that it will have.
func (p *Parser) ParseUnsettled(dst []byte, rules *Rules, t *schema.Type, text []byte, origin Origin) (_ []byte, isNull bool, err error) {
	style := Style{rules: rules, mark: rules.mark, trustsPoint: true, takesPlus: true, order: dayFirst}
	if style.IsNull(t.Kind, text, origin) {
		return dst, true, nil
	}
	if rules.mark == 0 {
		style.mark = '.'
	}
	value, err := p.Parse(dst, &style, t, text, origin)
	if err == nil {
		return value, false, nil
	}
	// A text depends on the decimal mark, the order of dates or the spelling of null, never on two of them.
	style.order, style.textNulls, style.quotesAll = monthFirst, ^nullSet(0), true
	if rules.mark == 0 {
		style.mark = ','
	}
	if value, otherErr := p.Parse(dst, &style, t, text, origin); otherErr == nil {
		return value, false, nil
	}
	if style.IsNull(t.Kind, text, origin) {
		return dst, true, nil
	}
	return dst, false, err
}
