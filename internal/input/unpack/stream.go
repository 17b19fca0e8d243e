package unpack

import (
	"bufio"
	"errors"
	"io"
	"iter"

	"github.com/klauspost/compress/gzip"
)

// Stream unpacks a file that is still being written. It is for one goroutine at a time, and ends with Close.
//
// The decoders pull their input, so they run as a coroutine, which is suspended whenever they have used all that has arrived.
type Stream struct {
	arrived io.Reader
	wait    func() bool // suspends the decoders until the next Feed
	next    func() (text []byte, isOpen bool)
	stop    func()
	err     error
}

// NewStream starts on a file of which nothing has arrived.
func NewStream(charset Charset) *Stream {
	s := new(Stream)
	s.next, s.stop = iter.Pull(func(yield func([]byte) bool) { s.err = s.run(charset, yield) })
	return s
}

var errClosed = errors.New("the stream is closed")

func (s *Stream) run(charset Charset, yield func([]byte) bool) error {
	const pieceBytes, mostBytes = 4 << 10, 512 << 10
	var text []byte // gathered, so that it can be parsed on several cores
	flush := func() bool {
		isOpen := len(text) == 0 || yield(text)
		text = text[:0]
		return isOpen
	}
	s.wait = func() bool { return flush() && yield(nil) }
	r, done, err := Open((*streamSource)(s), charset)
	if err != nil {
		return err
	}
	defer done()
	for piece := make([]byte, pieceBytes); err == nil; {
		var n int
		n, err = r.Read(piece)
		if text = append(text, piece[:n]...); (err != nil || len(text) >= mostBytes) && !flush() {
			return errClosed
		}
	}
	return err
}

// Feed takes the file's next bytes, and calls use with the text that they complete, which is valid during the call.
func (s *Stream) Feed(more io.Reader, use func(text []byte) error) error {
	for s.arrived = more; ; {
		text, isOpen := s.next()
		if !isOpen || text == nil {
			return s.err
		}
		if err := use(text); err != nil {
			return err
		}
	}
}

// Close frees the decoders.
func (s *Stream) Close() { s.stop() }

// streamSource is the file as the decoders see it: it has no end.
type streamSource Stream

func (s *streamSource) Read(buffer []byte) (int, error) {
	for {
		if n, err := s.arrived.Read(buffer); n > 0 {
			return n, nil
		} else if !errors.Is(err, io.EOF) {
			return 0, err
		}
		if !s.wait() {
			return 0, errClosed
		}
	}
}

// gzipMembers reads joined gzip files. Unlike gzip.Reader, it hands over the end of one before it looks for the next.
type gzipMembers struct {
	member  *gzip.Reader
	source  *bufio.Reader
	isEnded bool
	err     error
}

func (g *gzipMembers) Read(buffer []byte) (n int, _ error) {
	for n == 0 && g.err == nil && len(buffer) > 0 {
		if g.isEnded {
			if g.err = g.member.Reset(g.source); g.err != nil {
				break
			}
		}
		g.member.Multistream(false)
		n, g.err = g.member.Read(buffer)
		if g.isEnded = errors.Is(g.err, io.EOF); g.isEnded {
			g.err = nil
		}
	}
	return n, g.err
}
