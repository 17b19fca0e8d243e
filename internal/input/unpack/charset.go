package unpack

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Charset is the encoding of a file that has no byte order mark. The zero value is UTF-8.
type Charset struct{ encoding encoding.Encoding }

// IsUTF8 reports whether the encoding is UTF-8, by default or by name.
func (c Charset) IsUTF8() bool { return c.encoding == nil || c.encoding == unicode.UTF8 }

// registered maps the encoding names of Python and iconv, stripped of punctuation, to IANA's.
var registered = strings.NewReplacer("iso8859", "iso-8859-", "usascii", "us-ascii", "ascii", "us-ascii", "macroman", "macintosh",
	"utf16be", "utf-16be", "utf16le", "utf-16le", "utf16", "utf-16le", "utf32", "utf-32")

// Set chooses the encoding by name. IANA's names take precedence over the web's, where latin1 and ascii mean Windows-1252.
func (c *Charset) Set(name string) error {
	bare := registered.Replace(strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(name)))
	for _, find := range []func(string) (encoding.Encoding, error){ianaindex.IANA.Encoding, htmlindex.Get} {
		for _, spelled := range []string{bare, name} {
			if c.encoding, _ = find(spelled); c.encoding != nil && c.encoding != encoding.Replacement {
				return nil
			}
		}
	}
	return fmt.Errorf("%q is not a known encoding; use a name like utf-8, windows-1252, latin1, macintosh or shift_jis", name)
}

// ErrEncoding is wrapped by the error for bytes that are invalid in a file's encoding. All the text before them has been delivered.
var ErrEncoding = errors.New("is not valid")

func (c Charset) decode(r io.Reader) io.Reader {
	if c.IsUTF8() {
		c.encoding = nil // the UTF-8 decoder would hide invalid bytes
	}
	named := cmp.Or(c.encoding, encoding.Nop)
	return transform.NewReader(r, &strictDecoder{Transformer: unicode.BOMOverride(named.NewDecoder()), named: c.encoding})
}

const replacement = "\ufffd"

// strictDecoder fails at the first invalid byte, which the decoders of x/text would pass on or turn into U+FFFD.
type strictDecoder struct {
	transform.Transformer
	named encoding.Encoding // nil for UTF-8
	start string            // the file's first bytes, once they have been read
}

func (s *strictDecoder) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	written, read, err = s.Transformer.Transform(dst, src, atEOF)
	text := dst[:written]
	if s.start == "" && read > 0 {
		if s.start = string(src[:min(3, read)]); bytes.IndexByte(text[:min(2, written)], 0) >= 0 {
			return 0, 0, errors.New("it starts with a zero byte, as UTF-16 and UTF-32 do; give --encoding utf-16le or utf-16be, or save it as UTF-8")
		}
	}
	if !utf8.Valid(text) {
		valid, _, _ := encoding.UTF8Validator.Transform(text, text, true)
		if utf8.FullRune(text[valid:]) || atEOF && err == nil {
			return valid, 0, s.errorAt(text, valid)
		}
		return valid, read - (written - valid), cmp.Or(err, transform.ErrShortSrc) // UTF-8 input may end in the middle of a character
	}
	if at := bytes.Index(text, []byte(replacement)); at >= 0 && bytes.Count(text, []byte(replacement)) > replacementsIn(src[:read]) {
		return at, 0, s.errorAt(text, at)
	}
	return written, read, err
}

// replacementsIn counts the U+FFFD characters that are really in the source bytes, in UTF-8, UTF-16 or GB 18030.
func replacementsIn(src []byte) (n int) {
	for _, spelled := range []string{replacement, "\xfd\xff", "\xff\xfd", "\x84\x31\xa4\x37"} {
		n = max(n, bytes.Count(src, []byte(spelled)))
	}
	return n
}

// errorAt returns the error for an invalid byte, and quotes the word that holds it.
func (s *strictDecoder) errorAt(text []byte, at int) error {
	const ends, reach = " \t\r\n,;|\"", 20
	from := max(at-reach, bytes.LastIndexAny(text[:at], ends)+1)
	word := text[from:min(at+reach, len(text))]
	if length := bytes.IndexAny(word, ends); length > 0 {
		word = word[:length]
	}
	switch {
	case s.start == "\ufeff" || strings.HasPrefix(s.start, "\xff\xfe") || strings.HasPrefix(s.start, "\xfe\xff"):
		return fmt.Errorf("%q %w in the encoding that its byte order mark names; it is cut short or mixes encodings, so save it again", word, ErrEncoding)
	case s.named != nil:
		return fmt.Errorf("%q %w in %s; name the right encoding with --encoding", word, ErrEncoding, s.named)
	}
	return fmt.Errorf("%q %w UTF-8; name the file's encoding, most likely with --encoding windows-1252", word, ErrEncoding)
}
