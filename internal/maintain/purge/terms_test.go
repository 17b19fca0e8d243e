package purge

import (
	"bytes"
	"io"
	"strings"
	"testing"
)

func termsOf(values ...string) *terms {
	set := new(terms)
	for _, value := range values {
		set.add(value)
	}
	return set
}

func TestTermsAreWholeWords(t *testing.T) {
	terms := termsOf("Ada", "ada@example.org", "%@mail.org", "7", "4711", "purged")
	for text, want := range map[string]string{
		"ADA@example.org's row": "(purged)'s row", "adam, Ada": "adam, (purged)", "bo@mail.org": "bo(purged)",
		"7 of 47110": "7 of 47110", "id_4711.csv": "id_(purged).csv", "(purged)": "(purged)",
	} {
		if got := terms.erase(text); got != want || terms.areIn(text) != (got != text) {
			t.Errorf("%q gives %q", text, got)
		}
	}
}

func TestTermsAreFoundWhereverAWindowEnds(t *testing.T) {
	terms := termsOf("ada")
	for _, edge := range []int{64<<10 - longestTerm, 64 << 10} {
		for at := edge - 6; at < edge+3; at++ {
			for word, want := range map[string]bool{"ada": true, "xada": false, "adax": false} {
				text := strings.Repeat(" ", at) + word + strings.Repeat(" ", 2*longestTerm)
				if found, err := terms.areInStream(strings.NewReader(text)); found != want || err != nil {
					t.Errorf("%q at %d gives %t, %v", word, at, found, err)
				}
			}
		}
	}
}

func FuzzRecordsMakeUpTheirFile(f *testing.F) {
	f.Add([]byte("a,b\r\n\"x\n\"\"y\",1\n\n\"open"), true)
	f.Fuzz(func(t *testing.T, text []byte, hasQuotes bool) {
		var joined []byte
		err := eachRecord(io.NewSectionReader(bytes.NewReader(text), 0, int64(len(text))), hasQuotes, func(record []byte, _ bool) error {
			if hasQuotes && bytes.Count(joined, []byte(`"`))%2 == 1 {
				t.Errorf("a record starts within quotes, after %q", joined)
			}
			joined = append(joined, record...)
			return nil
		})
		if err != nil || !bytes.Equal(joined, text) {
			t.Errorf("the records are %q, %v", joined, err)
		}
	})
}
