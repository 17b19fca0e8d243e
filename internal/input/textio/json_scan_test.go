package textio

import (
	"bytes"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// FuzzJSONScanner holds the scanner, the search for an object's end and the quoting of strings against jsontext.
func FuzzJSONScanner(f *testing.F) {
	for _, text := range []string{
		`{"a":[1,-0.5e+3,true,false,null,{}],"b":{"a":"\u00e9\ud83d\ude00\n"}}`, "{ \"a\" :\t1 ,\r\n\"b\": \"}\" }\n{", `{"long key with { and }":"a \" and a \\","b":"é"},` + "\n",
		`{"a":1,"\u0061":2}`, `{"a":1,}`, `{,"a":1}`, `[1,]`, `[1 2]`, `{"a":1]`, `{"a" 1}`, `{1:1}`, `[01]`, `[1.]`, `[-]`, `[1e]`, `[.5]`, `[+1]`, `[nul]`, `[truth]`,
		`"\ud800"`, `"\x"`, "\"a long text\twith a tab\"", "\"\x00\"", `"open`, `"\`, "\x00", "", "{\"a\":\"}\n\"}", "plain text ! # ] \x7f",
		strings.Repeat("[", 10_000) + strings.Repeat("]", 10_000), strings.Repeat("[", 10_001) + strings.Repeat("]", 10_001),
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if want, _ := jsontext.AppendQuote(nil, text); !bytes.Equal(appendQuoted(nil, []byte(text)), want) {
			t.Fatalf("quoted as %s; want %s", appendQuoted(nil, []byte(text)), want)
		} else if !utf8.ValidString(text) {
			return
		}
		var s jsonScanner
		s.reset([]byte(text))
		got := s.raw()
		want, err := jsontext.NewDecoder(strings.NewReader(text)).ReadValue()
		if isBareNumber := len(want) > 0 && want.Kind() == '0'; isBareNumber && s.err != nil {
			return // jsontext reads 01 as two values, and any container refuses that
		} else if (err == nil) != (s.err == nil) || !bytes.Equal(got, want) {
			t.Fatalf("got %s, %v; want %s, %v", got, s.err, want, err)
		}
		switch rest := []byte(strings.TrimLeft(text, " \t\r\n")); want.Kind() {
		case '{':
			if length := objectLength(rest); length != len(want) || objectLength(want[:len(want)-1]) != 0 {
				t.Fatalf("the object's length is %d; want %d, and none without its last byte", length, len(want))
			}
		case '"':
			contents, _ := jsontext.AppendUnquote(nil, want)
			if s.reset(rest); !bytes.Equal(s.text(), contents) {
				t.Fatalf("the string is not read as %q", contents)
			}
		}
	})
}

func TestAKeyThatComesTwiceIsRefusedEverywhere(t *testing.T) {
	for _, columns := range []string{"", "a struct<k int, l int>", "a map<string, int>", "a json", "a string"} {
		text := `{"a":{"k":1,"l":2}}` + "\n" + `{"a":{"k":1,"\u006b":2}}`
		if _, err := (input{format: JSONLines, text: text, columns: columns}).load(t); err == nil || !strings.Contains(err.Error(), "line 2: it is not valid JSON: duplicate") {
			t.Errorf("as %q: %v", columns, err)
		}
	}
}

func TestKeysMayChangeTheirOrderAndSpelling(t *testing.T) {
	text := `{"a":1,"ab":2} {"a":3,"ab":4} {"ab":5,"a":6} {"ab": 7 , "A":8} {"ab":  9} {"\u0061":10,"ab":11} {}`
	out, err := input{format: JSONLines, text: text}.load(t)
	if want := "[1,2] [3,4] [6,5] [8,7] [null,9] [10,11] [null,null]"; err != nil || out.values() != want {
		t.Errorf("got %s, %v; want %s", out.values(), err, want)
	}
}
