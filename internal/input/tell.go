package input

import "fmt"

// expect adds to the bytes that progress is measured against.
func (s *Reader) expect(bytes int64) {
	s.telling.Lock()
	defer s.telling.Unlock()
	s.total += bytes
}

func (s *Reader) advance(bytes int64) {
	s.telling.Lock()
	defer s.telling.Unlock()
	if s.done += bytes; s.options.Progress != nil {
		s.options.Progress(min(s.done, s.total), s.total)
	}
}

func (s *Reader) notice(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	s.noticeOnce(text, text)
}

// noticeAbout gives a notice that reads on from a file's name.
func (s *Reader) noticeAbout(f *file, text string) { s.noticeOnce(text, f.printedName()+" "+text) }

// noticeOnce gives only the first notice on a topic, since the files of a folder tend to be alike.
func (s *Reader) noticeOnce(topic, text string) {
	s.telling.Lock()
	defer s.telling.Unlock()
	if s.options.Notice != nil && !s.noticed[topic] {
		s.noticed[topic] = true
		s.options.Notice(text)
	}
}
