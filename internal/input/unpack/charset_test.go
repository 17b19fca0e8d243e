package unpack

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"
)

func decode(t *testing.T, name string, file io.Reader) (string, error) {
	t.Helper()
	var charset Charset
	if name != "" {
		if err := charset.Set(name); err != nil {
			t.Fatal(err)
		}
	}
	text, err := Open(file, charset)
	if err != nil {
		return "", err
	}
	all, err := io.ReadAll(text)
	return string(all), err
}

func TestDecodingGoesByMarkThenNameThenUTF8(t *testing.T) {
	long := strings.Repeat("é€😀\ufffd", 3000)
	for _, c := range []struct{ name, file, want, fault string }{
		{file: long, want: long},
		{name: "utf8", file: "\ufeff" + long, want: long},
		{name: "windows-1252", file: "\ufeffRené", want: "René"},
		{name: "windows-1252", file: "René", want: "RenÃ©"},
		{name: "shift_jis", file: "\xff\xfea\x00\xe9\x00\xfd\xff", want: "aé\ufffd"},
		{file: "\xfe\xff\x00a\xff\xfd", want: "a\ufffd"},
		{name: "utf-16", file: "a\x00\xe9\x00", want: "aé"},
		{name: "UTF_16BE", file: "\x00a\x00\xe9", want: "aé"},
		{name: "cp1252", file: "V\x8elez \x80", want: "VŽlez €"},
		{name: "latin1", file: "\xe9\x80\x81", want: "é\u0080\u0081"},
		{name: "latin-1", file: "\x80", want: "\u0080"},
		{name: "iso8859_1", file: "\x80", want: "\u0080"},
		{name: "ISO-8859-9", file: "\xfd\x80", want: "ı\u0080"},
		{name: "mac_roman", file: "V\x8elez", want: "Vélez"},
		{name: "macintosh", file: "V\x8elez", want: "Vélez"},
		{name: "gb18030", file: "a\x84\x31\xa4\x37", want: "a\ufffd"},

		{file: "a,V\x8elez,b", want: "a,V", fault: `lez" is not valid UTF-8; name the file's encoding, most likely with --encoding windows-1252`},
		{name: "utf-8", file: long + "\xe9\n", want: long, fault: "not valid UTF-8"},
		{file: "abc\xe2\x82", want: "abc", fault: "not valid UTF-8"},
		{name: "windows-1252", file: "abc\x81", want: "abc", fault: "not valid in Windows 1252"},
		{name: "ascii", file: "abc\xe9", want: "abc", fault: "not valid in US-ASCII"},
		{name: "windows-1252", file: "\ufeffabc\xe9\n", want: "abc", fault: "byte order mark"},
		{file: "\xff\xfea\x00b\x00\xe9", want: "ab", fault: "cut short"},
		{file: "\xff\xfea\x00\x00\xd8b\x00", want: "a", fault: "byte order mark"},
		{file: "a\x00,\x00b\x00", fault: "--encoding utf-16le"},
		{file: "\xff\xfe\x00\x00a\x00\x00\x00", fault: "UTF-32"},
	} {
		got, err := decode(t, c.name, strings.NewReader(c.file))
		if got != c.want || (err == nil) != (c.fault == "") || err != nil && !strings.Contains(err.Error(), c.fault) {
			t.Errorf("%.40q as %q gives %.40q, %v; want %.40q, %q", c.file, c.name, got, err, c.want, c.fault)
		}
	}
}

func FuzzDecodingIsValidHoweverTheBytesCome(f *testing.F) {
	names := []string{"", "windows-1252", "shift_jis", "utf-16be"}
	for i, file := range []string{"aé€😀\xe2\x82", "\ufeffaé", "\x83\x65\x83", "\xff\xfea\x00\x3d\xd8\x00\xde"} {
		f.Add(uint8(i), file)
	}
	f.Fuzz(func(t *testing.T, choice uint8, file string) {
		name := names[int(choice)%len(names)]
		whole, wholeErr := decode(t, name, strings.NewReader(file))
		bytewise, bytewiseErr := decode(t, name, iotest.OneByteReader(strings.NewReader(file)))
		if !utf8.ValidString(whole) || !utf8.ValidString(bytewise) || wholeErr == nil && (bytewiseErr != nil || bytewise != whole) {
			t.Errorf("%q as %q gives %q, %v, but byte by byte %q, %v", file, name, whole, wholeErr, bytewise, bytewiseErr)
		}
	})
}
