package xlsx

import (
	"encoding/xml"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"lakefs-mount/internal/base"
)

// format says whether a cell's number is a plain number, a date, a time or a duration.
type format uint8

const (
	plainNumber format = iota
	date
	dateAndTime
	timeOfDay
	elapsed
)

func builtInFormat(id int) format {
	switch {
	case id == 22:
		return dateAndTime
	case id == 46:
		return elapsed
	case id >= 18 && id <= 21, id == 32, id == 33, id == 45, id == 47:
		return timeOfDay
	case id >= 14 && id <= 17, id >= 27 && id <= 36, id >= 50 && id <= 58:
		return date
	}
	return plainNumber
}

var (
	literals         = base.LazyRegexp(`"[^"]*"|[\\_*].|general|e[+-]`)
	elapsedUnit      = base.LazyRegexp(`\[(h+|m+|s+)\]`)
	fractionOfSecond = base.LazyRegexp(`s[.,]0+`)
	instructions     = base.LazyRegexp(`\[[^\]]*\]`) // colours, conditions and locales
)

func customFormat(code string) format {
	if code = literals().ReplaceAllString(strings.ToLower(code), ""); elapsedUnit().MatchString(code) {
		return elapsed
	}
	code = instructions().ReplaceAllString(code, "")
	if strings.ContainsAny(fractionOfSecond().ReplaceAllString(code, "s"), "0#?") { // a digit placeholder makes it a number, and any letters a unit
		return plainNumber
	}
	switch hasDate, hasTime := strings.ContainsAny(code, "yd"), strings.ContainsAny(code, "hs"); {
	case hasDate && hasTime:
		return dateAndTime
	case hasTime:
		return timeOfDay
	case hasDate || strings.Contains(code, "m"):
		return date
	}
	return plainNumber
}

func (w *Workbook) readFormats(part string) error {
	custom, section := map[int]format{}, ""
	return w.eachElement(part, func(d *document, e xml.StartElement) error {
		if d.depth == 2 {
			section = e.Name.Local
		}
		switch id, _ := strconv.Atoi(attribute(e, "numFmtId")); { // an absent id is 0
		case section == "numFmts" && e.Name.Local == "numFmt":
			custom[id] = customFormat(attribute(e, "formatCode"))
		case section == "cellXfs" && e.Name.Local == "xf":
			f, isCustom := custom[id]
			if !isCustom {
				f = builtInFormat(id)
			}
			w.formats = append(w.formats, f)
		}
		return checkCount(len(custom) + len(w.formats))
	})
}

// appendNumber appends a cell's number in the canonical form of package scalar, as the type that its format implies.
func (w *Workbook) appendNumber(dst []byte, text string, f format) ([]byte, error) {
	number, err := strconv.ParseFloat(text, 64)
	switch {
	case err != nil:
		return dst, errors.New("it is not a number")
	case f != plainNumber:
		return w.appendMoment(dst, number, f)
	case !strings.ContainsAny(text, ".eE") && (text[0] != '0' && text[0] != '+'):
		return append(dst, text...), nil // it may have more digits than a float
	case math.Abs(number) < 1e15 && (number == 0 || math.Abs(number) > 1e-15):
		return strconv.AppendFloat(dst, number, 'f', -1, 64), nil // 19.99, which Excel stores as 19.989999999999998
	}
	return strconv.AppendFloat(dst, number, 'e', -1, 64), nil
}

// appendMoment appends a date, time or duration. It rounds to the millisecond, which is Excel's precision.
func (w *Workbook) appendMoment(dst []byte, days float64, f format) ([]byte, error) {
	const dayMillis, daysToYear10000, leapDayOf1900 = 86_400_000, 2_958_466, 60
	if !(math.Abs(days) < daysToYear10000) {
		return dst, errors.New("it has a date's format but is out of a date's range")
	}
	millis := int64(math.Round(days * dayMillis))
	switch withinADay := millis >= 0 && millis < dayMillis; {
	case f == elapsed, f == timeOfDay && !withinADay && days < leapDayOf1900:
		return append(strconv.AppendInt(dst, millis, 10), "ms"...), nil
	case f == timeOfDay && withinADay:
		return time.UnixMilli(millis).UTC().AppendFormat(dst, "15:04:05.999"), nil
	}
	zero := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	switch {
	case w.is1904:
		zero = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	case int(days) == leapDayOf1900:
		return dst, errors.New("it is 29 February 1900, which only Excel believes in")
	case days >= 1 && days < leapDayOf1900:
		zero = zero.AddDate(0, 0, 1)
	}
	layout := "2006-01-02T15:04:05.999"
	if f == date && millis%dayMillis == 0 {
		layout = time.DateOnly
	}
	return time.UnixMilli(zero.UnixMilli()+millis).UTC().AppendFormat(dst, layout), nil
}
