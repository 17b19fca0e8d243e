package hudi

import (
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"lakefs-mount/internal/base/testutil"
	"lakefs-mount/internal/column/scalar"
)

// kryoDeletes is an array of delete records, given from the ordering value of the first, whose key is k1.
func kryoDeletes(count int, rest string) []byte {
	return must(hex.DecodeString(fmt.Sprintf("01005b4c6f72672e6170616368652e687564692e636f6d6d6f6e2e6d6f64656c2e44656c6574655265636f7264bb01%02x", count+1) +
		"01016f72672e6170616368652e687564692e636f6d6d6f6e2e6d6f64656c2e44656c6574655265636f72e40101026f72672e6170616368652e687564692e636f6d6d6f6e2e6d6f64656c2e486f6f6469654b65f901018270016bb1" + rest))
}

// kryoSamples has what SerializationUtils of Hudi 0.10.1, 0.11.1, 0.12.3 and 0.13.1 wrote, and the keys and comparable ordering values in it.
var kryoSamples = map[string]struct {
	content []byte
	want    string
}{
	"keys of 0.10":                 {must(hex.DecodeString("01005b4c6f72672e6170616368652e687564692e636f6d6d6f6e2e6d6f64656c2e486f6f6469654b6579bb010401016f72672e6170616368652e687564692e636f6d6d6f6e2e6d6f64656c2e486f6f6469654b65f90101827001826101010104016b65f9010101000184c3a9eda0bdedb880")), "a|key|é😀"},
	"numbers":                      {kryoDeletes(6, "020001010101020105016bb2090d01010101020105016bb3043fc0000001010101020105016bb40a400400000000000001010101020105016bb5050101010101020105016bb600"), "k1 0|k2 -7|k3 1.5|k4 2.5|k5 true|k6"},
	"text of 0.11 with Avro 1.8":   {kryoDeletes(3, "03017374f201010101020105016bb201036f72672e6170616368652e6176726f2e7574696c2e557466b801010461626306016162e301010101020105016bb3010301010478797a06017879fa"), "k1|k2 abc|k3 xyz"},
	"text of 0.11 with Avro 1.10":  {kryoDeletes(3, "03017374f201010101020105016bb201036f72672e6170616368652e6176726f2e7574696c2e557466b80101046162630006016162e301010101020105016bb3010301010478797ab2c60e06017879fa"), "k1|k2 abc|k3 xyz"},
	"text of 0.12":                 {kryoDeletes(3, "03017374f201010101020105016bb20c010461626301010101020105016bb30c010478797a"), "k1|k2 abc|k3 xyz"},
	"text of 0.13":                 {kryoDeletes(3, "03017374f201010101020105016bb21d010461626301010101020105016bb31d010478797a"), "k1|k2 abc|k3 xyz"},
	"decimal, dates and timestamp": {kryoDeletes(4, "01036a6176612e6d6174682e426967446563696d61ec010300960401010101020105016bb201046a6176612e74696d652e4c6f63616c446174e501e40f010201010101020105016bb301056a6176612e73716c2e54696d657374616df001e80701010101020105016bb401066a6176612e73716c2e446174e50100"), "k1|k2|k3|k4"},
}

func spellDeletes(content []byte) (string, error) {
	var deletes []string
	err := eachKryoDelete(content, func(key []byte, ordering []deleteOrdering) error {
		text := string(key)
		if w := ordering[0]; w.Kind != "" {
			text += " " + string(scalar.Format(nil, &w.Type, w.value))
		}
		deletes = append(deletes, text)
		return nil
	})
	return strings.Join(deletes, "|"), err
}

func TestKryoDeletesAreReadWholeOrNotAtAll(t *testing.T) {
	for name, c := range kryoSamples {
		if got, err := spellDeletes(c.content); got != c.want || err != nil {
			t.Errorf("%s: got %q (%v), want %q", name, got, err, c.want)
		}
		for size := range c.content {
			if got, err := spellDeletes(c.content[:size]); err == nil {
				t.Errorf("%s: the first %d bytes are read as %q", name, size, got)
			}
		}
	}
}

func TestOldTableVersionsMergeTheirDeleteBlocks(t *testing.T) {
	block := func(version byte, content []byte) []byte {
		return blockOf(deleteBlock, 2, appendSized([]byte{0, 0, 0, version}, content))
	}
	tb := newTable(t, 3)
	tb.commit(upsert, 1, tb.base("g", 1, 0, item("a", 5, "x"), item("b", 5, "y"), item("é😀", 5, "z")))
	tb.commit(upsert, 2, tb.log("g", 1, 2, block(1, kryoSamples["keys of 0.10"].content)))
	tb.wantRows(1, "b 5 y")
	for _, version := range []int{4, 5} {
		tb := newTable(t, version, "table.precombine.field=v")
		tb.commit(upsert, 1, tb.log("g", 1, 1, tb.avro(1, item("k1", 1, "z"), item("k2", 1, "b"), item("k3", 1, "b"))))
		tb.commit(upsert, 2, tb.log("g", 1, 2, block(2, kryoSamples["text of 0.13"].content)))
		tb.wantRows(1, "k2 1 b")
	}
	tb = newTable(t, 5)
	tb.commit(upsert, 2, tb.base("g", 2, 0, item("k1", 1, "x")), tb.log("g", 2, 2, block(2, kryoDeletes(2, "08000101010101020105016bb20602"))))
	tb.wantError(0, "before Hudi 0.14", "not supported")
}

func FuzzKryo(f *testing.F) {
	for _, c := range kryoSamples {
		f.Add(c.content)
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		testutil.LimitAllocation(t, 1<<20+2000*len(content), func() {
			count := 0
			_ = eachKryoDelete(content, func(_ []byte, ordering []deleteOrdering) error {
				if count++; count > len(content) || len(ordering) != 1 {
					t.Fatalf("delete %d has the ordering values %v", count, ordering)
				}
				return nil
			})
		})
	})
}
