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

// Verdict is what a whole file shows of its records that may be no rows.
type Verdict struct {
	LeftOut []NonDataRecord // by line
	// Short counts the rows that leave out their last values, and FirstShort is the line of the first.
	Short, FirstShort int64
}

func (v *Verdict) leavesOut(line int64) bool {
	_, found := slices.BinarySearchFunc(v.LeftOut, line, func(s NonDataRecord, line int64) int { return cmp.Compare(s.Line, line) })
	return found
}

// ErrDoubtful is wrapped by the fault of a record that Skip.TakingAll would make a row.
var ErrDoubtful = errors.New("--skip-lines none")

// Blocks visits the text below a header in order, in runs of whole records.
type Blocks func(visit func(text []byte, firstLine int64) error) error

// reviewer goes through a file's records in order.
type reviewer struct {
	*Header
	Verdict
	observer spelling.Observer
	doubts   []NonDataRecord
	lastLine int64 // of a record that is not blank; known after the first pass
	isFinal  bool  // the second pass, which has the last line and keeps sums

	followsGap bool
	hasSetOff  bool   // a row has been short, or has followed an empty line
	above      []byte // the first value of the last record that is not blank
	short      shortRows
	totals     totals
}

var errSecondPass = errors.New("the review needs sums, or the last line")

// Review judges the records that may be no rows: totals, units, notes, and those with too few values.
// It takes passes of its own over the file, so it is for when Rows has met such a record.
func (h *Header) Review(blocks Blocks) (*Verdict, error) {
	v := &reviewer{Header: h, observer: spelling.Observer{Rules: h.rules}}
	var err error
	if h.skip.last {
		err = cmp.Or(blocks(v.findLast), errSecondPass)
	} else {
		err = blocks(v.add)
	}
	if errors.Is(err, errSecondPass) {
		v = &reviewer{Header: h, observer: v.observer, lastLine: v.lastLine, isFinal: true, totals: totals{sums: make([]sums, len(h.Names))}}
		err = blocks(v.add)
	}
	if err != nil {
		return nil, err
	}
	v.finishShort()
	v.finishTotals()
	byLine := func(a, b NonDataRecord) int { return cmp.Compare(a.Line, b.Line) }
	slices.SortFunc(v.LeftOut, byLine)
	slices.SortStableFunc(v.doubts, byLine)
	return &v.Verdict, v.refusal()
}

func (v *reviewer) findLast(text []byte, firstLine int64) error {
	for r := v.Rows(text, firstLine); r.more(); {
		if err := r.next(); err != nil {
			r.passLine()
		} else if r.isBlank() {
			continue
		}
		v.lastLine = r.Line()
	}
	return nil
}

// mostDoubts bounds the lines that one message lists.
const mostDoubts = 100

func (v *reviewer) add(text []byte, firstLine int64) error {
	last := -1 // where the last record that is not blank starts
	for r := v.Rows(text, firstLine); r.more(); {
		isRecord, err := r.nextRecord()
		switch {
		case err != nil:
			return err
		case !isRecord:
			continue
		case r.isBlank():
			v.followsGap = true
			continue
		case r.isFirstRow():
			v.settle(*v.firstRow)
		case v.skip.last && r.Line() == v.lastLine:
			v.settle(v.suspect(r, Last, true))
		default:
			err = v.addRecord(r)
		}
		if v.followsGap = false; err != nil {
			return err
		}
		v.above, last = append(v.above[:0], firstValue(r.cells).Text...), r.start
		if len(v.doubts) >= mostDoubts {
			return v.refusal()
		}
	}
	if last >= 0 && !v.skip.last {
		v.lastLine = firstLine + CountLines(text[:last])
	}
	return nil
}

func (v *reviewer) addRecord(r *Rows) error {
	if v.mayBeNoRow(r.cells) {
		if !v.isFinal {
			return errSecondPass
		}
		if v.hold(r) {
			return nil
		}
	}
	v.addRow(r.cells)
	v.hasSetOff = v.hasSetOff || v.followsGap || v.isShort(r.cells)
	return v.addShort(r)
}

func (v *reviewer) suspect(r *Rows, kind Kind, isCertain bool) NonDataRecord {
	return NonDataRecord{Line: r.Line(), Text: excerpt(r.cells, v.Delimiter), Kind: kind, isCertain: isCertain}
}

func (v *reviewer) settle(s NonDataRecord) {
	if s.isCertain {
		v.LeftOut = append(v.LeftOut, s)
	} else {
		v.doubts = append(v.doubts, s)
	}
}

// refusal names the first doubt, and the flag that settles all of them.
func (v *reviewer) refusal() error {
	if len(v.doubts) == 0 {
		return nil
	}
	first, lines, them := v.doubts[0], slices.Clone(v.skip.named), "it"
	for _, s := range v.doubts {
		lines = append(lines, strconv.FormatInt(s.Line, 10))
	}
	if len(v.doubts) > 1 {
		them = "all such lines"
	} else if first.Line == v.lastLine && len(v.doubts) < mostDoubts {
		lines[len(lines)-1] = "last"
	}
	cause := first.because
	if first.Kind != "" {
		cause = fmt.Sprintf("%.40q looks like %s%s", first.Text, first.Kind, first.because)
	}
	return fmt.Errorf("line %d: %s; leave %s out with --skip-lines %s, or load %[3]s as data with %[5]w%s",
		first.Line, cause, them, strings.Join(slices.Compact(lines), ","), ErrDoubtful, strings.TrimSuffix(","+v.skip.String(), ","))
}
