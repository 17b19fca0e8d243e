package unpack

import (
	"bufio"
	"errors"
	"io"
	"iter"

	"github.com/klauspost/compress/gzip"
)

// Stream unpacks a file that is still being written. It is not safe for concurrent use, and must be closed.
//
// The decoders pull their input, so they run as a coroutine that is suspended whenever they have used all the bytes so far.
type Stream struct {
	arrived io.Reader
	wait    func() bool // suspends the decoders until the next Feed
	next    func() (text []byte, isOpen bool)
	stop    func()
	err     error
}

// NewStream starts on an empty file.
func NewStream(charset Charset) *Stream {
	s := new(Stream)
	s.next, s.stop = iter.Pull(func(yield func([]byte) bool) { s.err = s.run(charset, yield) })
	return s
}

var errClosed = errors.New("the stream is closed")

func (s *Stream) run(charset Charset, yield func([]byte) bool) error {
	const pieceBytes, mostBytes = 4 << 10, 512 << 10
	var text []byte // collected into large pieces, so that several cores can parse it
	flush := func() bool {
		isOpen := len(text) == 0 || yield(text)
		text = text[:0]
		return isOpen
	}
	s.wait = func() bool { return flush() && yield(nil) }
	r, err := Open((*streamReader)(s), charset)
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

// streamReader is the reader that the decoders pull from. It waits for the next Feed instead of returning io.EOF.
type streamReader Stream

func (s *streamReader) Read(buffer []byte) (int, error) {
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

// gzipMembers reads concatenated gzip members. Unlike gzip.Reader, it delivers the end of one member before it waits for the next.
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
