package pagecodec

import (
	"math/bits"

	"lakefs-mount/internal/column/batch"
)

// Levels is a position in a page's repetition or definition levels.
type Levels struct {
	// Legacy means the deprecated BIT_PACKED encoding, which has the most significant bit first.
	Legacy bool

	runs  Runs
	limit uint8
}

// Start begins a page whose levels go up to limit. With a limit of 0, none are stored.
func (l *Levels) Start(src []byte, limit uint8, legacy bool) {
	*l = Levels{Legacy: legacy, runs: NewRuns(src, bits.Len8(limit)), limit: limit}
}

// Next decodes the next n levels.
func (l *Levels) Next(dst []uint8, n int) ([]uint8, error) {
	if l.limit > 0 && !l.Legacy {
		return NextRuns(&l.runs, dst, n, l.limit)
	}
	dst = batch.Resize(dst, n)
	clear(dst)
	r := &l.runs
	if r.bit+n*r.width > 8*len(r.src) {
		return dst, errShort
	}
	for i := 0; i < n && l.limit > 0; i++ {
		for end := r.bit + r.width; r.bit < end; r.bit++ {
			dst[i] = dst[i]<<1 | r.src[r.bit/8]>>(7-r.bit%8)&1
		}
		if dst[i] > l.limit {
			return dst, errMalformed
		}
	}
	return dst, nil
}
