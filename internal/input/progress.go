package input

import "fmt"

func (r *Reader) addToTotal(bytes int64) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.total += bytes
}

func (r *Reader) advance(bytes int64) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.done += bytes; r.options.Progress != nil {
		r.options.Progress(min(r.done, r.total), r.total)
	}
}

func (r *Reader) notice(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	r.noticeOnce(text, text)
}

// noticeAbout gives a notice whose text continues a sentence that starts with the file's name.
func (r *Reader) noticeAbout(f *file, text string) { r.noticeOnce(text, f.printedName()+" "+text) }

// noticeOnce gives only the first notice on a topic, since the files of a folder tend to be alike.
func (r *Reader) noticeOnce(topic, text string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.options.Notice != nil && !r.noticed[topic] {
		r.noticed[topic] = true
		r.options.Notice(text)
	}
}
