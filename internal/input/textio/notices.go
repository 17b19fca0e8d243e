package textio

import (
	"strconv"

	"github.com/dustin/go-humanize/english"

	"lakefs-mount/internal/input/delimited"
)

// noticeHeader gives the notices about the header, and about the lines that --skip-lines names.
func (f *File) noticeHeader() {
	if f.header.TitleLines > 0 {
		f.notice("has its header in line %d, so %.40q and whatever else stands above that is passed over; --header can name another line",
			f.header.NextLine-1, f.header.Title)
	}
	for _, r := range f.header.Repeats {
		f.notice("repeats the name %q, so that column is read as %q", r.Written, r.Name)
	}
	if lines := f.Options.hints.Skip.String(); lines != "" {
		f.notice("is read without the lines that skip-lines names: %s", lines)
	}
}

// classify finds the file's non-data records and short rows, and gives notice of them.
func (f *File) classify() (*delimited.Classification, error) {
	found, err := f.header.Classify(f.eachText)
	if err != nil {
		return nil, err
	}
	if f.NonData != nil {
		*f.NonData = found.NonData
	}
	byKind := map[delimited.Kind][]delimited.NonDataRecord{}
	for _, s := range found.NonData {
		byKind[s.Kind] = append(byKind[s.Kind], s)
	}
	for _, kind := range []delimited.Kind{delimited.Units, delimited.Totals, delimited.Note} {
		if records := byKind[kind]; len(records) > 0 {
			f.notice("has %s in line %d, %.40q, which is left out%s; --skip-lines none loads such lines as data", kind, records[0].Line, records[0].Text, andMore(len(records)-1))
		}
	}
	if found.Short > 0 {
		f.notice("has %s with fewer values than the header, from line %d on, and the missing last ones are null", english.Plural(int(found.Short), "row", ""), found.FirstShort)
	}
	return found, nil
}

func andMore(count int) string {
	if count == 0 {
		return ""
	}
	return ", with " + strconv.Itoa(count) + " more"
}
