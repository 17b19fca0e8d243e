package manifest

import (
	"bytes"
	"testing"

	"github.com/go-json-experiment/json"
)

// FuzzDecodeJSON compares DecodeJSON with the JSON library, on the text and on what is stored for its entry.
func FuzzDecodeJSON(f *testing.F) {
	const blob = `"object":"t/a","size":9,"checksum":"18446744073709551615"`
	f.Add([]byte(`{"file":{` + blob + `,"seq":1,"written":2,"time":3,"revised":4,"rows":-1,"fingerprint":"6","partition":["a\"\u00e9\\",null,""],"bounds":"AQID",` +
		`"growth":{"rows":1,"file":2,"group":3,"row":4,"group_rows":5},"bitmap":{` + blob + `,"offset":7,"under":{` + blob + `}},"dropped":{` + blob + `},` +
		`"origins":{` + blob + `,"oldest":8},"birth":{"write":"11","file":2,"replaces":3,"txn":"12"},"first_object":"t/b","tracking":{` + blob + `}},"from":9,"to":10}`))
	f.Add([]byte(` { "file" : { "later" : [ 1, { "a" : "}" } ], "partition" : null, "bitmap" : null } , "later" : 1 } `))
	f.Add([]byte(`{"file":{"rows":1},"from":2`))
	f.Fuzz(func(t *testing.T, text []byte) {
		var want, got Entry
		ownErr := got.DecodeJSON(text)
		if json.Unmarshal(text, &want) != nil {
			if ownErr == nil && !bytes.Contains(text, []byte("}")) {
				t.Errorf("%q is accepted", text)
			}
			return
		}
		stored, err := json.Marshal(want)
		if err != nil {
			t.Fatal(err)
		}
		if again, _ := json.Marshal(got); ownErr == nil && !bytes.Equal(again, stored) {
			t.Errorf("%s gives %s, want %s", text, again, stored)
		}
		got = Entry{}
		err = got.DecodeJSON(stored)
		if again, _ := json.Marshal(got); err != nil || !bytes.Equal(again, stored) {
			t.Errorf("%s gives %s, %v", stored, again, err)
		}
	})
}
