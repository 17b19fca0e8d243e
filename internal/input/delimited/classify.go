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

// Kind is what a record is, if it is no row.
type Kind string

// The kinds.
const (
	Totals Kind = "a row of totals"
	Units  Kind = "a row of units"
	Note   Kind = "a note"
	// Last is the record that the user has named so.
	Last Kind = "the last line"

	moreNames Kind = "a second line of the header"
)

// NonDataRecord is a record that is no row, or may be none.
type NonDataRecord struct {
	Line      int64
	Text      string
	Kind      Kind
	isCertain bool
	because   string // what is in doubt, if the kind does not say it all
}

// Classification is what a whole file shows of its records that may be no rows.
type Classification struct {
	NonData []NonDataRecord // by line
	// Short counts the rows that leave out their last values, and FirstShort is the line of the first.
	Short, FirstShort int64
}

func (c *Classification) isNonData(line int64) bool {
	_, found := slices.BinarySearchFunc(c.NonData, line, func(s NonDataRecord, line int64) int { return cmp.Compare(s.Line, line) })
	return found
}

// ErrAmbiguousRecord is wrapped by the fault of a record that Skip.TakingAll would make a row.
var ErrAmbiguousRecord = errors.New("--skip-lines none")

// Blocks visits the text below a header in order, in runs of whole records.
type Blocks func(visit func(text []byte, firstLine int64) error) error

// reviewer goes through a file's records in order.
type classifier struct {
	*Header
	Classification
	profiler  spelling.Profiler
	ambiguous []NonDataRecord
	lastLine  int64 // of a record that is not blank; known after the first pass
	isFinal   bool  // the second pass, which has the last line and keeps sums

	followsGap bool
	hasSetOff  bool   // a row has been short, or has followed an empty line
	above      []byte // the first value of the last record that is not blank
	short      shortRows
	totals     totals
}

var errSecondPass = errors.New("the review needs sums, or the last line")

// Classify judges the records that may be no rows: totals, units, notes, and those with too few values.
// It takes passes of its own over the file, so it is for when Rows has met such a record.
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
	last := -1 // where the last record that is not blank starts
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
	cl.addRow(r.cells)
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

// refusal names the first doubt, and the flag that settles all of them.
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
	} else if first.Line == cl.lastLine && len(cl.ambiguous) < maxAmbiguous {
		lines[len(lines)-1] = "last"
	}
	cause := first.because
	if first.Kind != "" {
		cause = fmt.Sprintf("%.40q looks like %s%s", first.Text, first.Kind, first.because)
	}
	return fmt.Errorf("line %d: %s; leave %s out with --skip-lines %s, or load %[3]s as data with %[5]w%s",
		first.Line, cause, them, strings.Join(slices.Compact(lines), ","), ErrAmbiguousRecord, strings.TrimSuffix(","+cl.skip.String(), ","))
}
