// Package xlsx reads the cells of an Excel workbook, one row at a time.
//
// A cell gives its stored value and not the displayed one, except that a number with a date format is a date. A damaged or truncated sheet
// gives an error and never fewer rows. That rules out excelize, whose streaming reader drops XML errors and does not report a cell's type.
package xlsx

import (
	"archive/zip"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"path"
	"strings"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/spill"
)

// Workbook is an open xlsx file. Its sheets may be read concurrently. It must be closed.
type Workbook struct {
	Sheets []Sheet

	parts          map[string]*zip.File
	is1904         bool
	isUncalculated bool     // its writer left the formulas to be calculated when it is opened
	formats        []format // indexed by a cell's style
	strings        sharedStrings
}

// Sheet identifies a worksheet.
type Sheet struct {
	Name   string
	Hidden bool
	part   string
}

// Open reads the list of sheets, the styles and the shared strings. Strings that do not fit in memory go to a file in scratchDir.
func Open(file io.ReaderAt, size int64, scratchDir string) (*Workbook, error) {
	archive, err := zip.NewReader(file, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // the parts' names are never used as file paths
		if magic, _ := io.ReadAll(io.NewSectionReader(file, 0, 4)); string(magic) == "\xd0\xcf\x11\xe0" { // a compound file
			return nil, errors.New("it is an old (xls) or encrypted Excel file; save it as xlsx with no password")
		}
		return nil, damaged(err)
	}
	w := &Workbook{parts: map[string]*zip.File{}, strings: sharedStrings{text: spill.File{Dir: scratchDir, BufferBytes: maxStringsInBytes}}}
	for _, part := range archive.File {
		w.parts[partName(part.Name)] = part
	}
	if err := w.readShared(); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// Close frees the scratch space.
func (w *Workbook) Close() { w.strings.text.Close() }

func damaged(err error) error {
	return errors.New("it is not a whole xlsx workbook (" + err.Error() + "); get or save it again")
}

func partName(name string) string {
	return strings.ToLower(path.Clean("/" + strings.ReplaceAll(name, `\`, "/")))
}

type link struct{ kind, part string }

// links returns the relationships of a part, by id.
func (w *Workbook) links(part string) (map[string]link, error) {
	links, dir := map[string]link{}, path.Dir(part)
	err := w.eachElement(path.Join(dir, "_rels", strings.TrimPrefix(path.Base(part), "/")+".rels"), func(_ *document, e xml.StartElement) error {
		target := attribute(e, "Target")
		if !strings.HasPrefix(target, "/") {
			target = path.Join(dir, target)
		}
		links[attribute(e, "Id")] = link{path.Base(attribute(e, "Type")), partName(target)}
		return checkCount(len(links))
	})
	return links, err
}

func checkCount(entries int) error {
	const limit = 1 << 17
	if entries > limit {
		return fmt.Errorf("it lists more than %d sheets or styles, which is the limit; save the sheet as CSV", limit)
	}
	return nil
}

func partOfKind(links map[string]link, kind string) (part string) {
	for _, l := range links {
		if l.kind == kind {
			part = max(part, l.part)
		}
	}
	return part
}

func (w *Workbook) readShared() error {
	top, err := w.links("/")
	if err != nil {
		return err
	}
	book := partOfKind(top, "officeDocument")
	links, err := w.links(book)
	if err != nil {
		return err
	}
	err = w.eachElement(book, func(_ *document, e xml.StartElement) error {
		w.is1904, w.isUncalculated = w.is1904 || isSet(e, "date1904"), w.isUncalculated || isSet(e, "fullCalcOnLoad")
		if l := links[attribute(e, "id")]; e.Name.Local == "sheet" && l.kind == "worksheet" {
			w.Sheets = append(w.Sheets, Sheet{attribute(e, "name"), strings.HasSuffix(attribute(e, "state"), "idden"), l.part})
		}
		return checkCount(len(w.Sheets))
	})
	if part := partOfKind(links, "styles"); err == nil && part != "" {
		err = w.readFormats(part)
	}
	if part := partOfKind(links, "sharedStrings"); err == nil && part != "" {
		err = w.readStrings(part)
	}
	if err == nil && len(w.Sheets) == 0 {
		err = damaged(errors.New("it has no sheets"))
	}
	return err
}

const (
	maxStrings        = 16 << 20
	maxStringsInBytes = 16 << 20 // the most that is held in memory
)

// sharedStrings is a workbook's shared string table.
type sharedStrings struct {
	text spill.File // all the strings, concatenated
	ends []uint32
}

func (w *Workbook) readStrings(part string) error {
	var c content
	return w.eachElement(part, func(d *document, e xml.StartElement) error {
		if e.Name.Local != "si" {
			return nil
		}
		if err := d.readContent(&c); err != nil {
			return err
		}
		return w.strings.add(c.text)
	})
}

func (s *sharedStrings) add(text []byte) error {
	end := s.text.Size() + int64(len(text))
	if len(s.ends) == maxStrings || end > math.MaxUint32 {
		return fmt.Errorf("it has more than %d different texts or 4 GiB of them, which is the limit; save the sheet as CSV", maxStrings)
	}
	s.ends = append(s.ends, uint32(end))
	return s.text.Append(text)
}

func (s *sharedStrings) get(dst []byte, i int) ([]byte, error) {
	if i < 0 || i >= len(s.ends) {
		return dst, damaged(fmt.Errorf("text %d is missing", i))
	}
	var start uint32
	if i > 0 {
		start = s.ends[i-1]
	}
	longer := batch.Extend(dst, int(s.ends[i]-start))
	return longer, s.text.ReadAt(longer[len(dst):], int64(start))
}
