package delimited

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"lakefs-mount/internal/input/spelling"
)

// Kind says what a non-data record is, in the words of a message.
type Kind string

// The kinds of non-data record.
const (
	Totals Kind = "a row of totals"
	Units  Kind = "a row of units"
	Note   Kind = "a note"
	// Last is the record that --skip-lines last names.
	Last Kind = "the last line"

	moreNames Kind = "a second line of the header"
)

// NonDataRecord is a record below the header that is not a data row, or may not be one.
type NonDataRecord struct {
	Line      int64
	Text      string
	Kind      Kind
	isCertain bool
	because   string // explains an ambiguity, where Kind alone does not
}

// Classification is the result of Header.Classify.
type Classification struct {
	NonData []NonDataRecord // the records to leave out, sorted by line
	// Short counts the rows that omit their trailing values, and FirstShort is the line of the first such row.
	Short, FirstShort int64
}

func (c *Classification) isNonData(line int64) bool {
	_, found := slices.BinarySearchFunc(c.NonData, line, func(s NonDataRecord, line int64) int { return cmp.Compare(s.Line, line) })
	return found
}

// ErrAmbiguousRecord is wrapped by the error for a record that may or may not be data. Skip.KeepsAll makes such a record a row.
var ErrAmbiguousRecord = errors.New("--skip-lines none")

// Blocks calls visit with the text below a header, in order, in runs of whole records.
type Blocks func(visit func(text []byte, firstLine int64) error) error

// classifier holds the state of one pass of Classify.
type classifier struct {
	*Header
	Classification
	profiler  spelling.Profiler
	ambiguous []NonDataRecord
	lastLine  int64 // the last line with a record that is not blank; known after the first pass
	isFinal   bool  // this is the second pass, which knows lastLine and keeps column sums

	followsGap bool
	hasSetOff  bool   // a row has been short, or has followed an empty line
	above      []byte // the first value of the previous record that is not blank
	short      shortRows
	totals     totals
}

var errSecondPass = errors.New("the classification needs sums, or the last line")

// Classify decides which records are total rows, unit rows or notes, and whether short records are rows. It
// fails if a record is ambiguous. It takes one or two extra passes over the file on one core, so Rows asks for
// it only at a suspicious record. One result serves all the blocks of a file.
func (h *Header) Classify(blocks Blocks) (*Classification, error) {
	cl := &classifier{Header: h, profiler: spelling.Profiler{Rules: h.rules}}
	var err error
	if h.skip.last {
		err = cmp.Or(blocks(cl.findLast), errSecondPass)
	} else {
		err = blocks(cl.add)
	}
	if errors.Is(err, errSecondPass) {
		cl = &classifier{Header: h, profiler: cl.profiler, lastLine: cl.lastLine, isFinal: true, totals: totals{sums: make([]sums, len(h.Names))}}
		err = blocks(cl.add)
	}
	if err != nil {
		return nil, err
	}
	cl.finishShort()
	cl.finishTotals()
	byLine := func(a, b NonDataRecord) int { return cmp.Compare(a.Line, b.Line) }
	slices.SortFunc(cl.NonData, byLine)
	slices.SortStableFunc(cl.ambiguous, byLine)
	return &cl.Classification, cl.ambiguityError()
}

func (cl *classifier) findLast(text []byte, firstLine int64) error {
	for r := cl.Rows(text, firstLine); r.more(); {
		if err := r.next(); err != nil {
			r.skipLine()
		} else if r.isBlank() {
			continue
		}
		cl.lastLine = r.Line()
	}
	return nil
}

// maxAmbiguous bounds the lines that one message lists.
const maxAmbiguous = 100

func (cl *classifier) add(text []byte, firstLine int64) error {
	last := -1 // the offset of the last record that is not blank
	for r := cl.Rows(text, firstLine); r.more(); {
		isRecord, err := r.nextRecord()
		switch {
		case err != nil:
			return err
		case !isRecord:
			continue
		case r.isBlank():
			cl.followsGap = true
			continue
		case r.isFirstRow():
			cl.report(*cl.firstRow)
		case cl.skip.last && r.Line() == cl.lastLine:
			cl.report(cl.describe(r, Last, true))
		default:
			err = cl.addRecord(r)
		}
		if cl.followsGap = false; err != nil {
			return err
		}
		cl.above, last = append(cl.above[:0], firstValue(r.cells).Text...), r.start
		if len(cl.ambiguous) >= maxAmbiguous {
			return cl.ambiguityError()
		}
	}
	if last >= 0 && !cl.skip.last {
		cl.lastLine = firstLine + CountLines(text[:last])
	}
	return nil
}

func (cl *classifier) addRecord(r *Rows) error {
	if cl.mayBeNonData(r.cells) {
		if !cl.isFinal {
			return errSecondPass
		}
		if cl.holdFooter(r) {
			return nil
		}
	}
	if cl.isFinal { // a data row shows that the held records are not at the end of the file
		cl.classifyHeld(false)
		cl.addToSums(r.cells)
	}
	cl.hasSetOff = cl.hasSetOff || cl.followsGap || cl.isShort(r.cells)
	return cl.addShort(r)
}

func (cl *classifier) describe(r *Rows, kind Kind, isCertain bool) NonDataRecord {
	return NonDataRecord{Line: r.Line(), Text: excerpt(r.cells, cl.Delimiter), Kind: kind, isCertain: isCertain}
}

func (cl *classifier) report(s NonDataRecord) {
	if s.isCertain {
		cl.NonData = append(cl.NonData, s)
	} else {
		cl.ambiguous = append(cl.ambiguous, s)
	}
}

// ambiguityError describes the first ambiguous record and gives the flag that resolves all of them. It is nil if there are none.
func (cl *classifier) ambiguityError() error {
	if len(cl.ambiguous) == 0 {
		return nil
	}
	first, lines, them := cl.ambiguous[0], slices.Clone(cl.skip.named), "it"
	for _, s := range cl.ambiguous {
		lines = append(lines, strconv.FormatInt(s.Line, 10))
	}
	if len(cl.ambiguous) > 1 {
		them = "all such lines"
	} else if first.Line == cl.lastLine {
		lines[len(lines)-1] = "last"
	}
	cause := first.because
	if first.Kind != "" {
		cause = fmt.Sprintf("%.40q looks like %s%s", first.Text, first.Kind, first.because)
	}
	return fmt.Errorf("line %d: %s; leave %s out with --skip-lines %s, or load %[3]s as data with %[5]w%s",
		first.Line, cause, them, strings.Join(slices.Compact(lines), ","), ErrAmbiguousRecord, strings.TrimSuffix(","+cl.skip.String(), ","))
}
