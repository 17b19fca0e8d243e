package input_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/input"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

const wideRows = 16 << 10

// wideFile returns a file whose precombine column, key and first null each fall in a part of their own, and the same rows as CSV.
func wideFile(t *testing.T) (parquet, csv string) {
	var text strings.Builder
	text.WriteString("ts,s,n,id,last\n")
	for id := range wideRows {
		fmt.Fprintf(&text, `%d,"{""a"":%d,""b"":[%d]}",%s,%d,x%d`+"\n", id%7, id, -id, strings.TrimPrefix(fmt.Sprint(id%9), "0"), id, id)
	}
	parquet = input.ParquetOf(t, "ts int64, s struct<a int64, b list<int64>>, n int64, id int64, last string", text.String())
	input.SetPartSizes(t, int64(len(parquet))*3/4, 1)
	return parquet, text.String()
}

func inputOf(name, content string) []input.Input {
	return []input.Input{{Path: name, Reader: strings.NewReader(content)}}
}

func TestAWideRowGroupIsStoredWholeAndIndexedFromItsParts(t *testing.T) {
	parquet, csv := wideFile(t)
	table := writetest.New(t, write.Create{Inputs: inputOf("a.parquet", parquet), Key: []string{"id"}, Precombine: []string{"ts"}})
	// A wrong key would insert a row, and a wrong digest or value would update one.
	if result := table.Do(write.Upsert{Inputs: inputOf("a.csv", csv)}); !result.Unchanged {
		t.Errorf("the same rows change the table: %+v", result)
	}
	if result := table.Do(write.Upsert{Inputs: writetest.JSON(`{"id":6,"ts":5,"n":1}`, `{"id":7,"ts":5,"n":1}`)}); result.Updated != 1 || result.Stale != 1 {
		t.Errorf("an older and a newer row give %+v", result)
	}
}

// partSink encodes the parts of the row groups that it gets, and notes where each starts.
type partSink struct {
	input.Sink
	firsts []int
}

func (s *partSink) AddGroup(_ [][]byte, _ int64, parts []parquetio.Part) error {
	for _, part := range parts {
		s.firsts = append(s.firsts, part.First)
		if _, err := part.Encode(nil); err != nil {
			return err
		}
	}
	return nil
}

func TestPartsHoldWholeColumnsAndAreValidated(t *testing.T) {
	parquet, _ := wideFile(t)
	feed := func(content string) ([]int, error) {
		r, err := input.Open(t.Context(), inputOf("a.parquet", content), input.Options{ScratchDir: t.TempDir()})
		if err != nil {
			t.Fatal(err)
		}
		defer r.Close()
		columns, err := r.Infer(t.Context(), schema.Schema{})
		if err != nil {
			t.Fatal(err)
		}
		var sink partSink
		err = r.Feed(t.Context(), input.Destination{Layout: batch.NewLayout(columns)}, &sink)
		return sink.firsts, err
	}
	if firsts, err := feed(parquet); err != nil || !slices.Equal(firsts, []int{0, 1, 3, 4, 5}) {
		t.Errorf("the parts start at the leaves %v: %v", firsts, err)
	}
	damaged := []byte(parquet)
	damaged[len(damaged)*9/10] ^= 1
	if _, err := feed(string(damaged)); !errors.Is(err, parquetio.ErrInvalid) || !strings.Contains(err.Error(), `a.parquet: column "last"`) {
		t.Errorf("damage in the last part gives %v", err)
	}
}
