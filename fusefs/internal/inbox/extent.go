package inbox

import "lakefs-mount/internal/manifest"

// extent is how much of a file has been written from its start without a gap. DuckDB's threads write out of order.
type extent struct {
	gapless int64
	beyond  manifest.SpanSet // what has been written after the first gap
}

// add notes a write, and reports whether it has joined the start to bytes that came earlier.
func (e *extent) add(offset, length int64) (closesGap bool) {
	const mostGaps = 4096 // a file with more is judged at its close
	if offset > e.gapless {
		if len(e.beyond) < mostGaps {
			e.beyond.Add(manifest.Span{First: offset, Last: offset + length - 1})
		}
		return false
	}
	e.gapless = max(e.gapless, offset+length)
	for len(e.beyond) > 0 && e.beyond[0].First <= e.gapless {
		e.gapless, e.beyond, closesGap = max(e.gapless, e.beyond[0].Last+1), e.beyond[1:], true
	}
	return closesGap
}

func (e *extent) truncate(size int64) { *e = extent{gapless: min(e.gapless, size)} }
